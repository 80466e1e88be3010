"""Made-up data of every shape, each with a linear certified model that believes whatever it is fed."""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto

from nightround.bundle.inputs import InputSpec
from nightround.bundle.specs import OutputSpec
from nightround_models.building.familiarity import Familiarity
from nightround_models.dataset import Dataset
from nightround_models.training import Budget, Candidate, count_operations, fit_estimators, train_verifiers
from nightround_models.training.graph import Graph


@dataclass
class Clinic:
    inputs: tuple
    outputs: tuple
    certified: Candidate
    draw: object
    """From a count and a generator to inputs and labels."""

    def data(self, count, seed):
        inputs, labels = self.draw(count, np.random.default_rng(seed))
        return Dataset(inputs, np.arange(count), np.arange(count), labels)

    def load(self, candidate):
        return candidate.load(self.inputs, self.outputs)

    def train(self, train, reference, budget=None, **options):
        return train_verifiers(
            train,
            reference,
            self.inputs,
            self.outputs,
            self.load(self.certified),
            budget=budget or Budget(),
            operations=count_operations(self.certified.model),
            **options,
        )

    def monitor(self, reference, verifiers, opinion=None):
        models = {each.name: self.load(each) for each in verifiers}
        novelty = Familiarity.fit(self.inputs, reference, None).score
        estimators = fit_estimators(
            reference,
            self.inputs,
            self.outputs,
            self.load(self.certified),
            models,
            novelty,
            operations=sum(count_operations(each.model) for each in (self.certified, *verifiers)),
            opinion=opinion,
        )
        return Monitor(self, list(models.values()), novelty, estimators)

    def trained_monitor(self, subjects):
        reference = self.data(subjects, seed=1)
        training = self.train(self.data(subjects, seed=0), reference)
        return self.monitor(reference, training.verifiers, training.opinion)


@dataclass
class Monitor:
    clinic: Clinic
    verifiers: list
    novelty: object
    estimators: list

    def errors(self, inputs, labels):
        """By output, the true and the estimated error."""
        told = self.clinic.load(self.clinic.certified)(inputs)
        heard = [verifier(inputs) for verifier in self.verifiers]
        return {
            output.name: (
                output.task.loss(told[output.name], labels[output.name]).mean(),
                estimator.model.expected_loss(
                    output.task,
                    told[output.name],
                    np.array([answer[output.name] for answer in heard]),
                    self.novelty(inputs),
                ).mean(),
            )
            for output, estimator in zip(self.clinic.outputs, self.estimators, strict=True)
        }


def _sigmoid(values):
    return 1 / (1 + np.exp(-values))


WARD_INPUTS = (InputSpec(name="labs", shape=(6,)), InputSpec(name="age", dtype="int64", shape=()))
WARD_OUTPUTS = (
    OutputSpec(name="stage", kind="classification", width=3, tolerance=0.05),
    OutputSpec(name="signs", kind="multilabel", width=2, tolerance=0.05),
    OutputSpec(name="dose", kind="regression", width=1, tolerance=0.1),
)


def ward_model(name="certified", strength=1.0, columns=(0, 1, 2)):
    """Reads severity from the first three of six labs that all measure it."""
    graph = Graph(WARD_INPUTS)
    labs = graph.op("Gather", graph.op("Where", graph.op("IsNaN", "labs"), 10.0, "labs"), columns, axis=1)
    severity = graph.op("Mul", graph.op("Sub", graph.op("ReduceMean", labs, axes=[1]), 10.0), strength)
    results = {
        "stage": (graph.op("Softmax", graph.op("Gemm", severity, [[-3.0, 0, 3]], [0.0, 1, 0])), 3),
        "signs": (graph.op("Sigmoid", graph.op("MatMul", severity, [[3.0, -2]])), 2),
        "dose": (graph.op("Add", severity, 5.0), 1),
    }
    return Candidate(name, graph.serialize(results))


def ward():
    """A table with gaps beside an integer, and an output of each kind."""

    def draw(count, rng):
        severity = rng.normal(size=(count, 1))
        labs = (10 + severity + rng.normal(0, 0.3, (count, 6))).astype(np.float32)
        labs[rng.random(labs.shape) < 0.02] = np.nan
        return {"labs": labs, "age": rng.integers(20, 90, count)}, {
            "stage": (severity * [-3, 0, 3] + [0, 1, 0] + rng.gumbel(size=(count, 3))).argmax(axis=1),
            "signs": (rng.random((count, 2)) < _sigmoid(severity * [3, -2])).astype(int),
            "dose": 5 + severity + rng.normal(0, 0.3, (count, 1)),
        }

    return Clinic(WARD_INPUTS, WARD_OUTPUTS, ward_model(), draw)


def radiology(side=72):
    """Colour images in which disease is a patch brighter than its surroundings."""
    inputs = (InputSpec(name="image", dtype="uint8", shape=(side, side, 3)),)
    outputs = (OutputSpec(name="ill", kind="classification", width=2, tolerance=0.05),)
    patch = np.zeros((side, side, 3))
    patch[side // 3 : -side // 3, side // 3 : -side // 3] = 1

    def draw(count, rng):
        lesion = rng.normal(size=count)
        images = 110 + 15 * lesion[:, None, None, None] * patch + rng.normal(0, 8, (count, side, side, 1))
        return {"image": images.astype(np.uint8)}, {
            "ill": (rng.random(count) < _sigmoid(5 * lesion)).astype(int)
        }

    graph = Graph(inputs)
    pixels = graph.op("Sub", graph.op("Flatten", graph.op("Cast", "image", to=TensorProto.FLOAT)), 109.5)
    logits = graph.op("MatMul", pixels, np.outer(patch / patch.sum() / 3, [0, 1]))
    return Clinic(
        inputs,
        outputs,
        Candidate("certified", graph.serialize({"ill": (graph.op("Softmax", logits), 2)})),
        draw,
    )


def gait_lab():
    """Pose sequences of varying length with hidden keypoints, which all swing with the speed."""
    inputs = (InputSpec(name="pose", shape=(None, 17, 3), channel_axis=1),)
    outputs = (OutputSpec(name="speed", kind="regression", width=1, tolerance=0.05),)

    def draw(count, rng):
        speed, poses = rng.uniform(0.5, 1.5, (count, 1)), np.empty(count, object)
        for row in range(count):
            phase = np.arange(rng.integers(3, 6) * 8)[:, None, None] * np.pi / 4 + rng.uniform(0, 6, (17, 3))
            poses[row] = (speed[row] * np.sin(phase) + rng.normal(0, 0.05, phase.shape)).astype(np.float32)
            poses[row][rng.integers(24), rng.integers(2, 17)] = np.nan
        return {"pose": poses}, {"speed": speed + rng.normal(0, 0.05, speed.shape)}

    graph = Graph(inputs)
    ankles = graph.op("Abs", graph.op("Gather", "pose", [0, 1], axis=2))
    swing = graph.op("Flatten", graph.op("ReduceMean", ankles, axes=[1, 2, 3]))
    speed = graph.op("Mul", swing, np.pi / 2)
    return Clinic(inputs, outputs, Candidate("certified", graph.serialize({"speed": (speed, 1)})), draw)
