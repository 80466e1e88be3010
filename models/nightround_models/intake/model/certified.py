"""The certified model, in whichever form it comes, tried on the reference."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nightround.bundle.inputs import InputSpec
from nightround.bundle.records import Inputs
from nightround.bundle.runtime import Model
from nightround.bundle.specs import Columns, ModelSpec, OutputSource, OutputSpec
from nightround.errors import NightroundError
from nightround.stats.arrays import Floats
from nightround.tables import fold
from nightround_models.dataset import Dataset
from nightround_models.intake import checks
from nightround_models.intake.data.answers import read_answers
from nightround_models.intake.data.datasets import DataReader, with_identities
from nightround_models.intake.data.files import DataFile, listed
from nightround_models.intake.data.inputs import spare_columns
from nightround_models.intake.data.labels import all_labels
from nightround_models.intake.data.naming import open_reference
from nightround_models.intake.model import closed
from nightround_models.intake.model.export import Export
from nightround_models.intake.model.input_specs import assumptions, settle_inputs, table_width
from nightround_models.intake.model.outputs import certified_output, evident_positive
from nightround_models.intake.model.probe import Probe, probe_export
from nightround_models.recipe import Recipe

Predictor = Callable[[Inputs], dict[str, Floats]]

TWIN_QUANTILE = 0.995  # well within the share of mismatches that the alarm allows
NO_TWIN = 10  # times the usual margin, on a tenth of the records
TWIN_HEADROOM = 1.5  # since the device will meet records beyond the reference's


@dataclass(frozen=True)
class CertifiedModel:
    name: str
    export: Export | None
    spec: ModelSpec
    predict: Predictor | None
    reader: DataReader

    def answer(self, data: Dataset, source: str) -> dict[str, Floats]:
        assert self.predict is not None
        try:
            return self.predict(data.inputs)
        except (
            Exception
        ) as error:  # onnxruntime's errors share no narrower base, and a function may raise any
            if self.export:
                raise self.export.failure(error, source) from None
            raise NightroundError(f"{self.name.capitalize()} fails on {source}: {error!r:.300}") from error

    def with_answers(self, data: Dataset, source: str) -> Dataset:
        return data if data.answers else replace(data, answers=self.answer(data, source))


def read_certified(recipe: Recipe, notes: list[str]) -> tuple[CertifiedModel, DataFile, Dataset]:
    """The model, and the reference that it was settled on, with any answers that the file holds."""
    export = Export.load(recipe.certified) if isinstance(recipe.certified, Path) else None
    ports = list(export.inputs if export else ())
    file, asked = open_reference(
        recipe, [port.name for port in ports], table_width(ports) if export else None
    )
    columns = asked
    if not export:
        ports, columns = closed.ports_in(file, asked, recipe)
    names = [port.name for port in ports]
    if unknown := [name for name in recipe.inputs if name not in names]:
        raise NightroundError(
            f"The model has no input {unknown[0]!r}. In [inputs.NAME], use {listed(names)}."
        )
    keys = [recipe.input_keys(name) for name in names]
    inputs, columns, values = settle_inputs(
        ports, file, columns, keys, export.category_lists if export else ()
    )
    checks.refuse_infinite(values, recipe.reference)

    function = closed.Function(recipe.certified, inputs, columns) if callable(recipe.certified) else None
    if export:
        probe = probe_export(export, inputs, values, columns, {})
    else:
        probe = function.probe(values) if function else closed.probe_answers(file, columns)
    outputs, sources = _outputs(recipe, probe, file, columns, inputs)
    if function and not columns.answers:  # later files need them, since the bundle cannot hold a function
        usual = {out.name: (f"output_{out.name}" if recipe.outputs else "output",) for out in outputs}
        columns = columns.model_copy(update={"answers": usual})
    spec = probe.spec(sources)
    predict = (
        Model(export.onnx, spec, outputs)
        if export
        else function.predictor(outputs, sources)
        if function
        else None
    )
    reader = DataReader(inputs, outputs, columns, sources, needs_answers=predict is None)
    reference = with_identities(file, values, all_labels(file, outputs, columns, required=True), columns)

    notes += checks.check_groups(reference, recipe.groups, recipe.reference)
    evident = tuple(names) if export or len(names) == 1 else ()
    if not asked.inputs and columns.inputs not in ((), recipe.channels, evident):
        notes.append(
            f"Took these {file.noun}s as the model's inputs, in this order: {listed(columns.inputs)}."
        )
    notes += [*_unread(file, columns, names), *_assumed(recipe, outputs), *assumptions(ports, inputs, keys)]
    reference = replace(reference, answers=read_answers(file, outputs, sources, columns))
    return CertifiedModel(probe.model, export, spec, predict, reader), file, reference


def mismatch_margins(model: CertifiedModel, reference: Dataset, notes: list[str]) -> list[float]:
    """For each output. `reference` holds the deployed model's answers, and any export is a twin of that."""
    twin = model.answer(reference, "the reference")
    margins = []
    for output in model.reader.outputs:
        task, deployed = output.task, reference.answers[output.name]
        if not task.well_formed(twin[output.name]).all():
            raise NightroundError(f"{model.name} does not return {task.prediction_form} on the reference.")
        usual, gaps = task.mismatch_margin(deployed), task.deviation(twin[output.name], deployed)
        if (common := np.quantile(gaps, 0.9)) > NO_TWIN * usual:
            raise NightroundError(
                f"{model.name} differs from the reference's "
                f"{listed(model.reader.columns.answers[output.name])} by over {common:.2g} in a tenth of the "
                "records, so those are not this model's answers. Correct or rename them, or leave out "
                "`certified`."
            )
        margins.append(max(usual, TWIN_HEADROOM * float(np.quantile(gaps, TWIN_QUANTILE, method="higher"))))
        if margins[-1] > usual:
            notes.append(
                f"{model.name} differs a little from the deployed model's answers in the reference, so "
                f"`mismatch` counts only differences above {margins[-1]:.2g}."
            )
    return margins


