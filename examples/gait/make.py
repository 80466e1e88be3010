"""Writes a model of walking speed from a made-up ankle sensor, and its data, into the current folder."""

import numpy as np
import onnx
from sklearn.linear_model import Ridge

RATE, SHORTEST, LONGEST = 25, 60, 100  # samples a second; samples in a walk
WALKS_A_VISIT = 2
rng = np.random.default_rng(0)


def walk(speed):
    """(3, samples): forward and upward acceleration in g, and the shank's rotation in radians a second."""
    time = np.arange(rng.integers(SHORTEST, LONGEST + 1)) / RATE
    phase = 2 * np.pi * (rng.normal(0.55 + 0.3 * speed, 0.04) * time + rng.random())
    swings = np.array([0.5 * np.sin(phase), 0.3 * np.sin(2 * phase), 2.5 * np.cos(phase)])
    return swings * speed * rng.normal(1, 0.08, (3, 1)) + rng.normal(0, 0.05, swings.shape)


def visits(count, first_subject):
    speed = np.repeat(rng.uniform(0.5, 1.6, count), WALKS_A_VISIT)
    walks = [walk(each) for each in speed]
    subject = np.repeat(np.arange(count), WALKS_A_VISIT) + first_subject
    return {
        "x": np.array([np.pad(each, [(0, 0), (0, LONGEST - each.shape[1])]) for each in walks], np.float32),
        "lengths": np.array([each.shape[1] for each in walks]),
        "y": speed + rng.normal(0, 0.03, len(speed)),
        "session": subject,
        "subject": subject,
    }


train = visits(200, 1000)
ridge = Ridge(0.1).fit(np.abs(train["x"]).sum(axis=2) / train["lengths"][:, np.newaxis], train["y"])
# As PyTorch exports such a model: a batch of one, and any number of samples.
model = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["" : 17]>
    gait (float[1, 3, samples] signal) => (float[1, 1] speed) {
        size = Abs(signal)
        vigour = ReduceMean<axes = [2], keepdims = 0>(size)
        speed = Gemm(vigour, weights, bias)
    }
""")
for name, value in {"weights": ridge.coef_[:, np.newaxis], "bias": [ridge.intercept_]}.items():
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(value, np.float32), name))
onnx.save(model, "gait.onnx")
np.savez("train.npz", **train)
np.savez("reference.npz", **visits(200, 2000))
np.savez("other-clinic.npz", **visits(150, 3000))

faulty = visits(220, 4000)
faulty["x"][110 * WALKS_A_VISIT :, 2] *= 2  # halfway through, an update doubles the gyroscope's scale
np.savez("visits.npz", **faulty)
