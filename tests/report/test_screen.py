import itertools

import pytest

from nightround.alarms import ALARMS
from nightround.causes import CAUSE_IN_WORDS
from nightround.engine.conditions import CONDITIONS
from nightround.engine.engine import Engine
from nightround.engine.figures import first_error
from nightround.outcomes.observed import Calibration
from nightround.raised_alarm import RaisedAlarm
from nightround.report import screen
from nightround.report.code import decode, encode
from nightround.report.paper import paper_reading
from nightround.scoring.scorer import Scorer
from nightround.stored import Named
from nightround.vocabulary import Cause, Direction, Level, Restart
from tests.support import bundles
from tests.support.clinic import feed, sessions_of


@pytest.fixture(scope="module")
def ward(tmp_path_factory):
    extra = 'groups = ["F", "M"]\nsensitivity_tolerance = 0.1\ndivergence_limit = 4'
    return bundles.build(tmp_path_factory.mktemp("ward"), extra)


@pytest.fixture(scope="module")
def summaries(ward):
    scorer = Scorer(ward)
    engine, (x, _) = Engine(scorer.bundle, seed=0), bundles.patients(220)
    return {
        "new": engine.summary(),
        "healthy": feed(engine, scorer, sessions_of(x, ["F", "M"] * 110)).summary(),
        "faulty": feed(engine, scorer, sessions_of(bundles.in_fahrenheit(x[:99]))).summary(),
    }


def code_for(summary, running=True):
    return encode(paper_reading(summary, device=1042, serial=7, running=running))


def shown(summary, running=True):
    return screen.render(summary, device=1042, running=running, code=code_for(summary, running))


@pytest.mark.parametrize(
    ("state", "running", "level"),
    [
        ("new", True, "UNKNOWN"),
        ("healthy", True, "OK"),
        ("healthy", False, "UNKNOWN"),
        ("faulty", True, "ALERT"),
        ("faulty", False, "ALERT"),
    ],
)
def test_the_screen_the_json_and_the_code_agree_on_the_level(summaries, state, running, level):
    summary = summaries[state]
    assert shown(summary, running).splitlines()[0].endswith(f" {level}")
    assert screen.as_json(summary, device=1042, running=running, code="")["level"] == level
    assert decode(code_for(summary, running)).reading.level == level


def test_a_fault_is_told_with_its_input_its_remedy_and_the_code(summaries):
    text = " ".join(shown(summaries["faulty"]).split())
    assert 'Input "temp" is above its usual range.' in text
    assert "Check that sensor and its units, then call the maker and read out the code." in text
    assert all(group in text for group in code_for(summaries["faulty"]).split("-"))


def test_any_set_of_alarms_with_long_names_fits_80_by_24_in_ascii(summaries):
    long = Named(index=0, name="Körpertemperatur am Trommelfell, 左耳 " * 3)
    details = {"suspect": long, "direction": Direction.MISSING, "group": long, "output": long.name}
    advice = {"action": "Take the device out of use. " * 12, "contact": "ext. 4711", "finding": long.name}
    calibration = Calibration(
        measure=0, outcomes=10**6, observed_error=0.4, unit=None, slope=0.5, intercept=-1
    )
    for count in range(len(ALARMS.by_name) + 1):
        for names, running in itertools.product(itertools.combinations(ALARMS.by_name, count), (True, False)):
            alarms = [
                RaisedAlarm(name=name, level=Level.ALERT, session=1, **details, **advice) for name in names
            ]
            changes = {"alarms": alarms, "model": long.name, "calibration": calibration}
            text = shown(summaries["faulty"].model_copy(update=changes), running)
            assert text.isascii()
            assert len(text.splitlines()) <= 24
            assert max(map(len, text.splitlines())) <= 80
            assert "WRITE THIS DOWN" in text
            assert ("ext. 4711" in " ".join(text.split())) == bool(names)


def test_every_cause_has_its_words():
    assert set(CAUSE_IN_WORDS) == set(Cause)


def test_whatever_is_not_ok_says_why_and_what_to_do_and_the_code_agrees(summaries):
    healthy = summaries["healthy"]
    worse = first_error(healthy.recent.estimates).model_copy(update={"value": 1.0})
    changes = {
        "silent": {"silent": True},
        "backlog": {"sessions": healthy.sessions.after(received=100)},
        "few_patients": {"visits_since_pool": 199},
        "acknowledged": {"recent": None, "restart": Restart.ACKNOWLEDGED},
        "restored": {"recent": None, "restart": Restart.RESTORED},
        "no_pool": {"recent": None},
        "untrusted": {"recent": healthy.recent.model_copy(update={"trusted": False})},
        "above_limit": {"recent": healthy.recent.model_copy(update={"estimates": [worse]})},
        "evidence": {"troubled": True},
    }
    for condition in CONDITIONS:
        summary = healthy.model_copy(update=changes[condition.name])
        text, reading = " ".join(shown(summary).split()), decode(code_for(summary)).reading
        assert f"UNKNOWN {condition.why} {condition.what_to_do.format(pool=11)}" in text
        assert (reading.level, reading.reason) == ("UNKNOWN", condition.name)
