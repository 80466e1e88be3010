"""The one kind of error that is meant for a person to read, and the wording of its usual causes."""

import difflib
import sys
from collections.abc import Collection
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails


class NightroundError(Exception):
    """Names a cause and the next step. The command line prints it without a traceback.

    Its text may be logged, so on the device it must never quote a value from a session.
    """


def cannot_read(path: object, error: OSError) -> NightroundError:
    return NightroundError(f"Cannot read {path}: {error.strerror}. Check the path.")


def invalid_key(problem: "ErrorDetails", noun: str, known: Collection[str]) -> str:
    """One of pydantic's findings as a sentence. `noun` is what each of the `known` keys is: "a setting"."""
    place = [step for step in problem["loc"] if isinstance(step, str) and step != "[key]"]
    key = f"`{'.'.join(place)}` " if place else ""
    if problem["type"] == "extra_forbidden":
        alike = difflib.get_close_matches(place[-1].casefold(), known, n=1)
        advice = f"Write `{alike[0]}` if you meant that." if alike else f"Use one of: {', '.join(known)}."
        return f"{key}is not {noun}. {advice}"
    if problem["type"] == "missing":
        return f"{key}is missing. Add it."
    if problem["type"] == "value_error":
        return f"{key}{problem['ctx']['error']}."
    return f"{key}cannot be {problem['input']!r:.60}. {problem['msg'].replace('Input', 'It', 1)}."


def missing_extra(user: str, error: ModuleNotFoundError, extra: str) -> str:
    """This Python's pip keeps the Nightround that it has, from a wheel or a checkout, and adds the rest."""
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    return (
        f"{user} needs {error.name}, which comes with the `{extra}` extra. "
        f'Run: {python} -m pip install "nightround[{extra}]"'
    )
