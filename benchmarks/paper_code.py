"""Damages paper codes of two and of three lines beyond repair, and counts how many decode to a wrong report.

python benchmarks/paper_code.py [--codes 1000000] [--seed 0]
"""

import argparse
import random
import sys
import time
from collections import Counter
from dataclasses import replace

from nightround.report.code import (
    MAX_DEVICE,
    CodedEpisode,
    CodedTotals,
    Reading,
    UnreadableCodeError,
    decode,
    encode,
)
from nightround.report.code.content import VERDICTS
from nightround.report.code.symbols import ALPHABET, groups_of
from nightround.report.code.version2 import ALARMS, DIRECTIONS, STATES
from nightround.vocabulary import Level


def random_episode(rng, sessions):
    return CodedEpisode(
        first_session=rng.randint(1, sessions + 1),
        sessions=rng.randrange(2000),
        days_ago=rng.randrange(400),
        peak_rise=rng.uniform(0, 10),
        alarm=rng.choice(ALARMS.names),
        state=rng.choice(STATES.names),
        suspect=rng.randrange(20),
        direction=rng.choice(DIRECTIONS.names),
    )


def random_reading(rng, lines=2):
    sessions = rng.randrange(100_000)
    reference = rng.uniform(0.01, 0.4)
    estimate = rng.uniform(0, 0.8)
    return Reading(
        device=rng.randint(0, MAX_DEVICE),
        bundle_tag=f"{rng.getrandbits(16):04X}",
        serial=rng.randrange(200_000),
        level=rng.choice(list(Level)),
        running=rng.random() < 0.9,
        alarms=tuple(rng.sample(ALARMS.names, rng.randrange(3))),
        sessions=sessions,
        reference_error=reference,
        limit=reference + 0.05,
        estimated_error=estimate,
        error_low=0.8 * estimate,
        error_high=1.2 * estimate,
        divergence=rng.uniform(0.5, 5),
        unfamiliar_share=rng.random(),
        totals=CodedTotals(rng.randrange(128), "0.2", *rng.choices(range(500), k=4)),
        episodes=tuple(random_episode(rng, sessions) for _ in range((lines - 2) * rng.randint(1, 2))),
        sudo=tuple(rng.choices(VERDICTS, k=10)),
    )


def miswritten(rng, text, places):
    characters = list(text)
    for place in places:
        characters[place] = rng.choice(ALPHABET.replace(text[place], ""))
    return "".join(characters)


def places_in_a_line(rng, code, count):
    start = rng.randrange(0, len(code), 24)
    return rng.sample(range(start, start + 24), count)


def three_wrong_in_a_line(rng, code, other):
    return miswritten(rng, code, places_in_a_line(rng, code, 3))


def many_wrong(rng, code, other):
    return miswritten(rng, code, rng.sample(range(len(code)), rng.randint(5, 24)))


def four_unreadable_and_one_wrong(rng, code, other):
    """The worst case: the parity always offers a wrong line, and only the checksum is left."""
    wrong, *unreadable = places_in_a_line(rng, code, 5)
    copy = miswritten(rng, code, [wrong])
    return "".join("?" if place in unreadable else each for place, each in enumerate(copy))


def shifted(rng, code, other):
    start = rng.randrange(len(code) - 8)
    end = rng.randrange(start + 8, len(code) + 1)
    by = rng.choice((-3, -2, -1, 1, 2, 3))
    span = code[start:end]
    return code[:start] + span[by:] + span[:by] + code[end:]


def lines_swapped(rng, code, other):
    return code[24:] + code[:24]


def lines_of_two_codes(rng, code, other):
    cut = rng.randrange(24, len(code), 24)
    return code[:cut] + other[cut:]


def line_left_out(rng, code, other):
    start = rng.randrange(0, len(code), 24)
    return code[:start] + code[start + 24 :]


def spliced_anywhere(rng, code, other):
    cut = rng.randint(4, len(code) - 4)
    return code[:cut] + other[cut:]


def dropped_or_added_and_two_wrong(rng, code, other):
    place, *wrong = places_in_a_line(rng, code, 3)
    copy = miswritten(rng, code, wrong)
    return copy[:place] + rng.choice(("", copy[place] + rng.choice(ALPHABET))) + copy[place + 1 :]


DAMAGE_SHARES = {
    three_wrong_in_a_line: 20,
    many_wrong: 15,
    four_unreadable_and_one_wrong: 15,
    shifted: 15,
    lines_swapped: 5,
    line_left_out: 5,
    lines_of_two_codes: 15,
    spliced_anywhere: 8,
    dropped_or_added_and_two_wrong: 2,
}


def trial(rng, damage):
    reading = random_reading(rng, rng.choice((2, 3)))
    # The hardest second code is the same device's next one: the two differ in few characters.
    following = replace(reading, serial=reading.serial + 1, sessions=reading.sessions + 11)
    codes = (
        encode(reading),
        encode(following if rng.random() < 0.5 else random_reading(rng, rng.choice((2, 3)))),
    )
    copy = damage(rng, *(code.replace("-", "") for code in codes))
    try:
        decoded = decode(" ".join(groups_of(copy)))
    except UnreadableCodeError:
        return "refused"
    sources = codes if damage in (lines_of_two_codes, spliced_anywhere) else codes[:1]
    return "right" if decoded.code in sources else "wrong"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--codes", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)
    wrong = 0
    print(f"{'damage':<32}{'refused':>9}{'right':>9}{'wrong':>9}")
    for damage, share in DAMAGE_SHARES.items():
        seen = Counter(trial(rng, damage) for _ in range(arguments.codes * share // 100))
        wrong += seen["wrong"]
        name = damage.__name__.replace("_", " ")
        print(f"{name:<32}{seen['refused']:>9,}{seen['right']:>9,}{seen['wrong']:>9,}", flush=True)
    print(f"{wrong} wrong reports, in {time.process_time():.0f} s of CPU")
    sys.exit(wrong > 0)


if __name__ == "__main__":
    main()
