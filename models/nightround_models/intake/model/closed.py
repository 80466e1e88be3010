"""A certified model that is no ONNX file. What it takes and answers is learnt from the data."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from nightround.bundle import categories, records
from nightround.bundle.inputs import InputSpec
from nightround.bundle.outputs import canonical
from nightround.bundle.records import Inputs
from nightround.bundle.specs import Columns, OutputSource, OutputSpec
from nightround.errors import NightroundError
from nightround.stats.arrays import Array, Floats
from nightround.tables import fold
from nightround_models.intake.data.answers import classes_in, raw_answers
from nightround_models.intake.data.files import DataFile, listed
from nightround_models.intake.data.inputs import lengths_name, read_lengths, spare_columns
from nightround_models.intake.data.naming import USUAL_NAMES
from nightround_models.intake.model.export import TEXT, Port
from nightround_models.intake.model.probe import PROBE_RECORDS, Probe, Returned
from nightround_models.intake.model.text import are_categories, holds_text

if TYPE_CHECKING:
    from nightround_models.recipe import Recipe

ONLY_INPUT = "x"
KEPT_TYPES = (
    "uint8",
    "int8",
    "uint16",
    "int16",
)  # of a camera or a converter; other numbers may be fractions
FUNCTION = "the function given as `certified`"


def ports_in(file: DataFile, columns: Columns, recipe: Recipe) -> tuple[list[Port], Columns]:
    """A table is one input, of all its spare columns. Otherwise each spare array is one."""
    channels = recipe.channels if file.tabular and all(map(file.has, recipe.channels)) else ()
    names = (
        columns.inputs
        or channels
        or tuple(name for name in spare_columns(file, columns) if _may_be_input(file, name))
    )
    if not names:
        raise NightroundError(f"{file.source} holds no inputs, only {listed(file.names)}. Add them.")
    if file.tabular:
        ports = [
            Port(ONLY_INPUT, "float32", (None, len(names)), any(holds_text(file, name) for name in names))
        ]
    else:
        ports = [_port(file, name, columns, recipe.input_keys(name).length_axis) for name in names]
    return ports, columns.model_copy(update={"inputs": names})


def _may_be_input(file: DataFile, name: str) -> bool:
    """Not an identifier, a length, a date or a note."""
    if fold(name).endswith("lengths") or any(
        fold(name) in map(fold, names) for names in USUAL_NAMES.values()
    ):
        return False
    return (
        are_categories(file.array(name))
        if holds_text(file, name)
        else file.array(name).dtype.kind in "biufUS"
    )


def _port(file: DataFile, name: str, columns: Columns, length_axis: int | None) -> Port:
    array = file.array(name)
    dtype = (
        TEXT if holds_text(file, name) else array.dtype.name if array.dtype.name in KEPT_TYPES else "float32"
    )
    shape: list[int | None] = list(array.shape[1:] or [1])
    if length_axis is not None and -len(shape) <= length_axis < len(shape):
        shape[length_axis] = None
    elif lengths := lengths_name(file, name, columns):
        longest = read_lengths(file, lengths).max()
        shape = [None if size >= longest else size for size in array.shape[1:] or [1]]
    return Port(name, dtype, (None, *shape))


def probe_answers(file: DataFile, columns: Columns) -> Probe:
    """Each distinct set of answers in the file counts as one of the model's tensors."""
    returned = {
        tensor_name(names): Returned.of(raw_answers(file, names, may_be_text=True), classes_in(names))
        for names in columns.answers.values()
    }
    return Probe(f"the model saved in {file.source}", returned)


def tensor_name(answers: Sequence[str]) -> str:
    return answers[0] if len(answers) == 1 else "+".join(answers)


class Function:
    """A callable that stands for the certified model. It takes a batch of records.

    It gets one array, or a dict of them for several inputs. If it cannot take a table as an array,
    it gets a DataFrame. It returns one array, or a dict of them.
    """

    def __init__(self, function: Callable[..., Any], specs: Sequence[InputSpec], columns: Columns) -> None:
        self._function, self._specs, self._columns = function, specs, columns
        self._takes_frame = bool(columns.categories) and len(specs) == 1 and bool(columns.inputs)

    def probe(self, data: Inputs) -> Probe:
        _, block = next(records.blocks(records.take(data, slice(PROBE_RECORDS))))
        try:
            answers = self._first_call(block)
        except Exception as error:  # the maker's own code
            raise NightroundError(
                f"{FUNCTION.capitalize()} fails on the reference: {error!r:.300}. It must take a batch of "
                "records."
            ) from error
        if any(len(each) != records.count(block) for each in answers.values()):
            raise NightroundError(
                f"{FUNCTION.capitalize()} must return a row for each record that it is given."
            )
        return Probe(FUNCTION, {name: Returned.of(each) for name, each in answers.items()})

    def predictor(
        self, outputs: Sequence[OutputSpec], sources: Mapping[str, OutputSource]
    ) -> Callable[[Inputs], dict[str, Floats]]:
        def on_block(block: Inputs) -> list[Floats]:
            raw = self._call(block)
            return [canonical(raw[sources[out.name].tensor], sources[out.name], out) for out in outputs]

        names = [output.name for output in outputs]
        return lambda inputs: dict(zip(names, records.map_blocks_to_many(on_block, inputs), strict=True))

    def _first_call(self, block: Inputs) -> dict[str, Array]:
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("error", "X does not have valid feature names")  # scikit-learn's
                return self._call(block)
        except Exception:
            if self._takes_frame or len(self._specs) > 1 or len(self._columns.inputs) < 2:
                raise
        self._takes_frame = True
        return self._call(block)

    def _call(self, block: Inputs) -> dict[str, Array]:
        given: dict[str, Any] = {spec.name: self._argument(block[spec.name], spec) for spec in self._specs}
        returned = self._function(given if len(given) > 1 else next(iter(given.values())))
        named = returned if isinstance(returned, Mapping) else {"output": returned}
        return {name: _as_array(each) for name, each in named.items()}

    def _argument(self, values: Array, spec: InputSpec) -> Any:
        known = self._columns.categories.get(spec.name)
        values = categories.decode_records(values, known) if known else values.copy()  # it may work in place
        if not self._takes_frame:
            return values
        import pandas as pd

        return pd.DataFrame(values.reshape(len(values), -1), columns=self._columns.inputs).infer_objects()


def _as_array(returned: Any) -> Array:
    array = np.atleast_1d(returned.detach().cpu() if hasattr(returned, "detach") else returned)
    return array.astype(str) if array.dtype == object else array
