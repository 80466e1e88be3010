"""`nightround fleet assign`, `retire` and `bundle`."""

from pathlib import Path

import click

from nightround.cli.decode import read_names
from nightround.errors import NightroundError
from nightround_fleet.cli.options import by_option, end_with, ledger_option
from nightround_fleet.ledger import open_ledger
from nightround_fleet.records import MAX_REMARK, counted, required
from nightround_fleet.spreadsheet import Refusal, device_number, read_devices


@click.command()
@click.argument("what", metavar="DEVICE | FILE")
@click.option("--site", default="", metavar="NAME", help="Where the device is installed.")
@by_option
@ledger_option
def assign(what: str, site: str, who: str, path: Path) -> None:
    """Register a device number, or a spreadsheet with the columns device and site.

    A registered device that has sent no code shows in the report. Once any number is registered, a code
    with an unregistered one is flagged.

    \b
    Example:
      nightround fleet assign 1042 --site "St Mary"
    """
    refusals: list[Refusal] = []
    if what.isdigit():
        sites = {device_number(what): required(site, "--site")}
    else:
        sites, refusals = read_devices(Path(what), site)
    with open_ledger(path, "create", who) as ledger:
        register = ledger.register()
        changes = {device: place for device, place in sites.items() if register.site_of(device) != place}
        for device, place in changes.items():
            ledger.record(device, "assign", place)
    end_with(refusals, f"{counted(changes, 'device')} assigned, {len(sites) - len(changes):,} unchanged.")


@click.command()
@click.argument("device")
@click.option("--why", required=True, help="What became of it.")
@by_option
@ledger_option
def retire(device: str, why: str, who: str, path: Path) -> None:
    """Take a device out of the reports. Its entries stay, and `assign` brings it back.

    \b
    Example:
      nightround fleet retire 1042 --why "Returned to the maker"
    """
    number = device_number(device)
    with open_ledger(path, "write", who) as ledger:
        if not ledger.entries([number]) and number not in ledger.register().latest:
            raise NightroundError(f"The ledger knows no device {number}. Check the number.")
        ledger.record(number, "retire", "", required(why, "reason", MAX_REMARK))
    click.echo(f"Retired device {number}.")


@click.command()
@click.argument("folders", nargs=-1, required=True, type=click.Path(path_type=Path))
@by_option
@ledger_option
def bundle(folders: tuple[Path, ...], who: str, path: Path) -> None:
    """Keep a bundle's names of inputs and subgroups, so that every report can show them.

    \b
    Example:
      nightround fleet bundle bundle/
    """
    bundles = dict(map(read_names, folders))
    with open_ledger(path, "create", who) as ledger:
        for tag, names in bundles.items():
            ledger.keep_bundle(tag, names)
    click.echo("\n".join(f"Kept the names of {names.model} {tag}." for tag, names in bundles.items()))
