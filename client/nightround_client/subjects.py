"""Tells a patient's later visits from their first, without the daemon learning who anybody is."""

from __future__ import annotations

from collections import OrderedDict

MAX_SUBJECTS = 16_384  # a year of a busy clinic


def subject_key(subject: object) -> int | None:
    """What the table holds in place of an identifier. It never leaves the process either."""
    text = "" if subject is None else str(subject)
    return hash(text) if text else None


class Subjects:
    """A random number for each patient whose visit went to a daemon. The longest absent is forgotten."""

    def __init__(self) -> None:
        self._numbers: OrderedDict[int, int] = OrderedDict()

    def repeats(self, key: int) -> int:
        """The patient's number, or 0 if this is their first visit."""
        if key not in self._numbers:
            return 0
        self._numbers.move_to_end(key)
        return self._numbers[key]

    def add(self, key: int, number: int) -> None:
        self._numbers[key] = number
        if len(self._numbers) > MAX_SUBJECTS:
            self._numbers.popitem(last=False)

    def forget(self, key: int) -> None:
        self._numbers.pop(key, None)
