"""`nightround audit`: what is stored, for the privacy officer."""

import json
import sys
from pathlib import Path

import click

from nightround.cli.device import json_option, state_folder, state_option


@click.command()
@state_option
@json_option
def audit(state: Path | None, in_json: bool) -> None:
    """List every stored file and field, with its meaning and the smallest pool behind it.

    It also lists the fields of the paper code, and changes nothing. The exit status is 1 if anything in the
    daemon's folder is unexpected or cannot be checked. It needs root or the daemon's own account.

    \b
    Example:
      sudo nightround audit
    """
    from nightround.audit import examine, words

    folder = state_folder(state)
    files = examine(folder)
    click.echo(json.dumps(words.as_json(folder, files)) if in_json else words.as_text(folder, files))
    sys.exit(1 if any(file.problems for file in files) else 0)
