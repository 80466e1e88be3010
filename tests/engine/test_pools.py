import numpy as np
import pytest

from nightround.engine.decoys import Decoys
from nightround.engine.engine import Engine
from nightround.scoring.admission import ReceivedSession
from nightround.vocabulary import Cause, Level
from tests.support.bundles import certified_output, in_fahrenheit, patients
from tests.support.clinic import feed, from_pools, sessions_of


def everyones_pools(engine):
    return np.array([pool.tally.sums for pool in engine.take_news().pools if pool.cohort == 0])


def told(engine):
    return [(alarm.name, alarm.session, alarm.suspect) for alarm in engine.alarms]


def test_nothing_is_shown_before_a_pools_worth_of_patients(run):
    x, _ = patients(11)
    ten, eleven = run(sessions_of(x[:10])).summary(), run(sessions_of(x)).summary()
    assert (ten.recent, ten.level(running=True)) == (None, Level.UNKNOWN)
    assert (eleven.recent.sessions, eleven.level(running=True)) == (11, Level.OK)
    assert eleven.level(running=False) is Level.UNKNOWN


def test_the_open_pool_changes_no_figure_and_raises_no_alarm(run):
    x, _ = patients(32)
    x[22:] = in_fahrenheit(x[22:])
    summary = run(sessions_of(x)).summary()
    before = run(sessions_of(x[:22])).summary().recent
    assert summary.recent.sessions == before.sessions
    assert summary.recent.estimates[0].value == pytest.approx(before.estimates[0].value)
    assert not summary.alarms


@pytest.mark.parametrize("at_a_time", [1, 5, 11, 50])
def test_pools_and_alarms_do_not_depend_on_how_sessions_are_batched(run, at_a_time):
    x, _ = patients(120)
    x[60:] = in_fahrenheit(x[60:])
    whole, batched = run(sessions_of(x)), run(sessions_of(x), at_a_time=at_a_time)
    assert everyones_pools(batched) == pytest.approx(everyones_pools(whole), abs=1e-3)
    assert told(batched) == told(whole) != []


def test_a_session_counts_once_however_many_records_it_has(run):
    x, _ = patients(22)
    once = sessions_of(x)
    repeated = [
        ReceivedSession(None, session.records * (1 + 9 * index)) for index, session in enumerate(once)
    ]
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


def test_the_open_pool_is_not_in_the_snapshot(run):
    x, _ = patients(21)
    full, filling = (run(sessions_of(x[:count], ["F"] * count), at_a_time=1) for count in (11, 21))
    assert from_pools(filling) == from_pools(full)
    assert (full.snapshot().unsealed, filling.snapshot().unsealed) == (0, 10)


def test_a_pool_that_is_sealed_early_is_topped_up_with_fresh_secret_decoys(scorer):
    def sealed():
        engine = feed(Engine(scorer.bundle), scorer, sessions_of(patients(4)[0]))
        engine.seal()
        engine.seal()
        (pool,) = (pool.tally for pool in engine.take_news().pools if pool.cohort == 0)
        return pool

    first, second = sealed(), sealed()
    assert (first.sessions, first.decoys) == (4, 7)
    assert not np.array_equal(first.sums, second.sums)
    assert not (first.sums % 2.0**-20).any(), "unrounded sums could be solved for the decoys"


def test_every_subgroup_is_sealed_whoever_came_and_its_count_is_blurred(scorer):
    def counts(seed):
        engine = feed(Engine(scorer.bundle, seed=seed), scorer, sessions_of(patients(1)[0], ["F"]))
        engine.seal()
        return [pool.tally.sessions for pool in engine.take_news().pools if pool.cohort]

    women, men = np.transpose([counts(seed) for seed in range(300)])
    assert (women.mean(), men.mean()) == pytest.approx((1, 0), abs=0.5)
    assert min(women.std(), men.std()) > 2.5


def test_no_stored_sum_follows_an_inputs_value(run):
    assert not [name for name in run(sessions_of(patients(11)[0])).everyone.meanings if "channel" in name]


@pytest.mark.parametrize("older", [0, 200])
def test_sessions_that_are_all_alike_count_as_one_patient_even_with_an_extreme_value(run, older):
    x = patients(1)[0] + patients(11)[0] / 20 - patients(11)[0].mean(axis=0) / 20
    x[:, 3] += older
    (pool,) = run(sessions_of(x)).take_news().pools
    assert (pool.tally.sessions, pool.tally.decoys) == (1, 10)


def test_a_subgroups_figures_and_alarms_move_only_with_everyones_pool(run, scorer):
    """Else they would show the group of the patient who has just left."""
    sessions = sessions_of(in_fahrenheit(patients(55)[0]), ["M"] * 3 + ["F"] * 44 + ["M"] * 8)
    engine = run(sessions[:54], at_a_time=1)
    assert engine.summary().recent.sessions == 44
    assert not engine.summary().recent.subgroups
    assert feed(engine, scorer, sessions[54:]).summary().recent.subgroups[0].group.name == "F"


def test_decoys_widen_the_interval_but_do_not_move_the_estimate(run, scorer):
    sessions = sessions_of(patients(99)[0])
    steady = run(sessions).summary().recent.estimates[0]

    def restarted_nightly(seed):
        saved = None
        for day in range(0, 99, 9):
            engine = feed(
                Engine(scorer.bundle, saved, seed=100 * seed + day), scorer, sessions[day : day + 9]
            )
            engine.seal()
            saved = engine.snapshot()
        assert all(pool.decoys for pool in saved.cohorts[0].recent)
        return engine.summary().recent.estimates[0]

    estimates = [restarted_nightly(seed) for seed in range(30)]
    assert np.mean([each.value for each in estimates]) == pytest.approx(steady.value, abs=0.01)
    assert np.mean([each.high - each.low for each in estimates]) > steady.high - steady.low


def test_a_power_cut_drops_what_was_waiting_or_unsealed_and_the_unsealed_raise_no_alarm(run, scorer):
    engine = run(sessions_of(patients(21)[0]))
    engine.receive(2)
    summary = Engine(scorer.bundle, engine.snapshot()).summary()
    sessions = summary.sessions
    assert (sessions.received, sessions.verified, sessions.waiting) == (23, 11, 0)
    assert sessions.dropped_by_cause == {Cause.SHUT_DOWN: 12}
    assert not summary.alarms


def test_saved_state_goes_on_under_a_release_with_other_fields_and_alarms(run, scorer):
    engine = run(sessions_of(patients(33)[0]))
    saved = engine.snapshot()
    everyone = saved.cohorts[0]
    everyone.alarms["retired"] = everyone.alarms.pop("divergence")
    for pool in (*everyone.recent, everyone.total):
        pool.sums["retired"] = pool.sums.pop("divergence")
    recent = Engine(scorer.bundle, saved).summary().recent
    assert recent.estimates == engine.summary().recent.estimates
    assert recent.divergence == pytest.approx(1, abs=0.1)


def test_one_patients_visits_count_once_in_a_subgroup_too(run):
    x = patients(1)[0] + patients(33)[0] / 20 - patients(33)[0].mean(axis=0) / 20
    assert run(sessions_of(x, ["F"] * 33)).subgroups[0].unsealed == 3


def test_comparing_a_subgroups_fields_does_not_tell_decoys_from_patients():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(500, 1))
    decoys = Decoys(
        np.hstack([scores, scores * 0 + 1, scores / 50 - 0.2]), np.array([False, False, True]), rng
    )

    def residual(patient):
        (score, count, evidence), _ = decoys.hide(patient, count=50, blur=20)
        return evidence - score / 50 + 0.2 * count

    with_patient, without = (
        [residual(row) for _ in range(300)] for row in (np.array([1, 1, -0.18]), np.zeros(3))
    )
    assert abs(np.mean(with_patient) - np.mean(without)) < np.std(without) / 3
