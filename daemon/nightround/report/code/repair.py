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
    PARITY_LENGTH,
    UNREADABLE,
    checked_payload,
    groups_of,
    join,
    nearest_valid_line,
)

CODE_LENGTH = 2 * LINE_LENGTH
MAX_TEXT_LENGTH = 1000
_BUDGET = PARITY_LENGTH
_MISTAKE = 2

_LOOK_ALIKES = str.maketrans("OØIL|!U", "001111V")
_LINE_LABEL = re.compile(r"(?<!\w)(?:LINE\s*)?[12]\s*[:)]")
_SPACING = re.compile(r"""[\s\-_.,;:/'"\u00ad\u200b-\u2015\u2212\ufeff]+""")
_FOREIGN = re.compile(f"[^{ALPHABET}]")

_Groups = tuple[str, ...]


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


def repair(text: str) -> tuple[str, int, tuple[Correction, ...]]:
    """The code as the device showed it, the bits of its fields, and what had to be corrected."""
    if len(text) > MAX_TEXT_LENGTH:
        raise UnreadableCodeError(f"This is far too long: a code has {CODE_LENGTH} characters.", (1, 2))
    words = words_of(text)
    for first, second in _line_breaks(words):
        for pair in product(_repairs(0, first), _repairs(1, second)):
            lines = [each.correct for each in pair]
            if (payload := checked_payload(lines)) is not None:
                return join(lines), payload, tuple(_corrections(pair))
    raise _diagnosis(words)


def words_of(text: str) -> list[str]:
    """The runs of characters between spacing, in the code's alphabet or else marked unreadable."""
    text = _LINE_LABEL.sub(" ", unicodedata.normalize("NFKC", text).upper()).translate(_LOOK_ALIKES)
    return [_FOREIGN.sub(UNREADABLE, word) for word in _SPACING.split(text) if word]


def _line_breaks(words: Sequence[str]) -> Iterator[tuple[tuple[_Groups, ...], tuple[_Groups, ...]]]:
    """Each way to cut the copy into two lines, with each line's possible groups. The likeliest come first."""
    characters = "".join(words)
    is_grouped = len(words) == 2 * GROUPS_PER_LINE
    if len(characters) == CODE_LENGTH:
        yield _groupings(characters[:LINE_LENGTH]), _groupings(characters[LINE_LENGTH:])
    if is_grouped:
        yield (tuple(words[:GROUPS_PER_LINE]),), (tuple(words[GROUPS_PER_LINE:]),)
    if not is_grouped or len(characters) != CODE_LENGTH:
        for cut in (LINE_LENGTH - 1, LINE_LENGTH, LINE_LENGTH + 1):
            first, second = _groupings(characters[:cut]), _groupings(characters[cut:])
            if first and second:
                yield first, second


def _groupings(line: str) -> tuple[_Groups, ...]:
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


@lru_cache(maxsize=16)  # one copy's line breaks and its diagnosis ask about the same lines
def _repairs(line: int, groupings: tuple[_Groups, ...]) -> tuple[_Repair, ...]:
    """The valid lines within budget, cheapest first."""
    found = []
    for written in groupings:
        slips = _MISTAKE * sum(len(group) != GROUP_LENGTH for group in written)
        if slips > _BUDGET:
            continue
        for aligned in product(*map(_alignments, written)):
            text = "".join(aligned)
            if correct := nearest_valid_line(line, text):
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


def _corrections(pair: Sequence[_Repair]) -> Iterator[Correction]:
    for line, each in enumerate(pair, 1):
        groups = zip(each.written, each.aligned, groups_of(each.correct), strict=True)
        for group, (written, aligned, correct) in enumerate(groups, 1):
            if written != correct:
                changed = sum(map(str.__ne__, aligned, correct)) + (len(written) > GROUP_LENGTH)
                yield Correction(line, group, written, correct, changed)


def _diagnosis(words: Sequence[str]) -> UnreadableCodeError:
    characters = "".join(words)
    ends = _groupings(characters[:LINE_LENGTH]), _groupings(characters[-LINE_LENGTH:])
    breaks = [ends, *_line_breaks(words)]
    doubted = [line + 1 for line in (0, 1) if not any(_is_sound(line, cut[line]) for cut in breaks)]
    if len(doubted) == 2 and _is_sound(0, ends[1]) and _is_sound(1, ends[0]):
        return UnreadableCodeError("The lines are in the wrong order. Enter line 1 first.", doubted)
    if len(characters) != CODE_LENGTH:
        cause = f"The copy has {len(characters)} characters, and a code has {CODE_LENGTH}."
    elif doubted:
        cause = "The copy has too many mistakes to correct."
    else:
        cause = "The two lines come from different codes: the screen may have changed in between."
    where = f"line {doubted[0]}" if len(doubted) == 1 else "line 1 and line 2"
    return UnreadableCodeError(f"{cause} Check {where}.", doubted or (1, 2))


def _is_sound(line: int, groupings: tuple[_Groups, ...]) -> bool:
    """A quarter of all nonsense passes for a line with two mistakes, but hardly any for a line with one."""
    return any(each.cost <= _MISTAKE for each in _repairs(line, groupings))
