"""Holds the code to its published definition, with arithmetic that shares nothing with the product."""

import re
from functools import reduce
from hashlib import sha256
from itertools import accumulate, pairwise
from pathlib import Path

import pytest

from nightround.report.code import Reading, UnreadableCodeError, decode, encode, scales, version1, version2
from nightround.report.code.symbols import Payload, spell
from tests.support.paper import EVENTFUL, FAULTY, QUIET

PAGE = (Path(__file__).parents[2] / "docs/formats/paper-code.md").read_text()
LAYOUTS = {
    name: [(field, int(bits)) for field, bits in re.findall(r"(\w+):(\d+)", fields)]
    for name, fields in re.findall(r"^([a-z\d-]+) +((?:\w+:\d+\s+)+)", PAGE, re.MULTILINE)
}
VECTORS = dict(re.findall(r"^(\w+) +([A-Z\d-]{59,})$", PAGE, re.MULTILINE))
STORED = dict(zip(VECTORS, re.findall(r"^ +([\d ]+)$", PAGE, re.MULTILINE), strict=True))
MASKS = re.findall(r"`(\w{24})`", PAGE)
(ALPHABET,) = re.findall(r"`(\w{32})`", PAGE)


def doubled(symbol, _):
    return symbol << 1 ^ (0b100101 if symbol & 16 else 0)


@pytest.mark.parametrize("name", ["new", "fault", "gait", "quiet", "episode"])
def test_the_published_steps_lead_from_each_vector_to_its_stored_numbers(name):
    lines, bits = re.findall(".{24}", VECTORS[name].replace("-", "")), ""
    for line, mask in zip(lines, MASKS[:2] if len(lines) == 2 else [MASKS[0], *MASKS[2:]], strict=True):
        symbols = [ALPHABET.index(one) ^ ALPHABET.index(other) for one, other in zip(line, mask, strict=True)]
        for power in (1, 2, 3, 4):
            value = 0
            for symbol in symbols:
                value = reduce(doubled, range(power), value) ^ symbol
            assert value == 0
        bits += "".join(f"{symbol:05b}" for symbol in symbols[:20])
    digest = sha256(int(bits[:-30], 2).to_bytes({2: 22, 3: 34}[len(lines)])).hexdigest()
    assert f"{int(digest, 16):0256b}".startswith(bits[-30:])
    layout = LAYOUTS[f"version-{int(bits[:2], 2)}"] + LAYOUTS["third-line"] * (len(lines) - 2)
    ends = accumulate((width for _, width in layout), initial=0)
    assert [str(int(bits[start:end], 2)) for start, end in pairwise(ends)] == STORED[name].split()


def test_the_page_lists_every_field_and_name():
    tables = version1.TABLE, version2.TABLE, version2.THIRD_LINE, version2.EPISODE, version2.DIAGNOSTICS
    assert list(LAYOUTS.values()) == [[field[:2] for field in table.fields] for table in tables]
    lists = re.findall(r"^\| ([A-Z]+) \| (\d+) \(\w+\) \| (.*) \|", PAGE, re.MULTILINE)
    assert len(lists) == 4
    for name, places, names in lists:
        assert getattr(version2, name).names == (*names.split(", "), *["other"] * int(places))[: int(places)]


def test_the_vectors_mean_what_the_page_says():
    assert (encode(Reading()), encode(FAULTY)) == (VECTORS["new"], VECTORS["fault"])
    assert (encode(QUIET), encode(EVENTFUL)) == (VECTORS["quiet"], VECTORS["episode"])
    gait = decode(VECTORS["gait"])
    assert (gait.reading.estimated_error, gait.reading.limit, gait.reading.absolute) == (0.0806, 0.1, True)
    assert gait.saturated == {"divergence": "at least"}
    assert encode(gait.reading) == VECTORS["gait"]


def test_no_rung_ever_moves():
    every = [(name, each) for name, each in vars(scales).items() if isinstance(each, scales.Scale)]
    digests = []
    for version in (every[:18], every[18:]):
        text = repr([(name, list(map(float, each.rungs))) for name, each in sorted(version)])
        digests.append(sha256(text.encode()).hexdigest()[:16])
    assert digests == ["7b7c7943ec74f8f5", "ef79087bf25789b0"]


@pytest.mark.parametrize(
    ("payload", "problem"), [(3 << 168, "newer format"), (1 << 168 | 0xFFFF << 15, "No Nightround device")]
)
def test_a_sound_code_with_unknown_content_is_refused(payload, problem):
    with pytest.raises(UnreadableCodeError, match=problem):
        decode(spell(Payload(payload)))
