import numpy as np
import pytest
from scipy.optimize import minimize

from nightround.bundle.inputs import InputSpec
from nightround.bundle.specs import OutputSpec
from nightround_models.dataset import Dataset
from nightround_models.training import Candidate, count_operations
from nightround_models.training.blending import best_blend
from nightround_models.training.corruptions import CORRUPTIONS
from nightround_models.training.graph import Graph
from nightround_models.training.heads import Heads
from nightround_models.training.layout import Layout, layouts_of
from nightround_models.training.network import Network
from nightround_models.training.simulation import Simulator
from nightround_models.training.training_set import TrainingSet
from nightround_models.training.trees import Trees
from tests.support.linear_clinics import gait_lab, radiology


@pytest.mark.parametrize(
    "fit",
    [
        lambda training_set, rng: Network.fit(training_set, rng, hidden=(16, 8), steps=600),
        lambda training_set, rng: Trees.fit(training_set, rng, count=40, leaves=8, rate=0.3, sample=300),
    ],
    ids=["network", "trees"],
)
def test_an_exported_learner_answers_as_it_did_in_training(fit):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 3)).astype(np.float32)
    inputs, labels = [InputSpec(name="x", shape=(3,))], {"y": 100 + 10 * np.abs(x[:, :1])}
    outputs = [OutputSpec(name="y", kind="regression", width=1, tolerance=1)]
    heads, graph = Heads.fit(outputs, labels), Graph(inputs)
    learner = fit(TrainingSet(heads, x, heads.targets(labels)), rng)
    exported = Candidate("v", heads.export(graph, learner.export(graph, "x"))).load(inputs, outputs)({"x": x})
    assert exported["y"] == pytest.approx(heads.in_units(learner.scores(x))["y"], abs=0.05)
    assert np.abs(exported["y"] - labels["y"]).mean() < 1


def test_the_blend_is_the_best_on_the_simplex():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=(3, 500)) * [[1], [2], [0.1]]
    errors[2] += 3 * errors[0]
    oracle = minimize(
        lambda weights: np.mean((weights @ errors) ** 2),
        np.full(3, 1 / 3),
        bounds=[(0, 1)] * 3,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
    )
    assert best_blend(errors) == pytest.approx(oracle.x, abs=0.01)


def test_operations_are_the_multiply_adds_of_a_record():
    graph = Graph([InputSpec(name="x", shape=(3, 16, 16))])
    maps = graph.op("Conv", "x", np.zeros((8, 3, 5, 5)))
    scores = graph.op("MatMul", graph.op("Flatten", maps), np.zeros((8 * 12 * 12, 10)))
    by_hand = 8 * 12 * 12 * (3 * 5 * 5 + 10)
    assert count_operations(graph.serialize({"y": (scores, 10)})) == pytest.approx(by_hand, rel=0.05)


def test_the_shape_and_the_data_tell_tables_signals_and_images_apart():
    rng = np.random.default_rng(0)
    skeleton = rng.normal(0, 5, (17, 3))

    def extent(column):
        return Layout.of(column, InputSpec(name="x", shape=column.shape[1:])).extent

    assert extent(rng.normal(size=(50, 200))) == ()
    assert extent(rng.normal(size=(50, 200)).cumsum(axis=1)) == (0,)
    in_fours = rng.normal(size=(50, 20)).repeat(4, axis=1) + rng.normal(0, 0.3, (50, 80))
    assert extent(in_fours) == ()
    units = 10.0 ** rng.integers(3, size=80)
    assert extent((rng.normal(size=(50, 1)) + rng.normal(0, 0.3, (50, 80))) * units) == ()
    assert extent(rng.normal(5, 1, (50, 24, 80)) * units) == (0,)  # hours by measurements
    assert extent(rng.normal(size=(50, 12, 500)).cumsum(axis=2)) == (1,)
    assert extent(skeleton + rng.normal(size=(50, 60, 17, 3))) == (0,)
    assert extent(radiology().data(20, seed=0).inputs["image"]) == (0, 1)


@pytest.mark.parametrize("kind", [kind for kind in CORRUPTIONS if kind != "stale"])
def test_a_fault_changes_a_copy_and_keeps_its_shape(kind):
    data, pristine = (gait_lab().data(10, seed=0) for _ in range(2))
    simulator = Simulator(data, layouts_of(data.inputs, gait_lab().inputs), [kind])
    [faulty] = simulator.streams(5, 4, np.random.default_rng(0))
    pairs = list(zip(faulty.inputs["pose"], data.inputs["pose"][faulty.rows], strict=True))
    assert all((after.shape, after.dtype) == (before.shape, before.dtype) for after, before in pairs)
    assert not all(np.array_equal(*pair, equal_nan=True) for pair in pairs)
    for kept, original in zip(data.inputs["pose"], pristine.inputs["pose"], strict=True):
        np.testing.assert_array_equal(kept, original)


def test_whole_numbers_stay_in_their_range_and_every_session_is_as_likely():
    session = np.array([0] * 99 + [1])
    data = Dataset({"code": np.arange(200).reshape(100, 2) % 7}, session, session)
    simulator = Simulator(data, {"code": Layout((2,), ())}, CORRUPTIONS)
    [faulty] = simulator.streams(200, 10, np.random.default_rng(0))
    assert set(faulty.inputs["code"].ravel()) == set(range(7))
    assert session[faulty.rows].mean() == pytest.approx(0.5, abs=0.05)
