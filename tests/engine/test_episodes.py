import numpy as np
import pytest

from nightround.engine.engine import Engine
from nightround.engine.episodes import MOST_PERIODS, History
from nightround.report import history as history_screen
from tests.support.bundles import in_fahrenheit, patients
from tests.support.clinic import feed, sessions_of

POOL = 11


def follow(scorer, x, seed=0, acknowledge_at=()):
    engine, history = Engine(scorer.bundle, seed=seed), History()
    for start in range(0, len(x), 10):
        if start in acknowledge_at:
            engine.acknowledge([alarm.name for alarm in engine.alarms])
        news = engine.take_news()
        history.follow(news, engine)
        if start in acknowledge_at:
            history.acknowledge([])
        feed(engine, scorer, sessions_of(x[start : start + 10]))
    history.follow(engine.take_news(), engine)
    return history, engine


def with_faults(count, *spans, one_in=1, seed=0):
    x, _ = patients(count, seed)
    for first, stop in spans:
        x[first:stop:one_in] = in_fahrenheit(x[first:stop:one_in])
    return x


@pytest.mark.parametrize("one_in", [1, 2])
def test_a_severe_faults_start_is_right_to_two_pools_and_its_length_to_three(scorer, one_in):
    rng, right = np.random.default_rng(0), []
    for seed in range(20):
        first, length = rng.integers(50, 150), rng.integers(80, 160)
        history, _ = follow(scorer, with_faults(400, (first, first + length), one_in=one_in, seed=seed), seed)
        episode, *others = history.episodes
        start_right = abs(episode.first_session - 1 - first) <= 2 * POOL
        right.append(start_right and abs(episode.sessions - length) <= 3 * POOL and not others)
    assert np.mean(right) >= 0.9


@pytest.mark.parametrize("acknowledge_at", [(), (220, 440)])
def test_two_faults_are_two_episodes_whether_or_not_anyone_noticed(scorer, acknowledge_at):
    history, _ = follow(scorer, with_faults(550, (110, 220), (330, 440)), acknowledge_at=acknowledge_at)
    told = [(each.first_session, each.sessions, each.state, each.level) for each in history.episodes]
    assert told == [(111, 110, "over", "ALERT"), (331, 110, "over", "ALERT")]
    assert {(each.suspect.name, each.alarms[0]) for each in history.episodes} == {("temp", "harm")}
    assert min(each.peak_rise for each in history.episodes) > 5


def test_a_healthy_year_has_no_episode_and_a_bounded_trend_that_adds_up(scorer):
    history, engine = follow(scorer, patients(1100)[0])
    assert (history.episodes, len(history.trend)) == ([], MOST_PERIODS)
    whole = sum(history.trend[1:], history.trend[0])
    assert (whole.sessions, history.totals.pooled, history.totals.verified) == (1100, 1100, 1100)
    assert whole.estimate == pytest.approx(engine.everyone.everything().mean("risk")[0])
    assert whole.rise * 1100 == pytest.approx(history.totals.rise_sum)


def test_the_chart_shows_the_fault_where_it_was(scorer):
    history, engine = follow(scorer, with_faults(660, (220, 440)))
    story = {"episodes": history.episodes, "trend": history.trend, "totals": history.totals}
    lines = history_screen.render(engine.summary().model_copy(update=story), 1042).splitlines()
    assert max(map(len, lines)) <= 80
    assert f"+{'-' * 20}{'=' * 20}{'-' * 20}" in "".join(lines)
    high = next(line.partition("|")[2] for line in lines if line.strip().startswith("+") and "*" in line)
    assert 20 <= high.index("*") <= high.rindex("*") < 40


def test_a_history_that_is_taken_over_does_not_date_a_fault_from_its_first_session(scorer):
    engine, history = feed(Engine(scorer.bundle, seed=0), scorer, sessions_of(patients(110)[0])), History()
    engine.take_news()
    history.resume(engine)
    history.follow(feed(engine, scorer, sessions_of(in_fahrenheit(patients(33)[0]))).take_news(), engine)
    assert [(each.first_session, each.sessions) for each in history.episodes] == [(111, 33)]
