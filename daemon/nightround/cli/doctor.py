"""`nightround doctor`: checks what the promises rest on."""

import json
import os
import sys
from dataclasses import asdict
from pathlib import Path

import click

from nightround.cli.device import json_option, state_option


@click.command()
@click.option("--settings", "file", type=click.Path(path_type=Path), help="Default: the installed settings.")
@state_option
@click.option(
    "--bundle", type=click.Path(path_type=Path), help="The bundle to check, if no daemon is running."
)
@json_option
def doctor(file: Path | None, state: Path | None, bundle: Path | None, in_json: bool) -> None:
    """Check this installation, and say how to mend what is wrong.

    It sends one test session, which enters no statistic, and waits for the device to be idle. The exit
    status is 1 if a check failed or could not be made, and 0 if there are at most warnings.

    \b
    Example:
      sudo nightround doctor
    """
    from nightround.doctor import examine
    from nightround.doctor.finding import Verdict
    from nightround.service.settings import load_settings

    settings = load_settings(file, state=state, bundle=bundle)
    os.nice(settings.worker_nice)  # it runs the models, and a visit may be under way
    findings = []
    for finding in examine(settings):
        findings.append(finding)
        if not in_json:
            click.echo(finding.as_text())
    passed = all(finding.verdict in (Verdict.OK, Verdict.WARNING) for finding in findings)
    if in_json:
        click.echo(json.dumps({"ok": passed, "checks": list(map(asdict, findings))}))
    sys.exit(0 if passed else 1)
