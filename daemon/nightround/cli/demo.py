"""`nightround demo`: the whole story, on real patients' public data."""

import click


@click.command()
def demo() -> None:
    """Watch a model go from OK to ALERT, and carry the news out on paper.

    Starts the real daemon in a temporary folder, and sends it patients of a public study through the real
    client. It needs no network, and leaves nothing behind.

    \b
    Example:
      nightround demo
    """
    from nightround.demo.story import Story

    Story(click.echo).tell()
