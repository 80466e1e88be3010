"""The command that makes a kit: `python -m deploy.make_kit`, in a checkout on a connected machine."""

import hashlib
import json
import math
import re
import shutil
import tempfile
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

import click

from deploy import CHECKOUT, wheels
from deploy.device_copy import write_device_copy
from deploy.installer import kit
from deploy.keys import MakerKeys, how_to_sign, keys_option
from deploy.sbom import UNKNOWN, bill_of_materials
from nightround.bundle.load import Bundle
from nightround.cli import readable_errors
from nightround.errors import NightroundError
from nightround.report.code import MAX_DEVICE
from nightround.signing import file_hash, list_checksums, signature_path, write_checksums

TEMPLATES = CHECKOUT / "deploy" / "templates"
OLDEST_PYTHON = 11
BASE_MEMORY_MIB = 1024  # both processes, the backlog, and the models' activations
COPIES_WHILE_LOADING = 4  # a model's bytes, its parsed graph and its packed weights, with room to spare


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
@click.option("--maker", default=UNKNOWN, metavar="NAME", help="Your company, for the bill of materials.")
@keys_option
def make_kit(
    bundle: Path,
    out: Path,
    machine: str,
    python: str,
    constraints: Path | None,
    maker: str,
    keys: Path,
    **accounts: list[str],
) -> None:
    """Make and sign a folder that installs Nightround and BUNDLE on a device with no network.

    \b
    Example:
      python -m deploy.make_kit icu.bundle --out kit --application clinic --machine aarch64
    """
    with readable_errors():
        if out.exists():
            raise NightroundError(f"{out} already exists. Remove it, or name a new folder with --out.")
        checked, target, signer = Bundle.load(bundle), wheels.Target(machine, python), MakerKeys.open(keys)
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out.parent) as scratch:  # so that no half-made kit is left
            draft = Path(scratch) / "kit"
            click.echo("Building Nightround and the application's client", err=True)
            ours = wheels.build(CHECKOUT, draft / "wheels")
            wheels.build(CHECKOUT / "client", draft / "client")
            click.echo(f"Gathering wheels for Python {python} on {machine}", err=True)
            gathered = wheels.gather(ours, target, constraints)
            complete(draft, gathered, checked, target, signer, maker, **accounts)
            draft.rename(out)
    click.echo(f"Made {out}, with fingerprint {kit.fingerprint(out)}. Its key's is {signer.fingerprint}.")
    if unsigned := [out / name for name in kit.SIGNED if not signature_path(out / name).exists()]:
        click.echo(f"It is NOT SIGNED yet: {signer.files[-1]} has no private key. {how_to_sign(unsigned)}")
    if maker == UNKNOWN:
        click.echo("Its bill of materials names no supplier. To name your company there, add --maker NAME.")
    click.echo("Copy the folder to a stick. Print its card.txt here, and send the card by another route.")


def complete(
    folder: Path,
    gathered: list[wheels.Wheel],
    bundle: Bundle,
    target: wheels.Target,
    signer: MakerKeys,
    maker: str,
    **accounts: list[str],
) -> None:
    """Add all else to a folder that holds the wheels."""
    [ours] = (wheel for wheel in gathered if wheel.name == "nightround")
    manifest = bundle.manifest
    model, made = f"{manifest.name} {manifest.tag}", datetime.now(UTC).isoformat(timespec="seconds")
    label = kit.Label(ours.version, made, model, target.machine, target.python, MAX_DEVICE, **accounts)
    # sqlite-utils asks for pip only to install its own plugins, and a device is better off without it.
    installed = [wheel for wheel in gathered if wheel.name != "pip"]
    versions = [f"{wheel.name}=={wheel.version}" for wheel in gathered if wheel.name != ours.name]
    texts = {
        kit.LABEL: json.dumps(asdict(label), indent=2),
        "requirements.txt": "\n".join(wheel.pin for wheel in installed),
        "constraints.txt": "\n".join(versions),
        "sbom.cdx.json": bill_of_materials(installed, manifest, target, maker),
    }
    shutil.copytree(CHECKOUT / "systemd", folder / "systemd")
    for name, text in texts.items():
        (folder / name).write_text(text + "\n", encoding="utf-8", newline="\n")

    write_device_copy(bundle, folder / "bundle")
    (folder / "client").mkdir(exist_ok=True)
    shutil.copyfile(CHECKOUT / "client" / "nightround.h", folder / "client" / "nightround.h")
    litter = shutil.ignore_patterns("__pycache__", ".*", "*~")
    shutil.copytree(CHECKOUT / "deploy" / "installer", folder / "installer", ignore=litter)
    signer.copy_public(folder / kit.KEYS)
    _fill_templates(folder, **asdict(label), key=signer.fingerprint, memory_mib=memory_mib(bundle))
    write_checksums(folder)
    for name in kit.SIGNED:
        signer.sign(folder / name)


def memory_mib(bundle: Bundle) -> int:
    """The service's limit."""
    size = sum((bundle.folder / model.file).stat().st_size for model in bundle.manifest.models)
    return BASE_MEMORY_MIB + math.ceil(COPIES_WHILE_LOADING * size / 2**20)


def _fill_templates(folder: Path, **values: object) -> None:
    """The card holds the hash of install.sh, and that script the hash of the list of all other files."""

    def fill(name: str, **more: str) -> None:
        template = (TEMPLATES / name).read_text(encoding="utf-8")
        text = re.sub(r"@(\w+)@", lambda field: str((values | more)[field[1]]), template)
        (folder / name).write_text(text, encoding="utf-8", newline="\n")

    for name in ("upgrade.sh", "uninstall.sh", "systemd/bundle.conf"):
        fill(name)
    fill("install.sh", rest=hashlib.sha256(list_checksums(folder)).hexdigest())
    fill("card.txt", script=file_hash(folder / "install.sh")[: kit.FINGERPRINT_DIGITS])


if __name__ == "__main__":
    make_kit()
