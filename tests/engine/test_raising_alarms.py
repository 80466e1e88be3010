import numpy as np
import pytest

from nightround.engine.engine import Engine
from nightround.scoring.scorer import Scorer
from nightround.vocabulary import Cause, Direction, Level
from tests.support import bundles
from tests.support.bundles import certified_output, in_fahrenheit, patients
from tests.support.clinic import feed, raised, sessions_of


def watch(bundle, x):
    return feed(Engine(bundle, seed=0), Scorer(bundle), sessions_of(x))


def test_a_healthy_clinic_raises_nothing(run):
    assert raised(run(sessions_of(patients(3000)[0], ["F", "M"] * 1500))) == {}


def test_thermometers_in_fahrenheit_are_harm_drift_and_a_named_input(run):
    alarms = raised(run(sessions_of(in_fahrenheit(patients(44)[0]))))
    assert set(alarms) == {"harm", "divergence", "novelty", "predictions"}
    assert alarms["harm"].level is Level.ALERT
    assert alarms["divergence"].drift
    assert (alarms["novelty"].suspect.name, alarms["novelty"].direction) == ("temp", Direction.ABOVE)


def test_a_long_healthy_history_does_not_delay_harm(run):
    healthy, faulty = patients(2200)[0], in_fahrenheit(patients(55, seed=2)[0])
    at_once = raised(run(sessions_of(faulty)))["harm"].session
    assert raised(run(sessions_of(np.vstack([healthy, faulty]))))["harm"].session - 2200 <= at_once


def test_an_alarm_is_news_once_and_outlasts_its_fault_and_a_restart(run, scorer):
    engine = run(sessions_of(in_fahrenheit(patients(110)[0])), at_a_time=11)
    assert sorted(alarm.name for alarm in engine.take_news().alarms) == [
        "divergence",
        "harm",
        "novelty",
        "predictions",
    ]
    engine = feed(Engine(scorer.bundle, engine.snapshot()), scorer, sessions_of(patients(330)[0]))
    assert not engine.take_news().alarms
    assert engine.summary().level(running=False) is Level.ALERT


def test_acknowledging_restarts_the_test_and_leaves_a_trace(run, scorer):
    faulty = sessions_of(in_fahrenheit(patients(33)[0]))
    engine = run(faulty)
    assert engine.acknowledge(["harm", "mismatch"]) == ["harm"]
    assert "harm" not in raised(feed(engine, scorer, sessions_of(patients(110)[0])))
    assert engine.summary().acknowledged == ["harm"]
    assert raised(feed(engine, scorer, faulty))["harm"].session > 143


def test_outputs_of_another_model_are_a_mismatch_but_half_precision_is_not(run):
    x, _ = patients(110)
    assert raised(run(sessions_of(x, outputs=certified_output(x).astype(np.float16)))) == {}
    assert raised(run(sessions_of(x, outputs=certified_output(x + 0.2))))["mismatch"].level is Level.ALERT


def test_a_stuck_sensor_is_noticed_though_each_value_is_plausible(run):
    x, _ = patients(220)
    x[:, 1] = 110
    assert raised(run(sessions_of(x)))["novelty"].suspect.name == "pulse"


@pytest.mark.parametrize("movement", [0, 0.1])
@pytest.mark.parametrize("onset", [0, 104])
def test_an_input_that_sticks_at_its_usual_value_is_named_within_55_sessions(run, movement, onset):
    x, _ = patients(onset + 55)
    x[onset:, 2] = 120 + movement * (x[onset:, 2] - 120)
    alarm = raised(run(sessions_of(x)))["novelty"]
    assert alarm.suspect.name == "pressure"
    assert alarm.direction in (Direction.STUCK, Direction.FLATTER)
    assert alarm.session > onset


@pytest.mark.parametrize("a_day", [5, 11])
def test_a_stuck_input_is_found_across_restarts(scorer, a_day):
    x, _ = patients(55)
    x[:, 2] = 120
    saved = None
    for day in range(0, len(x), a_day):
        engine = feed(Engine(scorer.bundle, saved, seed=day), scorer, sessions_of(x[day : day + a_day]))
        engine.seal()
        saved = engine.snapshot()
    assert raised(engine)["novelty"].suspect.name == "pressure"


