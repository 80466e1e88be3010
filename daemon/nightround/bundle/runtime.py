"""Runs ONNX models. This is the only module that imports onnxruntime."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nightround.bundle import categories, records
from nightround.bundle.outputs import canonical
from nightround.bundle.records import Inputs
from nightround.bundle.specs import ModelSpec, OutputSpec
from nightround.stats.arrays import Array, Floats

# Left on, the import alone writes files and tries the network, and error texts (which can quote a
# patient's values) go to a database on disk. Only this variable, set beforehand, stops all of it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

FATAL_ONLY = 4  # lesser messages can quote input values
onnxruntime.set_default_logger_severity(FATAL_ONLY)

# Models run one after another. With one arena for all, memory is the largest one's need, not their sum.
onnxruntime.create_and_register_allocator(
    onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    ),
    onnxruntime.OrtArenaCfg({}),
)

NUMPY_NAMES = {"float": "float32", "double": "float64"}


def open_session(model: bytes) -> Any:
    """Loading from bytes means that what was hashed is what runs. `build` packs the weights in."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = FATAL_ONLY
    options.intra_op_num_threads = 1  # no pool of spinning threads beside the clinical application
    options.inter_op_num_threads = 1
    options.add_session_config_entry("session.use_env_allocators", "1")
    session = onnxruntime.InferenceSession(
        model, options, providers=["CPUExecutionProvider"], enable_fallback=False
    )
    session._model_bytes = None  # kept only to load again with another provider, and as large as the weights
    return session


def numpy_dtype(onnx_type: str) -> str:
    """From "tensor(float)" to "float32"."""
    element = onnx_type.removeprefix("tensor(").removesuffix(")")
    return NUMPY_NAMES.get(element, element)


class Model:
    """An ONNX model as a function from inputs to predictions by output name.

    onnxruntime's errors pass through, and can quote input values: on the device, never show their text.
    """

    def __init__(self, model: bytes, spec: ModelSpec, outputs: Sequence[OutputSpec]) -> None:
        self._session = open_session(model)
        self._spec = spec
        self._outputs = outputs
        self._dtypes = {node.name: numpy_dtype(node.type) for node in self._session.get_inputs()}
        self.tensors = {node.name for node in self._session.get_outputs()}

    def __call__(self, inputs: Inputs) -> dict[str, Floats]:
        return self.predict(inputs)[0]

    def predict(self, inputs: Inputs, embedding: str | None = None) -> tuple[dict[str, Floats], Floats]:
        """The predictions and, from the same run, the named tensor as (records, features)."""
        *predictions, embedded = records.map_blocks_to_many(lambda block: self._run(block, embedding), inputs)
        return {out.name: part for out, part in zip(self._outputs, predictions, strict=True)}, embedded

    def _run(self, block: Inputs, embedding: str | None) -> list[Floats]:
        count = records.count(block)
        if self._spec.one_at_a_time and count > 1:
            singles = [self._run(records.take(block, slice(at, at + 1)), embedding) for at in range(count)]
            return [np.concatenate(parts) for parts in zip(*singles, strict=True)]
        sources = [self._spec.outputs[output.name] for output in self._outputs]
        tensors = [source.tensor for source in sources] + ([embedding] if embedding else [])
        results = self._session.run(tensors, feed(block, self._spec, self._dtypes))
        predictions = [
            canonical(as_array(raw, source.keys).reshape(count, -1), source, output)
            for raw, source, output in zip(results, sources, self._outputs, strict=False)
        ]
        return [
            *predictions,
            results[-1].reshape(count, -1).astype(float) if embedding else np.empty((count, 0)),
        ]


def feed(block: Inputs, spec: ModelSpec, dtypes: Mapping[str, str]) -> dict[str, Array]:
    """A block under a model's own names, in its own types and shapes."""
    fed = {}
    for theirs, ours in spec.inputs.items():
        if known := spec.categories.get(theirs):
            array = categories.decode_records(block[ours], known)
        else:
            array = as_fed(block[ours], dtypes[theirs])
        fed[theirs] = array.reshape(spec.shapes.get(theirs, array.shape))
    return fed


def as_fed(block: Array, dtype: str, shape: tuple[int, ...] | None = None) -> Array:
    """An integer input saturates, as its sensor would."""
    if np.dtype(dtype).kind in "iu" and not np.can_cast(block.dtype, dtype):
        limits = np.iinfo(dtype)
        block = np.clip(np.rint(np.nan_to_num(block.astype(float))), limits.min, limits.max)
    with np.errstate(all="ignore"):
        return np.ascontiguousarray(block, dtype).reshape(shape or block.shape)


def as_array(raw: Any, keys: Sequence[str]) -> Array:
    """An output of onnxruntime as an array; `keys` orders the columns of a ZipMap."""
    if not keys:  # a list has a tensor for each label, from scikit-learn's MultiOutputClassifier
        return np.stack(raw, axis=1) if isinstance(raw, list) else np.asarray(raw)
    own_key = {str(key): key for key in raw[0]}
    return np.array([[row[own_key[key]] for key in keys] for row in raw])
