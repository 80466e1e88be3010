import numpy as np
import pytest

from nightround.engine.decoys import FINEST_STEP
from nightround.engine.engine import Engine
from nightround.scoring.admission import Session
from nightround.vocabulary import Cause, Level
from tests.support.bundles import certified_output, in_fahrenheit, patients
from tests.support.clinic import feed, raised, sessions_of


def everyones_pools(engine):
    return np.array([pool.tally.sums for pool in engine.take_news().pools if pool.cohort == 0])


def test_nothing_is_shown_before_the_first_full_pool(run):
    x, _ = patients(11)
    ten, eleven = run(sessions_of(x[:10])).summary(), run(sessions_of(x)).summary()
    assert (ten.recent, ten.level(running=True)) == (None, Level.UNKNOWN)
    assert (eleven.recent.sessions, eleven.level(running=True)) == (11, Level.OK)
    assert eleven.level(running=False) is Level.UNKNOWN


def test_the_open_pool_changes_no_figure_and_raises_no_alarm(run):
    x, _ = patients(32)
    x[22:] = in_fahrenheit(x[22:])
    summary = run(sessions_of(x)).summary()
    assert summary.recent == run(sessions_of(x[:22])).summary().recent
    assert not summary.alarms


@pytest.mark.parametrize("at_a_time", [1, 5, 11, 50])
def test_pools_and_alarms_do_not_depend_on_how_sessions_are_batched(run, at_a_time):
    x, _ = patients(120)
    x[60:] = in_fahrenheit(x[60:])
    whole, batched = run(sessions_of(x)), run(sessions_of(x), at_a_time=at_a_time)
    assert everyones_pools(batched) == pytest.approx(everyones_pools(whole), abs=1e-3)
    assert raised(batched) == raised(whole) != {}


def test_a_session_counts_once_however_many_records_it_has(run):
    x, _ = patients(22)
    once = sessions_of(x)
    repeated = [Session(None, session.records * (1 + 9 * index)) for index, session in enumerate(once)]
    assert everyones_pools(run(repeated)) == pytest.approx(everyones_pools(run(once)), abs=1e-3)


def test_recent_means_the_last_nine_pools(run):
    x, _ = patients(11 * 12)
    x[:33] = in_fahrenheit(x[:33])
    recent, alone = (run(sessions_of(part)).summary().recent for part in (x, x[33:]))
    assert recent.sessions == 99
    assert recent.estimates[0].value == pytest.approx(alone.estimates[0].value)


def test_divergence_is_the_mean_total_variation_as_a_multiple_of_the_references(run, scorer):
    def distance(x):
        opinions = [next(iter(verifier({"x": x}).values())) for verifier in scorer.ensemble.verifiers]
        return np.abs(np.array(opinions) - certified_output(x)).sum(axis=2).mean() / 2

    field, reference = patients(99)[0] * np.float32(1.02), patients(400, seed=1)[0]
    expected = distance(field) / distance(reference)
    assert run(sessions_of(field)).summary().recent.divergence == pytest.approx(expected, rel=1e-3)


def test_one_session_is_saved_among_ten_secret_decoys(scorer):
    session = sessions_of(patients(1)[0])
    first, second = (feed(Engine(scorer.bundle), scorer, session).snapshot().cohorts[0].open for _ in "12")
    assert (first.sessions, first.decoys) == (1, 10)
    assert not np.array_equal(first.sums, second.sums)


def test_saving_the_same_open_pool_twice_tells_nothing_new(run):
    engine = run(sessions_of(patients(3)[0]))
    assert np.array_equal(engine.snapshot().cohorts[0].open.sums, engine.snapshot().cohorts[0].open.sums)


def test_decoys_leave_everyones_full_pool_and_stay_in_a_subgroups(run, scorer):
    sessions = sessions_of(patients(44)[0], ["F"] * 44)
    engine = run(sessions[:4])
    engine.snapshot()
    everyone, *_, women = (pool.tally for pool in feed(engine, scorer, sessions[4:]).take_news().pools)
    assert (everyone.decoys, women.decoys) == (0, 50)
    assert everyone.sums == pytest.approx(everyones_pools(run(sessions))[0], abs=1e-3)


def test_a_subgroups_figures_and_alarms_move_only_with_everyones_pool(run, scorer):
    """Else they would show the group of the patient who has just left."""
    sessions = sessions_of(in_fahrenheit(patients(55)[0]), ["M"] * 3 + ["F"] * 44 + ["M"] * 8)
    engine = run(sessions[:54], at_a_time=1)
    assert engine.summary().recent == run(sessions[:44]).summary().recent
    assert not engine.summary().recent.subgroups
    assert feed(engine, scorer, sessions[54:]).summary().recent.subgroups[0].group.name == "F"


def test_decoys_left_by_a_restart_widen_the_interval_but_do_not_move_the_estimate(run, scorer):
    sessions = sessions_of(patients(99)[0])
    steady = run(sessions).summary().recent.estimates[0]

    def restarted_nightly(seed):
        saved = None
        for day in range(0, 99, 9):
            engine = feed(
                Engine(scorer.bundle, saved, seed=100 * seed + day), scorer, sessions[day : day + 9]
            )
            saved = engine.snapshot()
        assert max(pool.decoys for pool in saved.cohorts[0].recent) == 10
        return engine.summary().recent.estimates[0]

    estimates = [restarted_nightly(seed) for seed in range(30)]
    assert np.mean([each.value for each in estimates]) == pytest.approx(steady.value, abs=0.01)
    assert np.mean([each.high - each.low for each in estimates]) > steady.high - steady.low


def test_the_session_that_fills_a_restored_pool_leaves_no_fingerprint_in_it(run, scorer):
    """Rounded sums plus one session's exact scores would give those scores away as the remainder."""
    sessions = sessions_of(patients(11)[0])
    engine = feed(Engine(scorer.bundle, run(sessions[:10]).snapshot()), scorer, sessions[10:])
    (pool,) = everyones_pools(engine)
    assert np.array_equal(pool % FINEST_STEP, np.zeros_like(pool))
    assert engine.cohorts[0].recent[0].decoys == 10


def test_sessions_waiting_at_a_power_cut_count_as_dropped(run, scorer):
    engine = run(sessions_of(patients(20)[0]))
    engine.receive(2)
    sessions = Engine(scorer.bundle, engine.snapshot()).summary().sessions
    assert (sessions.received, sessions.verified, sessions.waiting) == (22, 20, 0)
    assert sessions.dropped_by_cause == {Cause.SHUT_DOWN: 2}
