"""The `nightround` command. Each subcommand is imported only when it is called."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from nightround.errors import NightroundError, missing_extra

DEVICE_COMMANDS = ("acknowledge", "audit", "decode", "demo", "doctor", "history", "outcomes", "run", "status")
PLUGIN_GROUP = "nightround.commands"


class LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted([*DEVICE_COMMANDS, *_plugins()])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in DEVICE_COMMANDS:
            module = f"nightround.cli.{cmd_name}"
        elif not (module := _plugins().get(cmd_name, "")):
            return None
        command: click.Command = getattr(import_module(module), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        with readable_errors():
            try:
                return super().invoke(ctx)
            except ModuleNotFoundError as error:
                if (command := ctx.invoked_subcommand) is None or command in DEVICE_COMMANDS:
                    raise
                extra = "fleet" if command == "fleet" else "models"
                raise NightroundError(missing_extra(f"`{command}`", error, extra)) from None


@contextmanager
def readable_errors() -> Iterator[None]:
    """Ends a command with a sentence in place of a traceback, where the cause is the user's to mend."""
    try:
        yield
    except NightroundError as error:
        raise click.ClickException(str(error)) from None
    except BrokenPipeError:
        raise  # click ends quietly when the reader of a pipe has left
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        raise click.ClickException(f"{where}{error.strerror or error}.") from None


def _plugins() -> dict[str, str]:
    from importlib.metadata import entry_points  # slow to import, and `status` has no need of it

    return {entry.name: entry.module for entry in entry_points(group=PLUGIN_GROUP)}


@click.group(cls=LazyCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="nightround")
def cli() -> None:
    """Watch the certified AI model of a medical device, with no data leaving the hospital.

    \b
    Example:
      nightround demo
    """


def main() -> None:
    # Must precede numpy's import. Our matrices are small, and spare cores belong to the clinic.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A pydantic plugin would see all that is validated, and the search for one slows every command.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"
    cli(prog_name="nightround")
