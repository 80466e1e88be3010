"""An ONNX file as its exporter wrote it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nightround.bundle.runtime import numpy_dtype, open_session
from nightround.errors import NightroundError, cannot_read

LARGEST_MODEL = 2**31 - 1  # the format's own limit for one file
CLASS_ATTRIBUTES = ("classlabels_strings", "classlabels_int64s", "classlabels_ints")
CATEGORY_ATTRIBUTES = ("cats_strings", "keys_strings")
TEXT = "string"
READABLE = re.compile(r"tensor\((float|float16|double|bool|string|u?int(8|16|32|64))\)")
INTEGER_KERNELS = re.compile(r"QLinear.*|.*Integer.*|DynamicQuantize.*|QuantizeLinear|QGemm")
REDUCED_RANGE = 64  # with weights up to this, two products cannot overflow the 16 bits that x86 adds them in


@dataclass(frozen=True)
class Port:
    """One input of a model."""

    name: str
    dtype: str
    shape: tuple[int | None, ...]
    """With the batch axis, if there is one, and None for any size. Empty where the export does not say."""
    has_text: bool = False
    """Of a closed model's table: some of its columns hold text."""


@dataclass(frozen=True)
class Export:
    path: Path
    onnx: bytes
    session: Any
    inputs: tuple[Port, ...]
    outputs: dict[str, str]
    """The ONNX type of each."""
    class_lists: tuple[tuple[str, ...], ...]
    """The class names that scikit-learn's converter leaves in a graph, from the last node back."""
    category_lists: tuple[tuple[str, ...], ...]
    """The texts that each of its encoders knows."""
    has_bare_svm: bool
    """A support vector classifier that was fitted without probabilities."""
    scales_by_batch: bool
    """Dynamic quantisation takes one scale from a whole batch, so records change each other's answers."""
    may_saturate: bool
    """Its int8 kernels give other answers on a processor without VNNI."""

    @classmethod
    def load(cls, path: Path) -> "Export":
        content, model = _parse(path)
        try:
            session = open_session(content)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise NightroundError(
                f"onnxruntime cannot load {path}: {_reason(error)} {_advice(error)}"
            ) from None
        inputs = tuple(_port(node, path) for node in session.get_inputs())
        if not inputs:
            raise NightroundError(f"{path} has no inputs. Export the model again with an example input.")
        nodes = list(_within(model, "NodeProto"))
        return cls(
            path,
            content,
            session,
            inputs,
            outputs={node.name: node.type for node in session.get_outputs()},
            class_lists=tuple(_class_lists(model.graph)),
            category_lists=tuple(
                tuple(text.decode(errors="replace") for text in each.strings)
                for node in nodes
                for each in node.attribute
                if each.name in CATEGORY_ATTRIBUTES
            ),
            has_bare_svm=any(map(_is_bare_svm, nodes)),
            scales_by_batch=any(node.op_type.startswith("DynamicQuantize") for node in nodes),
            may_saturate=any(INTEGER_KERNELS.fullmatch(node.op_type) for node in nodes)
            and _uses_full_range(model),
        )

    def failure(self, error: Exception, data: str = "the reference") -> NightroundError:
        return NightroundError(
            f"{self.path} fails on {data}: {_reason(error)} "
            "Check that the file holds the records as the model receives them."
        )


def _advice(error: Exception) -> str:
    if newest := re.search(r"max supported IR version: (\d+)", str(error)):
        return (
            "Its file format is too new, whatever its opset. Open it with onnx.load, set "
            f"`ir_version = {newest[1]}` and save it again, or upgrade onnxruntime here and on the device."
        )
    return "Export it again with standard operators and an opset that this onnxruntime supports."


def _reason(error: Exception) -> str:
    """onnxruntime's message without its codes and the paths of its own source files."""
    text = re.sub(r"\[ONNXRuntimeError\] : \d+ : \w+ : |/\S+\.(cc|h):\d+ (.*?\) )?", "", str(error))
    return " ".join(text.split())[:400].rstrip(".") + "."


