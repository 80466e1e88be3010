"""Text inputs, such as a ward or a sex. They travel as codes, so that only the certified model sees text."""

from collections.abc import Sequence

import numpy as np

from nightround.stats.arrays import Array

Categories = tuple[tuple[str, ...], ...]
"""For each value of a record, the texts that it is known to take, or none where it is a number."""

UNKNOWN = "(unknown)"


def encode(texts: Array, known: Sequence[str]) -> Array:
    """Each text's place among those `known`. All others share the next code."""
    places = {text: place for place, text in enumerate(known)}
    distinct, index = np.unique(texts.astype(str), return_inverse=True)
    codes = np.array([places.get(text, len(known)) for text in distinct.tolist()], np.float32)
    return np.asarray(codes[index].reshape(texts.shape))


def decode(codes: Array, known: Sequence[str]) -> Array:
    places = np.rint(codes)
    places = np.where((places >= 0) & (places < len(known)), places, len(known))
    return np.asarray(np.array([*known, UNKNOWN], object)[places.astype(np.intp)])


def decode_records(block: Array, known: Categories) -> Array:
    """An array of objects, with text in place of each code."""
    columns = zip(block.reshape(len(block), -1).T, known, strict=True)
    decoded = [decode(values, texts) if texts else values.astype(object) for values, texts in columns]
    return np.column_stack(decoded).reshape(block.shape)
