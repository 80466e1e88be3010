"""Options and look-ups that the commands on the device share."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from nightround.errors import NightroundError

if TYPE_CHECKING:
    from nightround.report.published import Published

state_option = click.option(
    "--state",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The daemon's folder. Default: from the installed settings.",
)
json_option = click.option("--json", "in_json", is_flag=True, help="Print one line of JSON.")


def state_folder(given: Path | None) -> Path:
    if given:
        return given
    from nightround.service.settings import load_settings

    return load_settings().state


def find_daemon(state: Path | None) -> "Published":
    """What it last published, which says where its sockets and its bundle are."""
    from nightround.report.published import read_published

    folder = state_folder(state)
    if not (published := read_published(folder)):
        raise NightroundError(f"No daemon has run on {folder}. Start it, or name its folder with --state.")
    return published
