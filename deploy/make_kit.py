"""The command that makes a kit: `python -m deploy.make_kit`, in a checkout on a connected machine."""

import json
import re
import shutil
import tempfile
from dataclasses import asdict
from pathlib import Path

import click

from deploy import wheels
from deploy.installer import kit
from deploy.sbom import bill_of_materials
from nightround.bundle.load import Bundle
from nightround.bundle.manifest import MANIFEST
from nightround.cli.progress import say
from nightround.errors import NightroundError
from nightround.report.code import MAX_DEVICE

CHECKOUT = Path(__file__).resolve().parents[1]
OLDEST_PYTHON = 11


def _python_version(_context: click.Context, _option: click.Parameter, version: str) -> str:
    match = re.fullmatch(r"3\.(\d+)(\.\d+)?", version)
    if not match or int(match[1]) < OLDEST_PYTHON:
        raise click.BadParameter(
            f"give 3.{OLDEST_PYTHON} or later, as `python3 --version` on the device says."
        )
    return f"3.{match[1]}"


def _accounts(_context: click.Context, _option: click.Parameter, names: tuple[str, ...]) -> list[str]:
    for name in names:
        if not re.fullmatch(r"\w[\w.@-]*", name):
            raise click.BadParameter(f"{name!r} is not one account's name. Repeat the option for each.")
    return list(names)


@click.command()
@click.argument("bundle", type=click.Path(path_type=Path))
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The folder to make.")
@click.option(
    "--application",
    "applications",
    required=True,
    multiple=True,
    metavar="ACCOUNT",
    callback=_accounts,
    help="The account that runs the clinical application on the device. Can be repeated.",
)
@click.option(
    "--operator",
    "operators",
    multiple=True,
    metavar="ACCOUNT",
    callback=_accounts,
    help="An account that may acknowledge alarms and send outcomes without sudo. Can be repeated.",
)
@click.option(
    "--machine",
    type=click.Choice(["x86_64", "aarch64"]),
    default="x86_64",
    show_default=True,
    help="What `uname -m` says on the device.",
)
@click.option("--python", default="3.11", show_default=True, callback=_python_version, help="The device's.")
@click.option(
    "--constraints",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Versions to keep to, in pip's form, such as an earlier kit's constraints.txt.",
)
def make_kit(
    bundle: Path, out: Path, machine: str, python: str, constraints: Path | None, **accounts: list[str]
) -> None:
    """Make a folder that installs Nightround and BUNDLE on a device with no network.

    \b
    Example:
      python -m deploy.make_kit icu.bundle --out kit --application clinic --machine aarch64
    """
    try:
        if out.exists():
            raise NightroundError(f"{out} already exists. Remove it, or name a new folder with --out.")
        checked, target = Bundle.load(bundle), wheels.Target(machine, python)
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out.parent) as scratch:  # so that no half-made kit is left
            draft = Path(scratch) / "kit"
            say("Building Nightround and the application's client")
            ours = wheels.build(CHECKOUT, draft / "wheels")
            wheels.build(CHECKOUT / "client", draft / "client")
            say(f"Gathering wheels for Python {python} on {machine}")
            gathered = wheels.gather(ours, target, constraints)
            fingerprint = complete(draft, gathered, checked, target, **accounts)
            draft.rename(out)
    except (NightroundError, OSError) as error:
        raise click.ClickException(str(error)) from None
    click.echo(f"Made {out}, with fingerprint {fingerprint}.")
    click.echo("Copy the folder to a stick, and print its card.txt.")


def complete(
    folder: Path, gathered: list[wheels.Wheel], bundle: Bundle, target: wheels.Target, **accounts: list[str]
) -> str:
    """Add all else to a folder that holds the wheels, and return the kit's fingerprint."""
    [ours] = (wheel for wheel in gathered if wheel.name == "nightround")
    manifest = bundle.manifest
    model = f"{manifest.name} {manifest.tag}"
    label = kit.Label(ours.version, model, target.machine, target.python, MAX_DEVICE, **accounts)
    # sqlite-utils asks for pip only to install its own plugins, and a device is better off without it.
    pins = [wheel.pin for wheel in gathered if wheel.name != "pip"]
    versions = [f"{wheel.name}=={wheel.version}" for wheel in gathered if wheel.name != ours.name]
    texts = {
        kit.LABEL: json.dumps(asdict(label), indent=2),
        "requirements.txt": "\n".join(pins),
        "constraints.txt": "\n".join(versions),
        "sbom.cdx.json": json.dumps(bill_of_materials(ours, gathered, manifest, target), indent=2),
    }
    for template in (CHECKOUT / "deploy" / "templates").iterdir():
        text = template.read_text(encoding="utf-8").rstrip()
        texts[template.name] = re.sub(r"@(\w+)@", lambda field: getattr(label, field[1]), text)
    for name, text in texts.items():
        (folder / name).write_text(text + "\n", encoding="utf-8", newline="\n")

    for name in (MANIFEST, *manifest.files):  # and nothing else that may lie in the bundle's folder
        (folder / "bundle" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(bundle.folder / name, folder / "bundle" / name)
    (folder / "client").mkdir(exist_ok=True)
    shutil.copyfile(CHECKOUT / "client" / "nightround.h", folder / "client" / "nightround.h")
    shutil.copytree(CHECKOUT / "systemd", folder / "systemd")
    caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(CHECKOUT / "deploy" / "installer", folder / "installer", ignore=caches)
    return kit.seal(folder)


if __name__ == "__main__":
    make_kit()
