"""What version 2 adds. The tolerances are the steps that docs/formats/paper-code.md states."""

import random
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.paper_code import miswritten, random_reading
from nightround.alarms import ALARMS
from nightround.engine.conditions import CONDITIONS, STOPPED
from nightround.metrics import METRICS
from nightround.report.code import (
    CodedEpisode,
    CodedTotals,
    UnreadableCodeError,
    decode,
    encode,
    lines_of,
    version2,
)
from nightround.report.code.describe import reason_text
from nightround.report.paper import RELEASE
from nightround.vocabulary import Direction, Level
from tests.support.paper import EPISODE, EVENTFUL, HEALTHY, QUIET, code_of


def returned(reading, **changes):
    return decode(code_of(reading, **changes)).reading


def known(names):
    return st.sampled_from(names.names)


def test_only_episodes_need_a_third_line():
    many = [EPISODE] * 9
    codes = (
        code_of(QUIET),
        code_of(EVENTFUL, episodes=()),
        code_of(EVENTFUL),
        code_of(EVENTFUL, episodes=many),
    )
    assert [len(code.replace("-", "")) for code in codes] == [48, 48, 72, 72]
    assert [len(lines_of(code)) for code in codes] == [2, 2, 3, 3]


def test_the_tables_fill_their_lines():
    assert (version2.TABLE.bits, version2.THIRD_LINE.bits, version2.EPISODE.bits) == (170, 100, 47)


def test_all_that_this_release_can_say_has_a_number():
    assert {each.name for each in ALARMS if each.__module__.startswith("nightround.")} <= {
        *version2.ALARMS.names
    }
    assert {each.name for each in METRICS if each.__module__.startswith("nightround.")} <= {
        *version2.METRICS.names
    }
    assert {condition.name for condition in (STOPPED, *CONDITIONS)} <= {*version2.REASONS.names}
    assert set(Direction) <= {*version2.DIRECTIONS.names}
    assert all(reason_text(replace(QUIET, reason=name)) for name in version2.REASONS.names)


def test_the_release_is_this_one():
    assert f'\nversion = "{RELEASE}.' in (Path(__file__).parents[2] / "pyproject.toml").read_text()
    assert returned(QUIET, totals=CodedTotals(release=RELEASE)).totals.release == RELEASE


@given(
    st.none() | known(version2.REASONS),
    known(version2.METRICS),
    known(version2.ALARMS),
    st.builds(partial(CodedTotals, release="3.15"), st.integers(0, 127), days=st.integers(0, 511)),
    st.lists(
        st.builds(
            partial(CodedEpisode, group=None),
            first_session=st.integers(7, 133),
            sessions=st.integers(0, 32),
            days_ago=st.integers(0, 16),
            peak_rise=st.integers(0, 18).map(lambda halves: halves / 2),
            alarm=known(version2.ALARMS),
            level=st.sampled_from([Level.WATCH, Level.ALERT]),
            state=known(version2.STATES),
            suspect=st.integers(0, 254),
            direction=known(version2.DIRECTIONS),
        )
        | st.builds(partial(CodedEpisode, 9, 11), group=st.integers(0, 14)),
        max_size=2,
    ).map(tuple),
)
def test_names_states_and_small_counts_return_exactly(reason, kind, alarm, totals, episodes):
    sent = replace(returned(QUIET), reason=reason, kind=kind, acknowledged=(alarm,), totals=totals)
    sent = replace(sent, episodes=episodes, episode_count=len(episodes))
    assert returned(sent) == sent


def test_the_latest_two_episodes_travel_with_the_count_of_all():
    back = returned(EVENTFUL, episodes=[EPISODE._replace(first_session=at) for at in (100, 300, 400)])
    assert ([each.first_session for each in back.episodes], back.episode_count) == ([300, 400], 3)


