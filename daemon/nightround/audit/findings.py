"""What an audit finds."""

from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass
class StoredField:
    name: str
    meaning: str
    smallest_pool: int | None = None
    """The fewest sessions, decoys included, behind any value in it. None if it holds no patient's scores."""


@dataclass
class StoredFile:
    name: str
    meaning: str
    bytes: int
    readers: str
    fields: list[StoredField] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """They say where something is, and never what: it may be a patient's."""


def combined(fields: Iterable[StoredField]) -> list[StoredField]:
    """Each name once, with the smallest of its pools."""
    by_name: dict[str, StoredField] = {}
    for each in fields:
        known = by_name.setdefault(each.name, each)
        known.smallest_pool = min(filter(None, [known.smallest_pool, each.smallest_pool]), default=None)
    return list(by_name.values())
