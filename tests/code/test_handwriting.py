import random
from collections import Counter
from itertools import combinations

import pytest

from benchmarks.paper_code import DAMAGE_SHARES, miswritten, random_reading, trial
from nightround.report.code import UnreadableCodeError, decode, encode
from nightround.report.code.symbols import ALPHABET, groups_of
from tests.support.paper import FAULTY, code_of

CODE = code_of(FAULTY)
PLAIN = CODE.replace("-", "")


def fresh_code(rng):
    code = encode(random_reading(rng))
    return code, code.replace("-", "")


def corrected(decoded):
    return sum(correction.characters for correction in decoded.corrections)


def test_any_two_wrong_characters_in_each_line_are_corrected():
    rng = random.Random(0)
    for one, other in combinations(range(24), 2):
        code, plain = fresh_code(rng)
        decoded = decode(miswritten(rng, plain, [one, other, 47 - one, 47 - other]))
        assert (decoded.code, corrected(decoded)) == (code, 4)


@pytest.mark.parametrize("spacing", ["", "-"])
def test_every_swap_of_neighbours_is_corrected_even_with_a_dash_or_across_lines(spacing):
    text = spacing.join(groups_of(PLAIN))
    for place in range(len(text) - 1):
        assert decode(text[:place] + text[place + 1] + text[place] + text[place + 2 :]).code == CODE


def test_any_four_unreadable_characters_in_each_line_are_corrected():
    for places in combinations(range(24), 4):
        copy = "".join("?" if place % 24 in places else each for place, each in enumerate(PLAIN))
        assert decode(copy).code == CODE


@pytest.mark.parametrize("respace", [str, lambda text: text.replace("-", ""), "regrouped"])
def test_any_dropped_or_added_character_is_corrected_however_the_copy_is_spaced(respace):
    rng = random.Random(1)
    for place in range(len(CODE) + 1):
        code, _ = fresh_code(rng)
        dropped = code[:place] + code[place + 1 :]
        added = code[:place] + rng.choice(ALPHABET + "?") + code[place:]
        for copy in (dropped, added):
            text = " ".join(groups_of(copy.replace("-", ""))) if respace == "regrouped" else respace(copy)
            assert decode(text).code == code


def test_any_two_slips_in_each_line_are_corrected_where_the_groups_are_kept():
    rng = random.Random(2)
    slips = (
        lambda group, place: group[:place] + group[place + 1 :],
        lambda group, place: group[:place] + rng.choice(ALPHABET) + group[place:],
        lambda group, place: miswritten(rng, group, [place]),
    )
    for _ in range(150):
        code, _ = fresh_code(rng)
        groups = code.split("-")
        for group in rng.sample(range(6), 2) + rng.sample(range(6, 12), 2):
            groups[group] = rng.choice(slips)(groups[group], rng.randrange(4))
        assert decode(" ".join(groups)).code == code


@pytest.mark.parametrize(
    "copy",
    [
        CODE.lower().replace("0", "o").replace("1", "l").replace("v", "u"),
        CODE.replace("1", "I").replace("-", " \N{EN DASH} "),
        " ".join(PLAIN),
        f"1:  {CODE[:29]}\r\n2:  {CODE[30:]}\r\n",
        f'\ufeff"Line 1: {CODE[:29]}, line 2: {CODE[30:]}"',
    ],
)
def test_case_spacing_labels_and_look_alikes_are_no_mistakes(copy):
    decoded = decode(copy)
    assert (decoded.code, decoded.corrections) == (CODE, ())


def test_each_correction_is_shown():
    decoded = decode(CODE.replace("CJTW", "CJW")[:-1] + "#")
    last = CODE[-4:]
    assert [str(correction) for correction in decoded.corrections] == [
        "line 1, group 2: CJW should be CJTW",
        f"line 2, group 6: {last[:3]}? should be {last}",
    ]


@pytest.mark.parametrize("line", [1, 2])
def test_the_line_at_fault_is_named_even_if_the_other_has_a_mistake(line):
    rng = random.Random(3)
    bad, good = (range(24), range(24, 48)) if line == 1 else (range(24, 48), range(24))
    for _ in range(200):
        _, plain = fresh_code(rng)
        copy = miswritten(rng, plain, [*rng.sample(bad, 3), rng.choice(good)])
        with pytest.raises(UnreadableCodeError, match=f"Check line {line}\\."):
            decode(" ".join(groups_of(copy)))


@pytest.mark.parametrize(
    ("copy", "problem"),
    [
        (CODE[5:], "44 characters.*Check line 1\\."),
        (CODE[:29], "24 characters.*Check line 2\\."),
        (CODE[30:] + " " + CODE[:29], "wrong order"),
        (CODE[:30] + code_of(FAULTY, serial=39)[30:], "different codes"),
        ("", "0 characters"),
        ("0" * 48, "line 1 and line 2"),
        ("?" * 48, "line 1 and line 2"),
        ("A" * 10**6, "too long"),
    ],
    ids=range(8),
)
def test_a_refusal_names_its_cause(copy, problem):
    with pytest.raises(UnreadableCodeError, match=problem):
        decode(copy)


@pytest.mark.parametrize("damage", DAMAGE_SHARES)
def test_damage_beyond_repair_never_gives_a_wrong_report(damage):
    rng = random.Random(4)
    seen = Counter(trial(rng, damage) for _ in range(20 * DAMAGE_SHARES[damage]))
    assert seen["refused"]
    assert not seen["wrong"]
