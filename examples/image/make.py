"""Writes two models of made-up scans, and their data, into the current folder."""

import warnings

import numpy as np
import onnx
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

SIZE = 24
FINDINGS = np.array(["clear", "cyst", "nodule"])
rng = np.random.default_rng(0)
warnings.simplefilter("ignore", ConvergenceWarning)


def scans(count):
    """Grey images, in which a cyst is a dark spot and a nodule a bright one."""
    finding = rng.choice(3, count, p=[0.5, 0.25, 0.25])
    row, column = rng.normal(SIZE / 2, 1, (2, count, 1, 1))
    spot = np.exp(-((np.arange(SIZE)[:, np.newaxis] - row) ** 2 + (np.arange(SIZE) - column) ** 2) / 30)
    contrast = np.array([0, -1, 1])[finding] * rng.uniform(10, 60, count)
    images = 110 + contrast[:, np.newaxis, np.newaxis] * spot + rng.normal(0, 12, spot.shape)
    return images.clip(0, 255).astype(np.uint8), FINDINGS[finding]


def train_and_export(images, findings, file):
    network = MLPClassifier((16,), alpha=1, learning_rate_init=0.01, max_iter=40, random_state=0)
    network.fit((images.reshape(len(images), -1) - 110.0) / 50, findings)
    # As PyTorch exports a classifier: a batch of one, a channel axis, logits, and no class names.
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        scan (float[1, 1, {SIZE}, {SIZE}] image) => (float[1, 3] logits) {{
            pixels = Flatten(image)
            centred = Sub(pixels, mean)
            scaled = Div(centred, scale)
            summed = Gemm(scaled, weights1, bias1)
            hidden = Relu(summed)
            logits = Gemm(hidden, weights2, bias2)
        }}
    """)
    names = ["mean", "scale", "weights1", "weights2", "bias1", "bias2"]
    for name, value in zip(names, [110, 50, *network.coefs_, *network.intercepts_], strict=True):
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(value, np.float32), name))
    onnx.save(model, file)


images, findings = scans(1200)
train_and_export(images, findings, "scan.onnx")
# A verifier must fail differently. This one has seen every exposure.
train_and_export(images + rng.uniform(-50, 50, (len(images), 1, 1)), findings, "any-exposure.onnx")
for name, count in {"reference.npz": 600, "other-scanner.npz": 300}.items():
    images, findings = scans(count)
    np.savez(name, x=images, y=findings)

x = scans(220)[0].astype(np.float32)
x[110:] += 35  # halfway through, the scanner starts to overexpose
np.savez("visits.npz", x=x[:, np.newaxis], session=np.arange(len(x)))
