"""Write an ONNX graph one operator at a time."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from nightround.bundle import records
from nightround.bundle.inputs import InputSpec
from nightround.bundle.records import Inputs
from nightround.bundle.runtime import open_session
from nightround.stats.arrays import Array, Floats

OPSETS = {"": 17, "ai.onnx.ml": 3}
IR_VERSION = 8
PREFIX = "nightround/"  # keeps our tensors apart from the names that the certified model chose


class Graph:
    """Tensors are passed by name. Any other operand becomes a constant: int64 if whole, else float32."""

    def __init__(self, inputs: Sequence[InputSpec], prefix: str = PREFIX) -> None:
        self._inputs = inputs
        self._prefix = prefix
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def copy(self) -> "Graph":
        twin = Graph(self._inputs, self._prefix)
        twin._nodes, twin._constants = [*self._nodes], [*self._constants]
        return twin

    def after(self, first: "Graph", feeds: Mapping[str, str]) -> "Graph":
        """A graph from the inputs of `first`, whose tensors `feeds` replace some of this one's inputs."""
        joined = Graph(first._inputs, self._prefix)
        joined._nodes, joined._constants = [*first._nodes], [*first._constants, *self._constants]
        for node in map(copy.copy, self._nodes):
            node.input[:] = [feeds.get(name, name) for name in node.input]
            joined._nodes.append(node)
        return joined

    def op(self, operator: str, *operands: Any, domain: str = "", **attributes: Any) -> str:
        names = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        result = f"{self._prefix}{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [result], domain=domain, **attributes))
        return result

    def weights(self, matrix: Floats) -> str:
        """A large constant of moderate values, stored in half precision."""
        return self.op("Cast", self._constant(matrix, np.float16), to=onnx.TensorProto.FLOAT)

    def serialize(self, outputs: Mapping[str, tuple[str, int | None]]) -> bytes:
        """The model whose outputs, by name, are these tensors of shape (records, width)."""
        renames = [helper.make_node("Identity", [tensor], [name]) for name, (tensor, _) in outputs.items()]
        declared = [
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["records", width] if width else None)
            for name, (_, width) in outputs.items()
        ]
        inputs = [
            helper.make_tensor_value_info(
                spec.name, helper.np_dtype_to_tensor_dtype(np.dtype(spec.dtype)), ["records", *spec.shape]
            )
            for spec in self._inputs
        ]
        graph = helper.make_graph([*self._nodes, *renames], "verifier", inputs, declared, self._constants)
        opsets = [helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
        model = helper.make_model(
            graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="nightround"
        )
        return bytes(model.SerializeToString(deterministic=True))

    def function(self, tensor: str) -> Callable[[Inputs], Floats]:
        """Compute a tensor with the runtime that the device uses, so training sees what it will see."""
        session = open_session(self.serialize({f"{PREFIX}result": (tensor, None)}))

        def run(block: Inputs) -> Floats:
            feed = {spec.name: np.ascontiguousarray(block[spec.name], spec.dtype) for spec in self._inputs}
            return np.asarray(session.run(None, feed)[0])

        return lambda inputs: records.map_blocks(run, inputs).astype(np.float32)

    def _constant(self, value: Any, float_type: type = np.float32) -> str:
        array: Array = np.asarray(value)
        array = array.astype({"f": float_type, "b": np.bool_}.get(array.dtype.kind, np.int64))
        self._constants.append(
            numpy_helper.from_array(array, f"{self._prefix}constant{len(self._constants)}")
        )
        return self._constants[-1].name
