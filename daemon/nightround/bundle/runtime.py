"""Runs ONNX models. This is the only module that imports onnxruntime."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from nightround.bundle import records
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
    """Loading from bytes means that what was hashed is what runs: external weights fail to load."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = FATAL_ONLY
    options.intra_op_num_threads = 1  # no pool of spinning threads beside the clinical application
    options.inter_op_num_threads = 1
    options.add_session_config_entry("session.use_env_allocators", "1")
    return onnxruntime.InferenceSession(
        model, options, providers=["CPUExecutionProvider"], enable_fallback=False
    )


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

    def __call__(self, inputs: Inputs) -> dict[str, Floats]:
        return self.predict(inputs)[0]

    def predict(self, inputs: Inputs, embedding: str | None = None) -> tuple[dict[str, Floats], Floats]:
        """The predictions and, from the same run, the named tensor as (records, features)."""
        joined = records.map_blocks(lambda block: self._run_block(block, embedding), inputs)
        *predictions, embedded = np.split(joined, np.cumsum([output.width for output in self._outputs]), 1)
        return {out.name: part for out, part in zip(self._outputs, predictions, strict=True)}, embedded

    def _run_block(self, block: Inputs, embedding: str | None) -> Floats:
        if not self._spec.one_at_a_time:
            return self._run(block, embedding)
        singles = (records.take(block, slice(row, row + 1)) for row in range(records.count(block)))
        return np.vstack([self._run(single, embedding) for single in singles])

    def _run(self, block: Inputs, embedding: str | None) -> Floats:
        feed = {
            theirs: as_fed(block[ours], self._dtypes[theirs], self._spec.shapes.get(theirs))
            for theirs, ours in self._spec.inputs.items()
        }
        sources = [self._spec.outputs[output.name] for output in self._outputs]
        tensors = [source.tensor for source in sources] + ([embedding] if embedding else [])
        results = self._session.run(tensors, feed)
        count = records.count(block)
        columns = [
            canonical(as_array(raw, source.keys).reshape(count, -1), source, output)
            for raw, source, output in zip(results, sources, self._outputs, strict=False)
        ]
        return np.hstack(columns + ([results[-1].reshape(count, -1)] if embedding else []))


def as_fed(block: Array, dtype: str, shape: tuple[int, ...] | None) -> Array:
    """A block in a model's own type and shape. An integer input saturates, as its sensor would."""
    if np.dtype(dtype).kind in "iu" and not np.can_cast(block.dtype, dtype):
        limits = np.iinfo(dtype)
        block = np.clip(np.rint(np.nan_to_num(block.astype(float))), limits.min, limits.max)
    with np.errstate(all="ignore"):
        fed = np.ascontiguousarray(block, dtype)
    return fed if shape is None else fed.reshape(shape)


def as_array(raw: Any, keys: Sequence[str]) -> Array:
    """An output of onnxruntime as an array; `keys` orders the columns of a ZipMap."""
    if not keys:  # a list has a tensor for each label, from scikit-learn's MultiOutputClassifier
        return np.stack(raw, axis=1) if isinstance(raw, list) else np.asarray(raw)
    own_key = {str(key): key for key in raw[0]}
    return np.array([[row[own_key[key]] for key in keys] for row in raw])
