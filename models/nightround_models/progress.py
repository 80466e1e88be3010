"""Progress of long work, on standard error so that it never mixes with a result.

A terminal or a notebook gets a bar that goes when it is done. A log gets a plain line now and then.
Quick work shows nothing. Set `TQDM_DISABLE=1`, as for any tqdm bar, to show no bars.
"""

import sys
import warnings
from collections.abc import Iterable, Iterator, Sized
from typing import Any, TypeVar

from tqdm import TqdmWarning

with warnings.catch_warnings(action="ignore", category=TqdmWarning):  # text serves without ipywidgets
    from tqdm.auto import tqdm

SECONDS_BEFORE_A_BAR = 0.5
SECONDS_BETWEEN_LOG_LINES = 15

Item = TypeVar("Item")


class _LogLines(tqdm):  # type: ignore[type-arg]
    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None:
            print(self, file=sys.stderr, flush=True)


def say(note: str) -> None:
    """One line that stays, above any bars."""
    (tqdm.write if _is_watched() else print)(note, file=sys.stderr)


def bar(description: str, total: int | None = None, unit: str = "step") -> "tqdm[Any]":
    """For work that is no plain loop: `with bar(...) as done`, then `done.update(count)`."""
    style: dict[str, Any] = {"desc": description, "total": total, "unit": f" {unit}", "leave": False}
    if _is_watched():
        return tqdm(delay=SECONDS_BEFORE_A_BAR, **style)
    every = SECONDS_BETWEEN_LOG_LINES
    return _LogLines(delay=every, mininterval=every, maxinterval=every, ncols=0, **style)


def track(
    items: Iterable[Item], description: str, total: int | None = None, unit: str = "step"
) -> Iterator[Item]:
    """The items, with a bar that advances as each is finished with."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    with bar(description, total, unit) as done:
        for item in items:
            yield item
            done.update()


def _is_watched() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules
