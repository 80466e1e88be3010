"""Visits that the application says are by the same patient."""

import numpy as np

from nightround.engine.engine import Engine
from nightround.vocabulary import Level
from tests.support import bundles
from tests.support.clinic import from_pools, raised, sessions_of


def visit(engine, scorer, x, marks):
    engine.receive(len(x))
    engine.add(scorer.score_sessions(sessions_of(x.astype(np.float32))), np.array(marks))
    return engine


def again(x, rng):
    return x + 0.2 * bundles.DEVIATION * rng.normal(size=x.shape)


def test_ten_visits_in_a_row_by_each_patient_keep_the_false_alarm_budget(scorer):
    count = 3000  # three budgets of sessions
    x = again(bundles.patients(count)[0].repeat(10, axis=0), np.random.default_rng(0))
    marks = np.arange(1, count + 1).repeat(10) * (np.arange(len(x)) % 10 > 0)
    engine = visit(Engine(scorer.bundle, seed=0), scorer, x, marks)
    assert (engine.alarms, engine.everyone.total.sessions) == ([], count // 11 * 11)
    assert visit(Engine(scorer.bundle, seed=0), scorer, x, 0 * marks).alarms, (
        "without marks, they are not kept"
    )


def test_one_patients_visits_fill_no_pool_and_stop_vouching_for_the_device(scorer):
    x, rng = bundles.patients(11)[0], np.random.default_rng(0)
    engine = visit(Engine(scorer.bundle, seed=0), scorer, x, [0] * 11)
    engine.seal()
    before = from_pools(engine)
    assert visit(engine, scorer, again(x[[0] * 198], rng), [7] * 198).summary().level(True) is Level.OK
    assert visit(engine, scorer, x[:1], [7]).summary().reason(True) == "few_patients"
    engine.seal()
    assert from_pools(engine) == before


def test_a_ward_of_regular_patients_is_stored_once_and_still_watched(scorer):
    ward, rng = bundles.patients(22)[0], np.random.default_rng(0)
    engine = visit(Engine(scorer.bundle, seed=0), scorer, ward, [0] * 22)
    for _ in range(15):
        visit(engine, scorer, again(ward, rng), range(1, 23))
    assert (engine.everyone.pools, engine.summary().level(True)) == (2, Level.OK)

    for _ in range(2):
        visit(engine, scorer, bundles.in_fahrenheit(again(ward, rng)), range(1, 23))
    assert raised(engine)["novelty"].suspect.name == "temp"
    engine.acknowledge(raised(engine))
    assert visit(engine, scorer, again(ward, rng), range(1, 23)).summary().level(True) is Level.OK


def test_an_input_that_one_patient_always_lacks_is_not_named(scorer):
    x = bundles.patients(1)[0].repeat(20, axis=0)
    sessions = sessions_of(x * np.float32([1, np.nan, 1, 1]), outputs=bundles.certified_output(x))
    engine = Engine(scorer.bundle, seed=0)
    engine.receive(20)
    engine.add(scorer.score_sessions(sessions), np.array([0] + [7] * 19))
    assert list(raised(engine)) == ["coverage"]


def test_a_few_new_patients_do_not_vouch_for_many_visits_that_fill_no_pool(scorer):
    x, rng = bundles.patients(50)[0], np.random.default_rng(0)
    engine = visit(Engine(scorer.bundle, seed=0), scorer, x[:22], [0] * 22)
    for new in x[22:]:
        visit(engine, scorer, np.vstack([again(x[:10], rng), new]), [*range(1, 11), 0]).seal()
    assert engine.summary().reason(True) == "few_patients"


def test_returning_patients_past_the_limit_end_ok_before_any_alarm(scorer):
    x = bundles.patients(2000, seed=1)[0]
    doubtful = x[np.abs(bundles.certified_output(x)[:, 1] - 0.5) < 0.25][:11]
    engine = visit(Engine(scorer.bundle, seed=0), scorer, x[:99], [0] * 99)
    assert engine.summary().level(True) is Level.OK
    assert visit(engine, scorer, doubtful, range(1, 12)).summary().level(True) is Level.UNKNOWN