def _outputs(
    recipe: Recipe, probe: Probe, file: DataFile, columns: Columns, inputs: tuple[InputSpec, ...]
) -> tuple[tuple[OutputSpec, ...], dict[str, OutputSource]]:
    embedding = recipe.sudo.embedding
    if embedding and (embedding not in probe.returned or not probe.export):
        raise NightroundError(
            f"{probe.model} has no output {embedding!r} for the device. Set `features` under [sudo] to "
            f'"inputs", "projection" or one of: {listed(probe.returned if probe.export else ())}.'
        )
    reserved = [embedding, *(keys.tensor for keys in recipe.outputs.values()), *recipe.outputs]
    found = []
    for name, keys in recipe.output_keys.items():
        if recipe.certified is None:
            keys = keys.model_copy(update={"tensor": closed.tensor_name(columns.answers[name])})
        label = columns.labels.get(name, ())
        truth = file.array(label[0]) if len(label) == 1 else None
        found.append(certified_output(probe, name, keys, recipe.place_of(name), reserved, truth, inputs))
    return tuple(output for output, _ in found), {output.name: source for output, source in found}


def _unread(file: DataFile, columns: Columns, model_inputs: list[str]) -> Iterator[str]:
    """A misspelt `lengths` or `session` would otherwise pass unseen."""
    read = {fold(name + end) for name in (*columns.inputs, *model_inputs, "x") for end in ("", "_lengths")}
    if unread := [name for name in spare_columns(file, columns) if fold(name) not in read]:
        yield (
            f"Did not read {listed(unread, 8)} in the reference. "
            "If one holds an input, the subject, the session or the lengths, name it under [columns]."
        )


def _assumed(recipe: Recipe, outputs: tuple[OutputSpec, ...]) -> Iterator[str]:
    for output in outputs:
        two = output.task.exclusive and output.width == 2
        if two and not recipe.output_keys[output.name].positive and evident_positive(output.classes) is None:
            yield (
                f"Took {output.classes[1]!r} as the positive class, whose probability a file of late "
                f"outcomes gives. Set `positive` {recipe.place_of(output.name)} to confirm or change that."
            )