def _parse(path: Path) -> tuple[bytes, Any]:
    """The model as one file, with any external weights packed into it."""
    import onnx  # slow to import, and reading a data file has no need of it
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped,unused-ignore]

    try:
        if path.stat().st_size > LARGEST_MODEL:
            raise NightroundError(f"{path} is over 2 GB, the limit of an ONNX file. Check the path.")
        model = onnx.load_model_from_string(content := path.read_bytes())
    except OSError as error:
        raise cannot_read(path, error) from None
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.output:
        raise NightroundError(
            f"{path} is damaged, or is not an ONNX model. Export one with torch.onnx.export, "
            "skl2onnx.to_onnx "
            'or Keras\'s model.export(format="onnx"). For a model in another runtime, leave out `certified` '
            "and save its answers in the data files as `output`."
        )
    external = [tensor for tensor in _within(model, "TensorProto") if tensor.external_data]
    for tensor in external:
        _pack(tensor, path)
    if external and sum(len(tensor.raw_data) for tensor in external) + len(content) > LARGEST_MODEL:
        raise NightroundError(
            f"{path} and its weights are over 2 GB, the limit of an ONNX file. Leave out `certified`, "
            "and save the model's answers in the data files as `output`."
        )
    return model.SerializeToString() if external else content, model


def _pack(tensor: Any, model: Path) -> None:
    import onnx

    location = next((entry.value for entry in tensor.external_data if entry.key == "location"), "")
    try:
        onnx.external_data_helper.load_external_data_for_tensor(tensor, str(model.resolve().parent))
    except (OSError, ValueError, onnx.checker.ValidationError):
        raise NightroundError(
            f"{model} keeps its weights in {location!r:.100}, which is missing or cut short. "
            "Put that file, as exported, in the model's own folder."
        ) from None
    tensor.data_location = onnx.TensorProto.DEFAULT
    del tensor.external_data[:]


def _within(message: Any, kind: str) -> Iterator[Any]:
    """Every message of a kind, also in branches, loops and functions."""
    for field in message.DESCRIPTOR.fields:
        if field.message_type and not field.message_type.name.startswith(("ValueInfo", "Type", "String")):
            value = getattr(message, field.name)
            for child in [value] * message.HasField(field.name) if hasattr(value, "DESCRIPTOR") else value:
                if child.DESCRIPTOR.name == kind:
                    yield child
                yield from _within(child, kind)


def _port(node: Any, path: Path) -> Port:
    if not READABLE.fullmatch(node.type):
        raise NightroundError(
            f"{path}: the input {node.name!r} takes {node.type}, and the monitor takes only arrays of "
            "numbers or text. Export the model with such an input."
        )
    shape = tuple(size if isinstance(size, int) and size > 0 else None for size in node.shape)
    return Port(node.name, numpy_dtype(node.type), shape)


def _is_bare_svm(node: Any) -> bool:
    return node.op_type == "SVMClassifier" and not any(
        a.name == "prob_a" and a.floats for a in node.attribute
    )


def _uses_full_range(model: Any) -> bool:
    from onnx import TensorProto, numpy_helper

    weights = [
        each
        for each in _within(model, "TensorProto")
        if each.data_type == TensorProto.INT8 and len(each.dims) > 1
    ]
    return any(
        abs(numpy_helper.to_array(each).astype("int16")).max(initial=0) > REDUCED_RANGE for each in weights
    )


def _class_lists(graph: Any) -> Iterator[tuple[str, ...]]:
    from onnx import helper, numpy_helper

    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in reversed(graph.node):
        lists = [helper.get_attribute_value(each) for each in node.attribute if each.name in CLASS_ATTRIBUTES]
        if node.op_type == "ArrayFeatureExtractor" and node.input[0].startswith("classes"):
            lists += [
                numpy_helper.to_array(constants[name]).ravel().tolist()
                for name in node.input[:1]
                if name in constants
            ]
        for names in lists:
            yield tuple(
                name.decode(errors="replace") if isinstance(name, bytes) else str(name) for name in names
            )
