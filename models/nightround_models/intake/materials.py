"""Everything that a recipe names, read and checked against each other."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nightround.bundle.inputs import InputSpec
from nightround.bundle.runtime import Model
from nightround.bundle.specs import Columns, ModelSpec, OutputSpec
from nightround.errors import NightroundError
from nightround.tables import fold
from nightround_models.dataset import Dataset, number_in_order
from nightround_models.intake import checks
from nightround_models.intake.datasets import all_labels, with_identities
from nightround_models.intake.export import Export
from nightround_models.intake.files import DataFile, Sheet, listed, open_data
from nightround_models.intake.input_specs import settle_inputs
from nightround_models.intake.inputs import describe_shape, read_inputs, spare_columns
from nightround_models.intake.naming import open_reference, require_named
from nightround_models.intake.sources import certified_output, evident_positive, verifier_output
from nightround_models.intake.trial import Trial, try_export

if TYPE_CHECKING:  # `replay` imports this package, and has no need of the recipe
    from nightround_models.recipe import Recipe, VerifierKeys


@dataclass(frozen=True)
class GivenModel:
    name: str
    onnx: bytes
    spec: ModelSpec


@dataclass(frozen=True)
class Materials:
    inputs: tuple[InputSpec, ...]
    outputs: tuple[OutputSpec, ...]
    certified: GivenModel
    verifiers: tuple[GivenModel, ...]
    reference: Dataset
    train: Dataset | None
    columns: Columns
    notes: tuple[str, ...]
    """What was assumed, or should be known, without being a reason to refuse."""


def prepare(recipe: Recipe) -> Materials:
    export = Export.load(recipe.certified)
    names = [port.name for port in export.inputs]
    if unknown := [name for name in recipe.inputs if name not in names]:
        raise NightroundError(
            f"{export.path} has no input {unknown[0]!r}. In [inputs.NAME], use {listed(names)}."
        )
    file, asked = open_reference(recipe, names)
    inputs, columns = settle_inputs(export, file, asked, [recipe.input_keys(name) for name in names])
    values = read_inputs(file, inputs, columns)
    checks.refuse_infinite(values, recipe.reference)
    outputs, certified = _certified(recipe, try_export(export, inputs, values, {}))
    reference = with_identities(file, values, all_labels(file, outputs, columns, required=True), columns)

    places = {output.name: recipe.place_of(output.name) for output in outputs}
    notes = [
        *_check_on_reference(export, certified.spec, outputs, reference, places),
        *checks.check_groups(reference, recipe.groups, recipe.reference),
        *_assumptions(export, inputs),
    ]
    if isinstance(file, Sheet) and not asked.inputs and columns.inputs not in (recipe.channels, tuple(names)):
        notes.append(f"Took these columns as the model's inputs, in this order: {listed(columns.inputs)}.")
    notes += _unread(file, columns, names)
    notes += _assumed_positive(recipe, outputs)
    verifiers = tuple(
        _verifier(keys, inputs, outputs, certified.spec, reference, notes) for keys in recipe.verifiers
    )
    train = _train(recipe, inputs, outputs, columns, reference, file.has(columns.subject))
    if recipe.train_share:
        train, reference = _set_aside(reference, recipe.train_share, recipe.seed)
        notes.append(f"Set aside {train.sessions:,} sessions of the reference to train verifiers on.")
    left = f"{recipe.reference}, less its `train_share`," if recipe.train_share else str(recipe.reference)
    checks.refuse_too_little(reference, recipe.groups, left)
    return Materials(inputs, outputs, certified, verifiers, reference, train, columns, tuple(notes))


def _certified(recipe: Recipe, trial: Trial) -> tuple[tuple[OutputSpec, ...], GivenModel]:
    embedding = recipe.sudo.embedding
    if embedding and embedding not in trial.returned:
        raise NightroundError(
            f'{trial.export.path} has no output {embedding!r}. Set `features` under [sudo] to "inputs", '
            f'"projection" or one of: {listed(trial.returned)}.'
        )
    reserved = [embedding, *(keys.tensor for keys in recipe.outputs.values()), *recipe.outputs]
    found = [
        certified_output(trial, name, keys, recipe.place_of(name), reserved)
        for name, keys in recipe.output_keys.items()
    ]
    spec = trial.spec({output.name: source for output, source in found})
    return tuple(output for output, _ in found), GivenModel("certified", trial.export.onnx, spec)


def _assumptions(export: Export, inputs: tuple[InputSpec, ...]) -> Iterator[str]:
    for port, spec in zip(export.inputs, inputs, strict=True):
        if None in port.shape[1:] and None not in spec.shape:
            yield (
                f"The model takes {port.name!r} in several sizes, but the reference has only "
                f"{describe_shape(spec.shape)}, so the device will drop records of any other. "
                "If they vary in length, add `lengths` to the data."
            )


def _unread(file: DataFile, columns: Columns, model_inputs: list[str]) -> Iterator[str]:
    """A misspelt `lengths` or `session` would otherwise pass unseen."""
    read = set(map(fold, (*columns.inputs, *model_inputs, "x")))
    if unread := [name for name in spare_columns(file, columns) if fold(name) not in read]:
        yield (
            f"Did not read {listed(unread, 8)} in the reference. "
            "If one holds the subject, the session or the lengths, name it under [columns]."
        )


def _assumed_positive(recipe: Recipe, outputs: tuple[OutputSpec, ...]) -> Iterator[str]:
    for output in outputs:
        two = output.kind == "classification" and output.width == 2
        if two and not recipe.output_keys[output.name].positive and evident_positive(output.classes) is None:
            yield (
                f"Took {output.classes[1]!r} as the positive class, whose probability a file of late "
                f"outcomes gives. Set `positive` {recipe.place_of(output.name)} to confirm or change that."
            )


def _verifier(
    keys: VerifierKeys,
    inputs: tuple[InputSpec, ...],
    outputs: tuple[OutputSpec, ...],
    certified: ModelSpec,
    reference: Dataset,
    notes: list[str],
) -> GivenModel:
    export = Export.load(keys.path)
    trial = try_export(export, inputs, reference.inputs, keys.inputs)
    place = f'in its entry, as in verifiers = [{{path = "{keys.path.name}", KEY = VALUE}}]'
    spec = trial.spec(
        {
            out.name: verifier_output(
                trial, out, certified.outputs[out.name], keys.source_keys(out.name), place
            )
            for out in outputs
        }
    )
    notes += _check_on_reference(export, spec, outputs, reference, dict.fromkeys(spec.outputs, place))
    return GivenModel(keys.name or keys.path.stem, export.onnx, spec)


def _check_on_reference(
    export: Export,
    spec: ModelSpec,
    outputs: tuple[OutputSpec, ...],
    reference: Dataset,
    places: dict[str, str],
) -> Iterator[str]:
    """Refuses a model that cannot be right, and yields a note on one that seems not to be."""
    try:
        predictions = Model(export.onnx, spec, outputs)(reference.inputs)
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise export.failure(error) from None
    for output in outputs:
        name = output.name
        checks.check_predictions(export.path, predictions[name], reference.labels[name], output, places[name])
        if not checks.beats_a_constant(predictions[name], reference.labels[name], output):
            yield (
                f"{export.path.name} predicts {name!r} no better than a constant on the reference. "
                "Check the order, the units and the preprocessing of the inputs."
            )


def _train(
    recipe: Recipe,
    inputs: tuple[InputSpec, ...],
    outputs: tuple[OutputSpec, ...],
    columns: Columns,
    reference: Dataset,
    reference_has_subjects: bool,
) -> Dataset | None:
    if recipe.train is None:
        return None
    if recipe.train.resolve() == recipe.reference.resolve():
        raise NightroundError(
            "`train` and `reference` are the same file, but the reference must never be trained on. "
            "Split the data by subject into two files."
        )
    file = open_data(recipe.train, [*columns.inputs, *columns.roles])
    require_named(file, recipe, ("subject", "session", "lengths"))
    values = read_inputs(file, inputs, columns)
    checks.refuse_infinite(values, recipe.train)
    train = with_identities(file, values, all_labels(file, outputs, columns, required=True), columns)
    paths = f"train ({recipe.train}) and reference ({recipe.reference})"
    if reference_has_subjects and file.has(columns.subject):
        checks.refuse_shared_subjects(train, reference, paths)
    checks.refuse_copied_records(train, reference, paths)
    return train


def _set_aside(data: Dataset, share: float, seed: int) -> tuple[Dataset, Dataset]:
    """That share of the subjects, and the rest."""
    subject = number_in_order(data.subject)
    count = int(subject.max()) + 1
    chosen = (np.random.default_rng(seed).permutation(count) < round(share * count))[subject]
    if chosen.all() or not chosen.any():
        raise NightroundError(
            f"The reference has too few subjects ({count}) to split by `train_share`. Add more."
        )
    return data[chosen], data[~chosen]