def test_a_first_episode_leaves_room_for_the_diagnostics_and_gives_the_suspect():
    back = returned(EVENTFUL)
    assert (back.sudo, back.divergence, back.suspect, back.direction) == (EVENTFUL.sudo, 4, 5, "above")
    assert returned(EVENTFUL, episodes=[EPISODE._replace(state="over")], alarms=("coverage",)).suspect is None


@given(st.integers(0, 10**6), st.integers(0, 200_000), st.integers(0, 1900), st.floats(-(10**5), 10**6))
def test_totals_return_within_their_steps(sessions, dropped, blind_days, rise_sum):
    sent = CodedTotals(dropped=dropped, blind_days=blind_days, rise_sum=rise_sum)
    back = returned(QUIET, sessions=sessions, totals=sent)
    assert back.sessions == pytest.approx(sessions, rel=0.001)
    assert back.totals.dropped == pytest.approx(dropped, rel=0.06)
    assert back.totals.blind_days == pytest.approx(blind_days, rel=0.031)
    assert back.totals.rise_sum == pytest.approx(rise_sum, rel=0.016, abs=0.5)


@given(st.integers(1, 10**6), st.sampled_from([0, 7, 1000]), st.floats(0, 1), st.integers(0, 400_000))
def test_an_episode_is_placed_to_within_a_hundredth_of_its_age(sessions, dropped, position, length):
    first = 1 + round(position * (sessions + dropped - 1))
    sent = EPISODE._replace(first_session=first, sessions=length)
    (back,) = returned(
        EVENTFUL, sessions=sessions, totals=CodedTotals(dropped=dropped), episodes=[sent]
    ).episodes
    assert abs(back.first_session - first) <= 0.008 * (1.003 * sessions + 1.2 * dropped + 2 - first)
    assert back.sessions == pytest.approx(length, rel=0.031)


def test_a_name_from_a_later_release_or_a_plugin_reads_as_other():
    episode = EPISODE._replace(alarm="toy", direction="sideways")
    back = returned(EVENTFUL, alarms=("harm", "toy", "game"), kind="f1", reason="eclipse", episodes=[episode])
    assert (back.alarms, back.kind, back.reason) == (("harm", "other"), "other", "other")
    assert (back.episodes[0].alarm, back.episodes[0].direction) == ("other", "other")


@pytest.mark.parametrize(
    ("reading", "problem"),
    [
        (replace(QUIET, bundle_tag="1FFFF"), "'bundle_tag' holds 0 to 65535"),
        (replace(HEALTHY, bundle_tag="1FFFF"), "'bundle_tag' holds 0 to 65535"),
        (replace(QUIET, totals=CodedTotals(release="4.0")), "'release' holds 0 to 63"),
        (replace(QUIET, totals=CodedTotals(release="0.16")), "no number for release"),
        (replace(HEALTHY, alarms=("predictions",)), "no number for 'predictions'"),
        (replace(HEALTHY, episodes=(EPISODE,)), "needs totals"),
    ],
    ids=range(6),
)
def test_what_would_read_back_as_something_else_is_refused(reading, problem):
    with pytest.raises(ValueError, match=problem):
        encode(reading)


def test_each_of_three_lines_is_corrected_like_any_other():
    rng = random.Random(0)
    for _ in range(100):
        code = encode(random_reading(rng, lines=3))
        plain, starts = code.replace("-", ""), (0, 24, 48)
        places = [start + place for start in starts for place in rng.sample(range(24), 2)]
        assert decode(miswritten(rng, plain, places)).code == code
        gaps = [start + rng.randrange(24) for start in starts]
        assert decode("".join(each for at, each in enumerate(plain) if at not in gaps)).code == code


@pytest.mark.parametrize(
    ("order", "problem", "lines"),
    [((0, 1), "third line, which is missing", (3,)), ((0, 2, 1), "wrong order", (2, 3))],
)
def test_a_missing_or_misplaced_third_line_is_named(order, problem, lines):
    shown = lines_of(code_of(EVENTFUL))
    with pytest.raises(UnreadableCodeError, match=problem) as refusal:
        decode(" ".join(shown[at] for at in order))
    assert refusal.value.lines == lines
