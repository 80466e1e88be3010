"""Holds the code to its published definition, with arithmetic that shares nothing with the product."""

import re
from functools import reduce
from hashlib import sha256
from pathlib import Path

import pytest

from nightround.report.code import Reading, UnreadableCodeError, decode, encode, scales, version1
from nightround.report.code.symbols import Payload, spell
from tests.support.paper import FAULTY

PAGE = (Path(__file__).parents[2] / "docs/formats/paper-code.md").read_text()
LAYOUT = re.findall(r"^\| (\d+) \| (\d+) \| `(\w+)`", PAGE, re.MULTILINE)
VECTORS = dict(re.findall(r"^(\w+) +([\w-]{59})$", PAGE, re.MULTILINE))
STORED = {
    name: row for name, *row in re.findall(r"^\| `(\w+)` \| (\d+) \| (\d+) \| (\d+)", PAGE, re.MULTILINE)
}
MASKS = re.findall(r"`(\w{24})`", PAGE)
(ALPHABET,) = re.findall(r"`(\w{32})`", PAGE)
SCALES_OF_VERSION_1 = list(vars(scales))[: list(vars(scales)).index("VERIFIED")]


def doubled(symbol, _):
    return symbol << 1 ^ (0b100101 if symbol & 16 else 0)


@pytest.mark.parametrize(("column", "name"), list(enumerate(["new", "fault", "gait"])))
def test_the_published_steps_lead_from_each_vector_to_its_stored_numbers(column, name):
    plain, bits = VECTORS[name].replace("-", ""), ""
    for line, mask in zip((plain[:24], plain[24:]), MASKS, strict=True):
        symbols = [ALPHABET.index(one) ^ ALPHABET.index(other) for one, other in zip(line, mask, strict=True)]
        for power in (1, 2, 3, 4):
            value = 0
            for symbol in symbols:
                value = reduce(doubled, range(power), value) ^ symbol
            assert value == 0
        bits += "".join(f"{symbol:05b}" for symbol in symbols[:20])
    digest = sha256(int(bits[:170], 2).to_bytes(22)).hexdigest()
    assert f"{int(digest, 16):0256b}".startswith(bits[170:])
    for start, width, field in LAYOUT:
        assert int(bits[int(start) : int(start) + int(width)], 2) == int(STORED[field][column])


def test_the_page_lists_every_field():
    assert [(name, int(width)) for _, width, name in LAYOUT] == [field[:2] for field in version1.TABLE.fields]


def test_the_vectors_mean_what_the_page_says():
    assert (encode(Reading()), encode(FAULTY)) == (VECTORS["new"], VECTORS["fault"])
    gait = decode(VECTORS["gait"])
    assert (gait.reading.estimated_error, gait.reading.limit, gait.reading.absolute) == (0.0806, 0.1, True)
    assert gait.saturated == {"divergence": "at least"}
    assert encode(gait.reading) == VECTORS["gait"]


def test_no_rung_ever_moves():
    every = {name: each for name, each in sorted(vars(scales).items()) if isinstance(each, scales.Scale)}
    first = {name: each for name, each in every.items() if name in SCALES_OF_VERSION_1}
    text = repr([(name, list(map(float, each.rungs))) for name, each in first.items()])
    assert sha256(text.encode()).hexdigest()[:16] == "7b7c7943ec74f8f5"


@pytest.mark.parametrize(
    ("payload", "problem"), [(3 << 168, "newer format"), (1 << 168 | 0xFFFF << 15, "No Nightround device")]
)
def test_a_sound_code_with_unknown_content_is_refused(payload, problem):
    with pytest.raises(UnreadableCodeError, match=problem):
        decode(spell(Payload(payload)))
