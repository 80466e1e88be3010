"""Segmentation models in the layouts that exporters give them, from `init` to the device."""

import numpy as np
import pytest
from sklearn.metrics import f1_score

from nightround.errors import NightroundError
from nightround.scoring.admission import ReceivedSession
from nightround.scoring.example import made_up_record
from nightround.scoring.scorer import Scorer
from nightround_models import build, init, intake, replay
from nightround_models.recipe import read_recipe

# The image is each pixel's structure (0, 1 or 2) plus noise, and the model takes the nearest.
NEAREST = "gap = Sub(x, levels) square = Mul(gap, gap) logits = Mul(square, sharpness)"
ABOVE = "gap = Sub(x, half) logits = Div(gap, softness)"
MODELS = {
    "one structure": (f"{ABOVE} out = Sigmoid(logits)", 1),
    "one, as logits": (f"{ABOVE} out = Identity(logits)", 1),
    "one, with no channel axis": (f"{ABOVE} p = Sigmoid(logits) out = Squeeze(p, channel)", 1),
    "softmax": (f"{NEAREST} out = Softmax<axis = 1>(logits)", 2),
    "softmax, as logits": (f"{NEAREST} out = Identity(logits)", 2),
    "channels last": (f"{NEAREST} p = Softmax<axis = 1>(logits) out = Transpose<perm = LAST>(p)", 2),
    "numbers": (f"{NEAREST} best = ArgMax<axis = 1, keepdims = 0>(logits) out = Cast<to = 1>(best)", 2),
}


def scans(shape, structures, seed=0, noise=0.3):
    rng = np.random.default_rng(seed)
    y = rng.integers(structures + 1, size=(60, *shape), dtype=np.uint8)
    y[:5] = 0
    x = y + noise * rng.normal(size=y.shape) * y.any(axis=tuple(range(1, y.ndim)), keepdims=True)
    return x[:, np.newaxis].astype(np.float32), y


def make(office, body, shape, name="model"):
    body = body.replace("LAST", str([0, *range(2, len(shape) + 2), 1]))
    levels = np.arange(3.0).reshape(3, *[1] * len(shape))
    constants = {"levels": levels, "sharpness": -6.0, "half": 0.5, "softness": 0.2, "channel": [1]}
    office.graph(f"(float[N, 1, {str(shape)[1:-1]}] x) => (float[] out)", body, name, **constants)


def dice(x, y, structures):
    masks, labels = x.round().clip(0, structures), range(1, structures + 1)
    pairs = zip(y.reshape(len(y), -1), masks.reshape(len(y), -1), strict=True)
    return np.mean([f1_score(*pair, labels=labels, average="macro", zero_division=1) for pair in pairs])


@pytest.mark.parametrize("shape", [(24, 32), (24, 24, 24)], ids=["image", "volume"])
@pytest.mark.parametrize("model", MODELS)
def test_init_drafts_a_recipe_whose_error_is_one_less_dice(office, model, shape):
    body, structures = MODELS[model]
    make(office, body, shape)
    x, y = (each[:12] for each in scans(shape, structures))
    onnx, recipe = office.folder / "model.onnx", office.folder / "recipe.toml"
    assert init(onnx, office.data(x=x, y=y), verifiers=[onnx], out=recipe).problem is None
    materials = intake.prepare(read_recipe(recipe))
    (output,), reference = materials.outputs, materials.reference
    assert (output.kind, output.mask_shape, output.task.parts) == ("segmentation", shape, structures)
    loss = output.task.loss(reference.answers["output"], reference.labels["output"])
    assert 1 - loss.mean() == pytest.approx(dice(x, y, structures))


@pytest.mark.parametrize(
    "saved",
    [
        lambda y: np.eye(3)[y],
        lambda y: np.stack([y == 1, y == 2], 1),
        lambda y: y[:, np.newaxis].astype(float),
    ],
    ids=["one-hot", "a mask each", "floats"],
)
def test_true_masks_read_the_same_however_they_were_saved(office, saved):
    make(office, MODELS["softmax"][0], (24, 32))
    x, y = scans((24, 32), 2)
    office.data(x=x, y=saved(y))
    materials = office.prepare(task="segmentation", classes=["air", "liver", "tumour"], tolerance=[0.02, 0.1])
    (output,) = materials.outputs
    assert (output.classes, output.tolerances["error"]) == (("liver", "tumour"), (0.02, 0.1))
    np.testing.assert_array_equal(
        materials.reference.labels["output"], np.hstack([y == 1, y == 2]).reshape(60, -1)
    )


def test_masks_of_another_size_are_refused(office):
    make(office, MODELS["one structure"][0], (24, 32))
    x, y = scans((24, 32), 1)
    office.data(x=x, y=y[:, ::2, ::2])
    with pytest.raises(NightroundError, match=r"shape \[12, 16\] .* a mask of the shape \[24, 32\]"):
        office.prepare(task="segmentation")


def test_a_bundle_of_masks_is_verified_on_the_device_and_holds_no_mask(office):
    make(office, MODELS["softmax, as logits"][0], (24, 32))
    make(office, MODELS["channels last"][0], (24, 32), "verifier")
    (x, y), folder = scans((24, 32), 2), office.folder
    keys = {"name": "scan", "task": "segmentation", "tolerance": 0.05, "logits": True}
    keys |= {"certified": folder / "model.onnx", "verifiers": [folder / "verifier.onnx"]}
    built = build(**keys, reference={"x": x, "y": y}, out=folder / "bundle")
    result = replay(built, {"x": scans((24, 32), 2, seed=1)[0]})
    assert result.reference_error == pytest.approx(1 - dice(x, y, 2))
    assert not result.alarms

    logits = -6 * (x[9] - np.arange(3).reshape(3, 1, 1)) ** 2
    sent = [(x[9], logits), (x[9], logits.argmax(axis=0)), (x[10], logits)]
    scorer = Scorer(built.bundle)
    assert scorer.self_test()
    scored = scorer.score_sessions(
        [ReceivedSession(None, [record]) for record in [*sent, made_up_record(built.bundle)]]
    )
    assert scored.scores.mismatch.tolist() == [0, 0, 1, 0]
    assert len(scorer.score_sessions([ReceivedSession(None, sent[:1])]).to_bytes()) < logits.nbytes
