"""A task, a metric, a modality and an alarm from outside the package, as docs/architecture.md describes.

The toy device tells the direction of a sound from a ring of six microphones.
"""

import numpy as np
import pytest

from nightround.alarms import ALARMS, Alarm
from nightround.metrics import METRICS, Metric
from nightround.modalities import MODALITIES, Axes, Modality
from nightround.report import code, screen
from nightround.report.paper import paper_reading
from nightround.stats.alarms import evidence
from nightround.tasks import TASKS, Task
from nightround_models import build, replay, stress

MICROPHONES = np.radians(np.arange(0, 360, 60))


class Bearing(Task):
    """An angle in degrees, so that 359 is 2 away from 1."""

    name = "bearing"
    probabilities = False

    def part_losses(self, predictions, labels):
        return np.abs((predictions - labels + 180) % 360 - 180)

    def implied_part_losses(self, predictions, belief, residual):
        return np.hypot(self.part_losses(predictions, belief), residual)


class Scatter(Metric):
    """The mean error beyond the first degree, which is free."""

    name = label = shortfall_label = "scatter"
    harm = "probably scatters more"
    higher_is_better = False
    counts_everyone = True

    @classmethod
    def suits(cls, task):
        return isinstance(task, Bearing)

    @classmethod
    def ratio(cls, cases):
        return np.maximum(cases.loss - 1, 0), cases.everyone


class Ring(Modality):
    name = "ring"
    example_shape = (6,)
    channel_noun = "microphone"
    remedy = "Clean that microphone"

    @staticmethod
    def find_axes(shape, channel_axis):
        return Axes(channel=0) if len(shape) == 1 else None


class OutlierAlarm(Alarm):
    name = "outliers"
    headline = "Many single answers are far off."

    def evidence(self, scores):
        far = scores.divergence > 5 * self.baseline.divergence
        return evidence(far[:, :1], floor=0, limit=0.05)


def sounds(count, seed):
    rng = np.random.default_rng(seed)
    angle = rng.uniform(10, 100, (count, 1))
    loudness = np.cos(np.radians(angle) - MICROPHONES) + rng.normal(0, 0.1, (count, 6))
    return {"x": loudness.astype(np.float32), "y": angle}


def answered(data):
    bearing = np.degrees(np.arctan2(data["x"] @ np.sin(MICROPHONES), data["x"] @ np.cos(MICROPHONES)))
    return {**data, "output": bearing[:, np.newaxis]}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    toys = {TASKS: Bearing, METRICS: Scatter, MODALITIES: Ring, ALARMS: OutlierAlarm}
    for table, toy in toys.items():
        table.register(toy)
    try:
        yield build(
            name="toy",
            task="bearing",
            unit="deg",
            modality="ring",
            channels=list("ABCDEF"),
            tolerance=2,
            scatter_tolerance=1.5,
            alarms={"outliers": {"contact": "The toy desk"}},
            training={"epochs": 5},
            train=answered(sounds(400, seed=0)),
            reference=answered(sounds(400, seed=1)),
            out=tmp_path_factory.mktemp("toy") / "bundle",
        )
    finally:
        for table, toy in toys.items():
            del table.by_name[toy.name]


def shown(result):
    reading = paper_reading(result.summary, device=1, serial=1, running=True)
    return screen.render(result.summary, device=1, running=True, code=code.encode(reading))


def test_the_build_measures_the_toy_metric_by_the_toy_tasks_loss(built):
    reference = answered(sounds(400, seed=1))
    errors = np.abs(reference["output"] - reference["y"])
    found = replay(built, reference).to_frame().set_index("kind").reference.to_dict()
    assert found == pytest.approx({"error": errors.mean(), "scatter": (errors - 1).clip(0).mean()})
    assert "Scatter" in built.as_text()


def test_a_healthy_device_is_ok_and_its_labels_may_go_round_the_circle(built):
    field = answered(sounds(330, seed=2))
    result = replay(built, {**field, "y": field["y"] + 360}, outcomes=True)
    assert (result.level, result.alarms) == ("OK", {})
    assert result.calibration["observed_error"] == pytest.approx(result.reference_error, rel=0.3)
    assert all(words in shown(result) for words in ("scatter", "Estimated error", "deg"))


def test_a_fault_reaches_the_screen_in_the_toys_own_words(built):
    field = sounds(330, seed=2)
    field["x"][:, 2] += 5
    result = replay(built, answered(field))
    assert {"harm", "outliers"} <= set(result.alarms)
    assert result.suspect == "C"
    assert OutlierAlarm.headline in result.as_text()
    assert [each.contact for each in result.summary.alarms if each.name == "outliers"] == ["The toy desk"]
    assert all(words in shown(result) for words in ("ALERT", "outliers", Ring.remedy))


def test_stress_tries_the_toys_too(built):
    assert len(stress(built, inputs=1, sessions=100).to_frame())
