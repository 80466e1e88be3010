"""An ONNX file as its exporter wrote it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nightround.bundle.runtime import numpy_dtype, open_session
from nightround.errors import NightroundError

LARGEST_MODEL = 2**31 - 1  # the format's own limit for one file
CLASS_ATTRIBUTES = ("classlabels_strings", "classlabels_int64s", "classlabels_ints")
NUMERIC = re.compile(r"tensor\((float|float16|double|bool|u?int(8|16|32|64))\)")


@dataclass(frozen=True)
class Port:
    """One input of an export."""

    name: str
    dtype: str
    shape: tuple[int | None, ...]
    """With the batch axis, if there is one, and None for any size. Empty where the export does not say."""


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
    has_bare_svm: bool
    """A support vector classifier that was fitted without probabilities."""

    @classmethod
    def load(cls, path: Path) -> "Export":
        content, graph = _parse(path)
        try:
            session = open_session(content)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise NightroundError(
                f"onnxruntime cannot load {path}: {_reason(error)} "
                "Export it again with standard operators and an opset that this onnxruntime supports."
            ) from None
        inputs = tuple(_port(node, path) for node in session.get_inputs())
        if not inputs:
            raise NightroundError(f"{path} has no inputs. Export the model again with an example input.")
        outputs = {node.name: node.type for node in session.get_outputs()}
        return cls(path, content, session, inputs, outputs, tuple(_class_lists(graph)), _has_bare_svm(graph))

    def own_classes(self, width: int) -> tuple[str, ...]:
        return next((names for names in self.class_lists if len(names) == width), ())

    def failure(self, error: Exception) -> NightroundError:
        return NightroundError(
            f"{self.path} fails on the reference: {_reason(error)} "
            "Check that the file holds the records as the model receives them."
        )


def _reason(error: Exception) -> str:
    """onnxruntime's message without its codes and the paths of its own source files."""
    text = re.sub(r"\[ONNXRuntimeError\] : \d+ : \w+ : |/\S+\.(cc|h):\d+ (.*?\) )?", "", str(error))
    return " ".join(text.split())[:400].rstrip(".") + "."


def _parse(path: Path) -> tuple[bytes, Any]:
    import onnx  # slow to import, and reading a data file has no need of it
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped,unused-ignore]

    try:
        if path.stat().st_size > LARGEST_MODEL:
            raise NightroundError(f"{path} is over 2 GB, the limit of an ONNX file. Check the path.")
        content = path.read_bytes()
        graph = onnx.load_model_from_string(content).graph
    except OSError as error:
        raise NightroundError(f"Cannot read the model {path}: {error.strerror}. Check the path.") from None
    except DecodeError:
        graph = None
    if graph is None or not graph.output:
        raise NightroundError(
            f"{path} is damaged, or is not an ONNX model. Export one with torch.onnx.export, "
            'skl2onnx.to_onnx or Keras\'s model.export(format="onnx").'
        )
    constants = (attribute.t for node in graph.node for attribute in node.attribute)
    if any(tensor.external_data for tensor in (*graph.initializer, *constants)):
        raise NightroundError(
            f"{path} keeps its weights in another file, and a bundle needs one file for each model. Export "
            "with torch.onnx.export(..., external_data=False), or join the two with "
            f'onnx.save(onnx.load("{path.name}"), "whole.onnx").'
        )
    return content, graph


def _port(node: Any, path: Path) -> Port:
    if not NUMERIC.fullmatch(node.type):
        raise NightroundError(
            f"{path}: the input {node.name!r} takes {node.type}, and the monitor takes only arrays of "
            "numbers. Export the model from the step after its text has been encoded."
        )
    shape = tuple(size if isinstance(size, int) and size > 0 else None for size in node.shape)
    return Port(node.name, numpy_dtype(node.type), shape)


def _has_bare_svm(graph: Any) -> bool:
    return any(
        node.op_type == "SVMClassifier" and not any(a.name == "prob_a" and a.floats for a in node.attribute)
        for node in graph.node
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
