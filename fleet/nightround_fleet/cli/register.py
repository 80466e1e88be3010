"""`nightround fleet assign` and `retire`."""

from pathlib import Path

import click

from nightround.errors import NightroundError
from nightround_fleet.cli.options import by_option, end_with, ledger_option
from nightround_fleet.flags import Register
from nightround_fleet.ledger import open_ledger
from nightround_fleet.records import MAX_REMARK, counted, required
from nightround_fleet.spreadsheet import Refusal, device_number, read_devices


@click.command()
@click.argument("what", metavar="DEVICE | FILE")
@click.option("--site", default="", metavar="NAME", help="Where the device is installed.")
@by_option
@ledger_option
def assign(what: str, site: str, who: str, path: Path) -> None:
    """Register a device number, or a CSV list with the columns device and site.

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
        register = Register(ledger.registrations())
        changes = {device: place for device, place in sites.items() if register.site_of(device) != place}
        for device, place in changes.items():
            ledger.register(device, "assign", place)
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
        if not ledger.entries([number]) and number not in Register(ledger.registrations()).latest:
            raise NightroundError(f"The ledger knows no device {number}. Check the number.")
        ledger.register(number, "retire", "", required(why, "reason", MAX_REMARK))
    click.echo(f"Retired device {number}.")
