import itertools

import pytest
from nightround.engine.state import Alarm

from nightround.bundle.inputs import InputSpec
from nightround.engine import summarise
from nightround.engine.engine import Engine
from nightround.engine.figures import Calibration
from nightround.engine.summary import RaisedAlarm
from nightround.report import screen, wording
from nightround.report.code import decode, encode
from nightround.report.paper import paper_reading
from nightround.scoring.scorer import Scorer
from nightround.stored import Named
from nightround.vocabulary import AlarmName, Cause, Direction, Level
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
    assert wording.CHECK_SENSOR in text
    assert all(group in text for group in code_for(summaries["faulty"]).split("-"))


@pytest.mark.parametrize(
    ("shape", "names", "image"),
    [
        ((28, 28), (), True),
        ((3, 224, 224), (), True),
        ((1080, 1920, 3), (), True),
        ((22,), (), False),
        ((12, 1000), (), False),
        ((None, 33, 33), (), False),
        ((30, 17, 3), (), False),
        ((24, 24), tuple("abcdefghijklmnopqrstuvwx"), False),
    ],
)
def test_a_row_or_colour_of_an_image_is_not_told_as_a_sensor(summaries, ward, shape, names, image):
    axis = shape.index(min(filter(None, shape)))
    spec = InputSpec(name="x", shape=shape, channel_axis=axis, channel_names=names)
    moved = Alarm(name=AlarmName.NOVELTY, level=Level.WATCH, session=1, channel=2, direction=Direction.ABOVE)
    novelty = summarise.alarm(moved, ward.manifest.model_copy(update={"inputs": (spec,)}))
    alarms = [summaries["faulty"].alarms[0], novelty]
    screen_text = " ".join(shown(summaries["faulty"].model_copy(update={"alarms": alarms})).split())
    for text in (screen_text, wording.alert_sentence(novelty)):
        assert ("brighter than usual" in text, "Check the camera" in text) == (image, image)
        assert ("Check that sensor" in text) != image


def test_any_set_of_alarms_with_long_names_fits_80_by_24_in_ascii(summaries):
    long = Named(index=0, name="Körpertemperatur am Trommelfell, 左耳 " * 3)
    details = {"suspect": long, "direction": Direction.MISSING, "group": long, "output": long.name}
    advice = {"action": "Take the device out of use. " * 12, "contact": "ext. 4711"}
    calibration = Calibration(
        measure=0, outcomes=10**6, observed_error=0.4, unit=None, slope=0.5, intercept=-1
    )
    for count in range(len(AlarmName) + 1):
        for names, running in itertools.product(itertools.combinations(AlarmName, count), (True, False)):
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


def test_every_cause_and_direction_has_its_words():
    assert set(wording.CAUSES) == set(Cause)
    assert set(wording.MOVED) == set(wording.IMAGES_MOVED) == set(Direction)
