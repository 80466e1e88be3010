"""From a hand-made copy back to what the device showed.

Each line may spend four points: two on a wrong, dropped or added character, one on an unreadable one.
The parity only proposes repairs. The checksum decides, and the budget keeps the proposals so few that
it is asked about once per copy.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise, product
from typing import NamedTuple

from nightround.errors import NightroundError
from nightround.report.code.symbols import (
    ALPHABET,
    GROUP_LENGTH,
    GROUPS_PER_LINE,
    LINE_LENGTH,
    MASKS,
    PARITY_LENGTH,
    UNREADABLE,
    Payload,
    checked_payload,
    groups_of,
    join,
    nearest_valid_line,
)

MAX_TEXT_LENGTH = 1000
_BUDGET = PARITY_LENGTH
_MISTAKE = 2

_LOOK_ALIKES = str.maketrans("OØIL|!U", "001111V")
_LINE_LABEL = re.compile(r"(?<!\w)(?:LINE\s*)?[123]\s*[:)]")
_SPACING = re.compile(r"""[\s\-_.,;:/'"\u00ad\u200b-\u2015\u2212\ufeff]+""")
_FOREIGN = re.compile(f"[^{ALPHABET}]")
_TIDY = re.compile(f"[{ALPHABET} -]*")

_Groups = tuple[str, ...]
_Line = tuple[_Groups, ...]
"""The ways in which one line's characters may fall into groups."""


class UnreadableCodeError(NightroundError):
    def __init__(self, problem: str, lines: Sequence[int] = ()) -> None:
        super().__init__(problem)
        self.lines = tuple(lines)
        """Which lines to check, counted from 1."""


@dataclass(frozen=True)
class Correction:
    """A group that was copied wrongly. Lines and groups count from 1."""

    line: int
    group: int
    written: str
    correct: str
    characters: int

    def __str__(self) -> str:
        return f"line {self.line}, group {self.group}: {self.written} should be {self.correct}"


class _Repair(NamedTuple):
    cost: int
    correct: str
    written: _Groups
    aligned: _Groups
    """As written, but with a gap where a character was dropped, and without one that was added."""


def repair(text: str) -> tuple[str, Payload, tuple[Correction, ...]]:
    """The code as the device showed it, the bits of its fields, and what had to be corrected."""
    if len(text) > MAX_TEXT_LENGTH:
        raise UnreadableCodeError("This is far too long: a code has 48 or 72 characters.", (1, 2))
    words = words_of(text)
    if flawless := _as_written("".join(words)):
        return *flawless, ()
    masks = _masks_for(words)
    for cut in _line_breaks(words, len(masks)):
        for repairs in product(*map(_repairs, masks, cut)):
            lines = [each.correct for each in repairs]
            if payload := checked_payload(lines):
                return join(lines), payload, tuple(_corrections(repairs))
    raise _diagnosis(words, masks)


def words_of(text: str) -> list[str]:
    """The runs of characters between spacing, in the code's alphabet or else marked unreadable."""
    if _TIDY.fullmatch(text):
        return text.replace("-", " ").split()
    text = _LINE_LABEL.sub(" ", unicodedata.normalize("NFKC", text).upper()).translate(_LOOK_ALIKES)
    return [_FOREIGN.sub(UNREADABLE, word) for word in _SPACING.split(text) if word]


def _as_written(characters: str) -> tuple[str, Payload] | None:
    """Most copies need no search."""
    count, rest = divmod(len(characters), LINE_LENGTH)
    if rest or count not in MASKS or UNREADABLE in characters:
        return None
    lines = [characters[start : start + LINE_LENGTH] for start in range(0, len(characters), LINE_LENGTH)]
    payload = checked_payload(lines)
    return (join(lines), payload) if payload else None


def _masks_for(words: Sequence[str]) -> tuple[str, ...]:
    return MASKS[3 if sum(map(len, words)) > 2.5 * LINE_LENGTH else 2]


def _line_breaks(words: Sequence[str], count: int) -> Iterator[tuple[_Line, ...]]:
    """Each way to cut the copy into lines. The likeliest come first."""
    characters = "".join(words)
    is_grouped, is_whole = len(words) == count * GROUPS_PER_LINE, len(characters) == count * LINE_LENGTH
    if is_whole:
        yield _cut(characters, [LINE_LENGTH] * count)
    if is_grouped:
        yield tuple(
            (tuple(words[at : at + GROUPS_PER_LINE]),) for at in range(0, len(words), GROUPS_PER_LINE)
        )
    if not (is_grouped and is_whole):
        for lengths in product((LINE_LENGTH - 1, LINE_LENGTH, LINE_LENGTH + 1), repeat=count):
            if sum(lengths) == len(characters):
                yield _cut(characters, lengths)


def _cut(characters: str, lengths: Sequence[int]) -> tuple[_Line, ...]:
    return tuple(_groupings(characters[start:end]) for start, end in pairwise(accumulate(lengths, initial=0)))


def _groupings(line: str) -> _Line:
    """Where the spacing does not tell, any group may be the one that is short or long."""
    surplus = len(line) - LINE_LENGTH
    if surplus == 0:
        return (tuple(groups_of(line)),)
    if abs(surplus) > 1:
        return ()
    lengths = (
        [GROUP_LENGTH + surplus * (group == odd) for group in range(GROUPS_PER_LINE)]
        for odd in range(GROUPS_PER_LINE)
    )
    return tuple(
        tuple(line[start:end] for start, end in pairwise(accumulate(each, initial=0))) for each in lengths
    )


@lru_cache(maxsize=32)  # one copy's line breaks and its diagnosis ask about the same lines
def _repairs(mask: str, groupings: _Line) -> tuple[_Repair, ...]:
    """The valid lines within budget, cheapest first."""
    found = []
    for written in groupings:
        slips = _MISTAKE * sum(len(group) != GROUP_LENGTH for group in written)
        if slips > _BUDGET:
            continue
        for aligned in product(*map(_alignments, written)):
            text = "".join(aligned)
            if correct := nearest_valid_line(mask, text):
                wrong = sum(seen not in (due, UNREADABLE) for seen, due in zip(text, correct, strict=True))
                cost = slips + _MISTAKE * wrong + "".join(written).count(UNREADABLE)
                if cost <= _BUDGET:
                    found.append(_Repair(cost, correct, written, aligned))
    return tuple(sorted(found))


def _alignments(group: str) -> list[str]:
    if len(group) == GROUP_LENGTH - 1:
        return [group[:place] + UNREADABLE + group[place:] for place in range(GROUP_LENGTH)]
    if len(group) == GROUP_LENGTH + 1:
        return [group[:place] + group[place + 1 :] for place in range(len(group))]
    return [group] if len(group) == GROUP_LENGTH else []


def _corrections(repairs: Sequence[_Repair]) -> Iterator[Correction]:
    for line, each in enumerate(repairs, 1):
        groups = zip(each.written, each.aligned, groups_of(each.correct), strict=True)
        for group, (written, aligned, correct) in enumerate(groups, 1):
            if written != correct:
                changed = sum(map(str.__ne__, aligned, correct)) + (len(written) > GROUP_LENGTH)
                yield Correction(line, group, written, correct, changed)


def _diagnosis(words: Sequence[str], masks: Sequence[str]) -> UnreadableCodeError:
    characters, count = "".join(words), len(masks)
    due = count * LINE_LENGTH
    # Counted from either end, so that a group lost from one line casts no doubt on the others.
    from_start, from_end = (
        _cut(each, [LINE_LENGTH] * count) for each in (characters, characters[-due:].rjust(due, UNREADABLE))
    )
    cuts = [from_start, from_end, *_line_breaks(words, count)]
    doubted = [at + 1 for at, mask in enumerate(masks) if not any(_is_sound(mask, cut[at]) for cut in cuts)]
    if count == 2 and 2 in doubted and any(_is_sound(MASKS[3][1], cut[1]) for cut in cuts):
        return UnreadableCodeError("This code has a third line, which is missing. Check line 3.", [3])
    if doubted and all(any(_is_sound(mask, line) for line in from_start) for mask in masks):
        return UnreadableCodeError("The lines are in the wrong order. Enter line 1 first.", doubted)
    if len(characters) != due:
        cause = f"The copy has {len(characters)} characters, and a code has 48, or 72 with a third line."
    elif doubted:
        cause = "The copy has too many mistakes to correct."
    else:
        cause = "The lines come from different codes: the screen may have changed in between."
    doubted = doubted or list(range(1, count + 1))
    return UnreadableCodeError(f"{cause} Check {' and '.join(f'line {at}' for at in doubted)}.", doubted)


def _is_sound(mask: str, line: _Line) -> bool:
    """A quarter of all nonsense passes for a line with two mistakes, but hardly any for a line with one."""
    return any(each.cost <= _MISTAKE for each in _repairs(mask, line))
