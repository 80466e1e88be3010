"""Made-up data of every shape, each with a linear certified model that believes whatever it is fed."""

from dataclasses import dataclass

import numpy as np
from onnx import numpy_helper, parser

from nightround.bundle.inputs import InputSpec
from nightround.bundle.specs import OutputSpec
from nightround_models.building.familiarity import Familiarity
from nightround_models.dataset import Dataset
from nightround_models.training import (
    Candidate,
    TrainerSettings,
    count_operations,
    fit_estimators,
    train_verifiers,
)


@dataclass
class Clinic:
    inputs: tuple
    outputs: tuple
    certified: Candidate
    draw: object
    """From a count and a generator to inputs and labels."""

    def data(self, count, seed):
        inputs, labels = self.draw(count, np.random.default_rng(seed))
        return Dataset(
            inputs, np.arange(count), np.arange(count), labels, answers=self.load(self.certified)(inputs)
        )

    def load(self, candidate):
        return candidate.load(self.inputs, self.outputs)

    def train(self, train, reference, extra=(), **settings):
        return train_verifiers(
            train,
            reference,
            self.inputs,
            self.outputs,
            self.load(self.certified),
            settings=TrainerSettings(**settings),
            operations=count_operations(self.certified.model),
            extra=extra,
        )

    def monitor(self, reference, verifiers, opinions=None, certified=None):
        models = {each.name: self.load(each) for each in verifiers}
        assess = Familiarity.fit(self.inputs, reference, None).assess
        estimators = fit_estimators(
            reference,
            self.inputs,
            self.outputs,
            certified or self.load(self.certified),
            models,
            assess,
            operations=sum(count_operations(each.model) for each in (self.certified, *verifiers)),
            opinions=opinions or {},
            settings=TrainerSettings(),
        )
        return Monitor(self, list(models.values()), assess, estimators)

    def trained_monitor(self, subjects, **settings):
        reference = self.data(subjects, seed=1)
        training = self.train(self.data(subjects, seed=0), reference, **settings)
        return self.monitor(reference, training.verifiers, training.opinions)


@dataclass
class Monitor:
    clinic: Clinic
    verifiers: list
    assess: object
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
                    *self.assess(inputs)[::-1],
                ).mean(),
            )
            for output, estimator in zip(self.clinic.outputs, self.estimators, strict=True)
        }


def onnx_model(name, text, **constants):
    """From a graph in ONNX's text form. Whole numbers become int64, and the rest float32."""
    model = parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> model {text}')
    for key, value in constants.items():
        array = np.asarray(value)
        model.graph.initializer.append(
            numpy_helper.from_array(array.astype("f" if array.dtype.kind == "f" else "int64"), key)
        )
    return Candidate(name, model.SerializeToString())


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
    text = """(float[N, 6] labs, int64[N] age) => (float[N, 3] stage, float[N, 2] signs, float[N, 1] dose) {
        missing = IsNaN(labs)
        filled = Where(missing, usual, labs)
        centred = Sub(filled, usual)
        severity = MatMul(centred, weights)
        stage_scores = Gemm(severity, stage_slopes, stage_bias)
        stage = Softmax(stage_scores)
        sign_scores = MatMul(severity, sign_slopes)
        signs = Sigmoid(sign_scores)
        dose = Add(severity, five)
    }"""
    weights = np.isin(np.arange(6), columns)[:, None] * strength / len(columns)
    slopes = {"stage_slopes": [[-3.0, 0, 3]], "stage_bias": [0.0, 1, 0], "sign_slopes": [[3.0, -2]]}
    return onnx_model(name, text, usual=10.0, five=5.0, weights=weights, **slopes)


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
    inputs = (InputSpec(name="image", dtype="uint8", shape=(side, side, 3), channel_axis=2),)
    outputs = (OutputSpec(name="ill", kind="classification", width=2, tolerance=0.05),)
    patch = np.zeros((side, side, 3))
    patch[side // 3 : -side // 3, side // 3 : -side // 3] = 1

    def draw(count, rng):
        lesion = rng.normal(size=count)
        images = 110 + 15 * lesion[:, None, None, None] * patch + rng.normal(0, 8, (count, side, side, 1))
        return {"image": images.astype(np.uint8)}, {
            "ill": (rng.random(count) < _sigmoid(5 * lesion)).astype(int)
        }

    text = f"""(uint8[N, {side}, {side}, 3] image) => (float[N, 2] ill) {{
        values = Cast<to = 1>(image)
        pixels = Flatten(values)
        centred = Sub(pixels, usual)
        scores = MatMul(centred, weights)
        ill = Softmax(scores)
    }}"""
    weights = np.outer(patch / patch.sum() / 3, [0, 1])
    return Clinic(inputs, outputs, onnx_model("certified", text, usual=109.5, weights=weights), draw)


def ultrasound(side=24):
    """A bright disc, which the certified model outlines by a fixed threshold."""
    inputs = (InputSpec(name="image", shape=(side, side), modality="image", channel_axis=None),)
    outputs = (
        OutputSpec(name="disc", kind="segmentation", width=side**2, mask_shape=(side, side), tolerance=0.03),
    )

    def draw(count, rng):
        row, column, radius = (
            rng.uniform([0.35, 0.35, 0.15], [0.65, 0.65, 0.3], (count, 3)).T[..., None, None] * side
        )
        masks = np.hypot(np.arange(side)[:, None] - row, np.arange(side) - column) < radius
        images = (masks + rng.normal(0, 0.2, masks.shape)).astype(np.float32)
        return {"image": images}, {"disc": masks.reshape(count, -1)}

    text = f"""(float[N, {side}, {side}] image) => (float[N, {side}, {side}] disc) {{
        centred = Sub(image, half)
        scores = Mul(centred, steepness)
        disc = Sigmoid(scores)
    }}"""
    return Clinic(inputs, outputs, onnx_model("certified", text, half=0.5, steepness=20.0), draw)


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

    text = """(float[N, frames, 17, 3] pose) => (float[N] speed) {
        ankles = Gather<axis = 2>(pose, first_two)
        size = Abs(ankles)
        swing = ReduceMean<axes = [1, 2, 3], keepdims = 0>(size)
        speed = Mul(swing, scale)
    }"""
    return Clinic(inputs, outputs, onnx_model("certified", text, first_two=[0, 1], scale=np.pi / 2), draw)
