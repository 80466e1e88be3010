"""Progress of long work, on standard error so that it never mixes with a result."""

import click


def say(step: str) -> None:
    click.echo(step, err=True)
