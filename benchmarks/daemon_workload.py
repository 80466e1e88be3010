"""What the daemon's benchmarks share. A workload is a bundle, then the inputs, outputs and groups to send."""

import argparse
import itertools
import tempfile
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from nightround.bundle.load import Bundle
from nightround.bundle.runtime import open_session
from nightround_models.building.assemble import build_bundle
from nightround_models.recipe import read_recipe
from tests.support import bundles

IMAGE = (3, 224, 224)
# ResNet-18's convolutions, as channels, kernel and stride: 1.8 billion multiplications an image.
RESNET_18 = [(64, 7, 2), (64, 3, 2), *[(64, 3, 1)] * 3]
RESNET_18 += [layer for width in (128, 256, 512) for layer in [(width, 3, 2), *[(width, 3, 1)] * 3]]


def run_trials(trials, description):
    by_name = {trial.__name__: trial for trial in trials}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trials", nargs="*", help=f"any of {', '.join(by_name)}; all by default")
    parser.add_argument("--bundle", type=Path, help="a bundle with one input and one output")
    parser.add_argument("--stream", type=Path, help="an .npz file with its inputs, as `x`")
    options = parser.parse_args()
    if set(options.trials) - by_name.keys() or bool(options.bundle) != bool(options.stream):
        parser.error("name trials from the list, and give --bundle and --stream together")
    with tempfile.TemporaryDirectory() as folder:
        if options.bundle:
            workload = _with_outputs(Bundle.load(options.bundle.absolute()), np.load(options.stream)["x"])
        else:
            ward = bundles.build(folder, 'groups = ["F", "M"]')
            workload = _with_outputs(ward, bundles.patients(20_000, seed=7)[0])
        for name in options.trials or by_name:
            by_name[name](*workload, Path(folder) / name)


def image_workload(folder):
    """Random images and random weights, which cost as much as real ones."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    for name, layers in (("certified", [(8, 7, 4)]), ("verifier", RESNET_18)):
        (folder / f"{name}.onnx").write_bytes(_convolutions(layers, rng).SerializeToString())
    x = rng.random((60, *IMAGE), np.float32) * rng.random((60, 3, 1, 1), np.float32)
    np.savez(folder / "reference.npz", x=x, y=np.arange(len(x)) % 2)
    (folder / "recipe.toml").write_text(
        'name = "images"\ntask = "classification"\ncertified = "certified.onnx"\n'
        'reference = "reference.npz"\nverifiers = ["verifier.onnx"]\ntolerance = 0.1\n'
    )
    return _with_outputs(build_bundle(read_recipe(folder / "recipe.toml"), folder / "bundle").bundle, x)


def _with_outputs(bundle, x):
    spec = bundle.manifest.certified
    (source,), (name,) = spec.outputs.values(), spec.inputs
    (outputs,) = open_session(bundle.read(spec.file)).run([source.tensor], {name: x})
    return bundle, (x, np.array(outputs), np.resize(bundle.manifest.groups or [""], len(x)))


def _convolutions(layers, rng):
    nodes, weights, last = [], {}, "x"
    for number, ((before, *_), (after, kernel, stride)) in enumerate(itertools.pairwise([IMAGE, *layers])):
        weights[f"w{number}"] = rng.normal(0, (2 / before) ** 0.5 / kernel, (after, before, kernel, kernel))
        shape = {"strides": [stride] * 2, "pads": [kernel // 2] * 4}
        nodes.append(helper.make_node("Conv", [last, f"w{number}"], [f"c{number}"], **shape))
        nodes.append(helper.make_node("Relu", [f"c{number}"], [last := f"r{number}"]))
    weights["head"] = rng.normal(0, after**-0.5, (after, 2))
    nodes += [
        helper.make_node("ReduceMean", [last], ["pooled"], axes=[2, 3], keepdims=0),
        helper.make_node("MatMul", ["pooled", "head"], ["logits"]),
        helper.make_node("Softmax", ["logits"], ["probabilities"]),
    ]
    graph = helper.make_graph(
        nodes,
        "convolutions",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["N", *IMAGE])],
        [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["N", 2])],
        [numpy_helper.from_array(value.astype(np.float32), name) for name, value in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
