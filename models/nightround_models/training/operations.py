"""What a model costs, counted rather than timed, so that the same recipe always gives the same bundle."""

import math
from collections import Counter
from collections.abc import Mapping

import onnx
from onnx import helper, inliner, shape_inference

OPERATIONS_PER_MILLISECOND = 2_000_000  # multiply-adds of one slow core
ELEMENT = 4  # an operator that only streams through memory, per value
BRANCH = 30  # a step down a tree, which the processor cannot foresee
USUAL_LENGTH = 256  # of an axis that the model leaves free


def count_operations(model: bytes, length: int = USUAL_LENGTH) -> int:
    """Multiply-adds per record, or their equal in time. `length` is that of a typical sequence."""
    proto = inliner.inline_local_functions(onnx.load_from_string(model))
    constants = {tensor.name: list(tensor.dims) for tensor in proto.graph.initializer}
    for value in proto.graph.input:
        for axis, dimension in enumerate(value.type.tensor_type.shape.dim):
            if dimension.dim_value <= 0:
                dimension.dim_value = length if axis else 1
    graph = shape_inference.infer_shapes(proto, data_prop=True).graph
    shapes = constants | {
        value.name: [max(dimension.dim_value, 1) for dimension in value.type.tensor_type.shape.dim]
        for value in (*graph.input, *graph.value_info, *graph.output)
    }
    return sum(_cost(node, shapes) for node in graph.node)


def _cost(node: onnx.NodeProto, shapes: Mapping[str, list[int]]) -> int:
    def size(name: str) -> int:
        return math.prod(shapes.get(name, ()))

    if node.op_type in ("MatMul", "Gemm", "Conv") and (result := shapes.get(node.output[0])):
        width = result[1] if node.op_type == "Conv" else result[-1]
        return size(node.output[0]) // width * size(node.input[1])
    if node.op_type in ("LSTM", "GRU", "RNN"):
        return math.prod(shapes.get(node.input[0], ())[:-1]) * (size(node.input[1]) + size(node.input[2]))
    for attribute in node.attribute:
        if attribute.name == "nodes_treeids":
            nodes_per_tree = Counter(helper.get_attribute_value(attribute)).values()
            return BRANCH * sum(nodes.bit_length() for nodes in nodes_per_tree)
    return ELEMENT * max(map(size, (*node.input, *node.output)))
