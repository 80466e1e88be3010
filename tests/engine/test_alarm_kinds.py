"""What holds for every alarm. A new one gets these tests by being in the table."""

import numpy as np
import pytest

from nightround.alarms import ALARMS, AlarmState
from nightround.engine.engine import Engine
from tests.support.bundles import in_fahrenheit, patients
from tests.support.clinic import feed, sessions_of

pytestmark = pytest.mark.parametrize("name", ALARMS.by_name)


@pytest.fixture(scope="module")
def faulty(scorer):
    return feed(Engine(scorer.bundle, seed=0), scorer, sessions_of(in_fahrenheit(patients(33)[0])))


def test_it_has_whole_sentences_and_a_line_for_the_log(faulty, name):
    raised = faulty.everyone.alarms[name].raised(session=5)
    for sentence in (ALARMS[name].headline, raised.finding, raised.remedy):
        assert (sentence[0].isupper(), sentence[-1]) == (True, ".")
    assert raised.sentence.startswith(f"{raised.level} {name}: ")


def test_its_fields_are_explained_and_follow_from_each_session_alone(faulty, scorer, name):
    scores = scorer.score_sessions(sessions_of(in_fahrenheit(patients(20)[0]))).scores
    alarm = faulty.everyone.alarms[name]
    assert alarm.fields(scores).keys() == alarm.fields(alarm.baseline.decoys).keys()
    for field, whole in alarm.fields(scores).items():
        assert whole.meaning
        assert np.isfinite(whole.values).all()
        assert alarm.fields(scores[5:9])[field].values == pytest.approx(whole.values[5:9])


def test_its_state_survives_a_restart_and_not_an_acknowledgement(faulty, scorer, name):
    alarm = Engine(scorer.bundle).everyone.alarms[name]
    fresh, saved = alarm.state(), faulty.everyone.alarms[name].state()
    alarm.restore(AlarmState.model_validate_json(saved.model_dump_json()))
    assert alarm.state() == saved
    alarm.restart()
    assert alarm.state() == fresh


def test_state_of_another_layout_starts_it_afresh(scorer, name):
    alarm = Engine(scorer.bundle).everyone.alarms[name]
    fresh = alarm.state()
    alarm.restore(AlarmState(statistic=[9.0] * 7, steps=[9] * 7))
    assert alarm.state() == fresh