@pytest.mark.parametrize("records", [1, 3, 15])
def test_records_that_come_again_and_again_raise_novelty_within_55_sessions(run, records):
    alarm = raised(run(sessions_of(np.resize(patients(records, seed=3)[0], (55, 4)))))["novelty"]
    assert alarm.suspect or "again and again" in alarm.finding


def test_a_lasting_shift_of_little_over_a_deviation_is_found(run):
    x = patients(220)[0] + bundles.DEVIATION * np.float32([0, 0, 0, 1.2])
    alarm = raised(run(sessions_of(x)))["novelty"]
    assert (alarm.suspect.name, alarm.direction) == ("age", Direction.ABOVE)


def test_an_input_that_turns_to_nan_is_a_sensor_fault_and_never_ok(run):
    x, _ = patients(40)
    outputs = certified_output(x)
    x[22:, 2] = np.nan
    engine = run(sessions_of(x, outputs=outputs))
    alarms = raised(engine)
    assert alarms["coverage"].cause is Cause.SENSOR_FAULT
    assert (alarms["novelty"].suspect.name, alarms["novelty"].direction) == ("pressure", Direction.MISSING)
    assert engine.summary().level(running=True) is Level.WATCH


def test_acknowledging_coverage_is_not_ok_until_a_pool_is_sealed(run, scorer):
    x, _ = patients(22)
    unusable = sessions_of(x[:, :3], outputs=certified_output(x))
    engine = run(sessions_of(x) + unusable)
    assert engine.acknowledge(["coverage"])
    engine = feed(Engine(scorer.bundle, engine.snapshot()), scorer, unusable[:1])
    assert engine.summary().level(running=True) is Level.UNKNOWN
    assert feed(engine, scorer, sessions_of(x[:10])).summary().level(running=True) is Level.UNKNOWN
    assert feed(engine, scorer, sessions_of(x[10:11])).summary().level(running=True) is Level.OK


def test_a_rare_drop_is_tolerated_and_a_run_of_them_is_not(run, scorer):
    engine = run(sessions_of(patients(50)[0]))
    for seed in range(20):
        engine.receive()
        engine.drop(Cause.UNFINISHED)
        feed(engine, scorer, sessions_of(patients(49, seed)[0]))
    assert "coverage" not in raised(engine)
    engine.receive(5)
    engine.drop(Cause.MEMORY_FULL, 5)
    assert "coverage" in raised(engine)


def test_harm_to_a_small_group_is_found_before_it_shows_in_the_total(run):
    x, _ = patients(1100)
    groups = np.where(np.arange(1100) % 20 == 0, "F", "M")
    x[groups == "F"] = in_fahrenheit(x[groups == "F"])
    engine = run(sessions_of(x, groups.tolist()))
    assert raised(engine)["harm"].group.name == "F"
    assert engine.summary().recent.subgroups[0].group.name == "F"


def test_divergence_on_familiar_inputs_points_upstream_and_not_to_a_weak_model(run):
    x, _ = patients(220)
    blunted = certified_output(x) * 0.6 + 0.2
    alarm = raised(run(sessions_of(x, outputs=blunted)))["divergence"]
    assert not alarm.drift
    assert "captured or prepared" in alarm.finding
    assert "weak" not in alarm.finding


@pytest.mark.parametrize(("limit", "level"), [(3, Level.ALERT), (300, Level.WATCH)])
def test_divergence_is_an_alert_only_above_the_recipes_limit(tmp_path, limit, level):
    bundle = bundles.build(tmp_path, f"divergence_limit = {limit}")
    assert raised(watch(bundle, in_fahrenheit(patients(55)[0])))["divergence"].level is level


def test_lost_sensitivity_raises_harm_where_the_error_rate_hides_it(tmp_path):
    x, _ = patients(220)
    x[:, 0] = 20  # far too cold: the model calls nobody ill
    plain = bundles.build(tmp_path / "plain", tolerance=0.7)
    strict = bundles.build(tmp_path / "strict", "sensitivity_tolerance = 0.1", tolerance=0.7)
    assert raised(watch(strict, x))["harm"].kind == "sensitivity"
    assert "harm" not in raised(watch(plain, x))


def test_the_recipes_action_and_contact_are_in_the_alert(tmp_path):
    bundle = bundles.build(tmp_path, '[alarms.harm]\naction = "Stop using the score."\ncontact = "ext. 4711"')
    sentence = raised(watch(bundle, in_fahrenheit(patients(33)[0])))["harm"].sentence
    assert sentence.endswith("Stop using the score. Contact: ext. 4711")
