"""`nightround doctor`: checks what the promises rest on."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import click


@click.command()
@click.option("--settings", "file", type=click.Path(path_type=Path), help="Default: the installed settings.")
@click.option(
    "--state", type=click.Path(path_type=Path), help="The daemon's folder. Default: from the settings."
)
@click.option(
    "--bundle", type=click.Path(path_type=Path), help="The bundle to check, if no daemon is running."
)
@click.option("--json", "in_json", is_flag=True, help="Print the findings as JSON.")
def doctor(file: Path | None, state: Path | None, bundle: Path | None, in_json: bool) -> None:
    """Check this installation, and say how to mend what is wrong.

    It sends one test session, which enters no statistic, and waits for the device to be idle. The exit
    status is 1 if a check failed, and 0 if there are at most warnings.

    \b
    Example:
      sudo nightround doctor
    """
    from nightround.doctor import examine
    from nightround.doctor.finding import Verdict
    from nightround.service.settings import load_settings

    findings = []
    for finding in examine(load_settings(file, state=state, bundle=bundle)):
        findings.append(finding)
        if not in_json:
            click.echo(finding.as_text())
    passed = all(finding.verdict in (Verdict.OK, Verdict.WARNING) for finding in findings)
    if in_json:
        click.echo(json.dumps({"ok": passed, "checks": list(map(asdict, findings))}))
    sys.exit(0 if passed else 1)
