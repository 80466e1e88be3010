"""Finds the categories of an input that holds text."""

from collections.abc import Sequence

import numpy as np

from nightround.bundle.categories import Categories
from nightround.errors import NightroundError
from nightround.stats.arrays import Array
from nightround_models.intake.data.files import DataFile
from nightround_models.intake.model.export import TEXT, Port

MOST_CATEGORIES = 256


def holds_text(file: DataFile, name: str) -> bool:
    """Mostly text, that is. A stray word among numbers is a mistake, and is reported as one."""
    if file.array(name).dtype.kind not in "US":
        return False
    try:
        file.numbers(name)
    except NightroundError:
        cells = [cell for cell in file.array(name).astype(str).ravel().tolist() if cell]
        return 2 * sum(not cell.strip("+-.,eE0123456789 ") for cell in cells) < len(cells)
    return False


def are_categories(texts: Array) -> bool:
    """Names, notes and dates hardly repeat."""
    return len(np.unique(texts)) <= min(MOST_CATEGORIES, max(2, len(texts) // 2))


def find_categories(
    file: DataFile, names: Sequence[str], port: Port, known_to_model: Sequence[Sequence[str]]
) -> Categories:
    """The reference's texts, and those that the model lists beside them."""
    if not names:
        raise NightroundError(
            f"{file.source} needs a {file.noun} of its own for the text input {port.name!r}."
        )
    found: list[tuple[str, ...]] = []
    for name in names:
        if port.dtype != TEXT and not holds_text(file, name):
            found.append(())
            continue
        for texts in file.array(name).astype(str).reshape(len(file.array(name)), -1).T:
            seen = set(texts.tolist())
            listed = {text for each in known_to_model if not seen.isdisjoint(each) for text in each}
            if not are_categories(texts) and not seen <= listed:
                raise NightroundError(
                    f"{file.source}: {name!r} has {len(seen):,} different texts, and a bundle would have to "
                    f"hold them all. At most {MOST_CATEGORIES} categories can be watched. For free text, "
                    "leave out `certified`, and give the numbers that the text becomes as the input."
                )
            found.append(tuple(sorted(seen | listed)))
    return tuple(found)
