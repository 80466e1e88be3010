"""`nightround decode`: checks a hand-made copy of a paper code, and says what it means."""

import io
import json
import sys
from collections.abc import Iterable
from pathlib import Path

import click

from nightround.report import code as paper
from nightround.report.code import Decoded, UnreadableCodeError
from nightround.report.code.describe import NO_NAMES, Names, as_json, as_text
from nightround.report.code.repair import words_of
from nightround.report.code.symbols import LINE_LENGTH


@click.command()
@click.argument("code", nargs=-1)
@click.option(
    "--bundle",
    type=click.Path(path_type=Path),
    help="The device's bundle, to show names in place of indexes.",
)
@click.option("--json", "in_json", is_flag=True, help="Print one line of JSON for each code.")
def decode(code: tuple[str, ...], bundle: Path | None, in_json: bool) -> None:
    """Check a copy of a paper code, and say what it means.

    Case and spacing do not matter. Write ? for a character that you cannot read. Without CODE, it asks
    for your copy line by line. With -, it reads one code from each line of standard input. The exit
    status is 1 if any code is unreadable.

    \b
    Example:
      nightround decode V7Z6-CJTW-F491-3MYZ-1Z2N-DXT2-GJN9-5041-NKVD-2F0S-0DGB-5D24
    """
    tag, names = read_names(bundle) if bundle else (None, NO_NAMES)
    all_read = True
    for number, copy in enumerate(_copies(code)):
        if number and not in_json:
            click.echo()
        try:
            decoded = _decode(copy, tag)
        except UnreadableCodeError as error:
            all_read = False
            failure = {"ok": False, "problem": str(error), "lines": error.lines}
            click.echo(json.dumps(failure) if in_json else f"This code cannot be read.\n{error}")
        else:
            click.echo(json.dumps(as_json(decoded, names)) if in_json else as_text(decoded, names))
    sys.exit(0 if all_read else 1)


def _copies(words: tuple[str, ...]) -> Iterable[str]:
    if words != ("-",):
        yield " ".join(words) if words else ask_for_code()
        return
    is_empty = True
    for line in io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8-sig", errors="replace"):
        if line.strip():
            is_empty = False
            yield line
    if is_empty:
        yield ""


def ask_for_code() -> str:
    """Asks again for the lines at fault, for as long as the technician wants."""
    click.echo("Type the code from the paper. Write ? for what you cannot read.", err=True)
    lines = {1: _ask_line(1)}
    is_whole_code = len("".join(words_of(lines[1]))) > 1.5 * LINE_LENGTH
    if is_whole_code:
        return lines[1]
    lines[2] = _ask_line(2)
    while True:
        copy = " ".join(lines.values())
        try:
            paper.decode(copy)
        except UnreadableCodeError as error:
            if set(error.lines) <= set(lines):  # and not a third line that has yet to be asked for
                if not error.lines or not sys.stdin.isatty():
                    return copy
                click.echo(f"{error} Type it again, or just press Enter to give up.", err=True)
            for line in error.lines:
                lines[line] = _ask_line(line)
                if not lines[line]:
                    return copy
        else:
            return copy


def _ask_line(line: int) -> str:
    return str(click.prompt(f"Line {line}", default="", show_default=False, err=True)).strip()


def _decode(copy: str, tag: str | None) -> Decoded:
    decoded = paper.decode(copy)
    if tag not in (None, decoded.reading.bundle_tag):
        raise UnreadableCodeError(
            f"The code comes from bundle {decoded.reading.bundle_tag}, but --bundle names {tag}. "
            "Give the device's own bundle, or none."
        )
    return decoded


def read_names(bundle: Path) -> tuple[str, Names]:
    from nightround.bundle.manifest import read_manifest

    manifest = read_manifest(bundle)
    units = {output.name: output.unit for output in manifest.outputs}
    first = manifest.metrics[0]
    return manifest.tag, Names(
        model=manifest.name,
        inputs=manifest.channels,
        groups=manifest.groups,
        outputs=[metric.output for metric in manifest.metrics],
        units=[units[metric.output] for metric in manifest.metrics],
        first_metric={
            "kind": first.kind,
            "absolute": manifest.outputs[0].task.error_unit is not None,
            "reference_error": first.reference,
            "limit": first.reference + first.tolerance,
        },
    )
