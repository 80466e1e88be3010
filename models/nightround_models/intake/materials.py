"""Everything that a recipe names, read and checked against each other."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nightround.bundle.runtime import Model
from nightround.bundle.specs import Columns, InputSpec, ModelSpec, OutputSpec
from nightround.errors import NightroundError
from nightround_models.dataset import Dataset, number_in_order
from nightround_models.intake import checks
from nightround_models.intake.export import Export
from nightround_models.intake.files import DataFile, Sheet, listed, open_data
from nightround_models.intake.input_specs import settle_inputs
from nightround_models.intake.inputs import describe_shape, read_inputs
from nightround_models.intake.reading import all_labels, with_identities
from nightround_models.intake.sources import certified_output, verifier_output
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
    asked = _asked_columns(recipe)
    file = open_data(recipe.reference, [*asked.inputs, *asked.roles, *recipe.channels, *names])
    _require_named(file, recipe)
    if leaked := [name for names in asked.labels.values() for name in names if name in asked.inputs]:
        raise NightroundError(f"{listed(leaked)} is named as a label and as an input. Correct the recipe.")
    inputs, columns = settle_inputs(export, file, asked, [recipe.input_keys(name) for name in names])
    values = read_inputs(file, inputs, columns)
    checks.refuse_infinite(values, recipe.reference)

    trial = try_export(export, inputs, values, {})
    _check_embedding(trial, recipe.sudo.embedding)
    reserved = [recipe.sudo.embedding, *(keys.tensor for keys in recipe.outputs.values()), *recipe.outputs]
    found = {
        name: certified_output(trial, name, keys, recipe.place_of(name), reserved)
        for name, keys in recipe.output_keys.items()
    }
    outputs = tuple(spec for spec, _ in found.values())
    certified = GivenModel(
        "certified", export.onnx, trial.spec({name: each[1] for name, each in found.items()})
    )
    reference = with_identities(file, values, all_labels(file, outputs, columns, required=True), columns)
    _check_on_reference(
        export, certified.spec, outputs, reference, {name: recipe.place_of(name) for name in found}
    )

    notes = [*checks.check_groups(reference, recipe.groups, recipe.reference), *_assumptions(export, inputs)]
    if isinstance(file, Sheet) and not (asked.inputs or recipe.channels or list(columns.inputs) == names):
        notes.append(f"Took these columns as the model's inputs, in this order: {listed(columns.inputs)}.")
    verifiers = tuple(
        _verifier(keys, inputs, outputs, certified.spec, reference) for keys in recipe.verifiers
    )
    train = _train(recipe, inputs, outputs, columns, reference, file.has(columns.subject))
    if recipe.train_share:
        train, reference = _set_aside(reference, recipe.train_share, recipe.seed)
        notes.append(f"Set aside {train.sessions:,} sessions of the reference to train verifiers on.")
    return Materials(inputs, outputs, certified, verifiers, reference, train, columns, tuple(notes))


def _asked_columns(recipe: Recipe) -> Columns:
    labels = {
        name: keys.label or recipe.columns.label or (() if len(recipe.outputs) < 2 else (name,))
        for name, keys in recipe.output_keys.items()
    }
    return Columns(
        labels={name: names for name, names in labels.items() if names},
        groups=recipe.groups,
        **recipe.columns.model_dump(exclude={"label"}, exclude_none=True),
    )


def _require_named(file: DataFile, recipe: Recipe) -> None:
    """The usual names are optional, but one that the recipe gives must be there."""
    named = {role: [name] for role, name in recipe.columns if isinstance(name, str)}
    named["label"] = [
        *recipe.columns.label,
        *(name for keys in recipe.output_keys.values() for name in keys.label),
    ]
    for role, names in named.items():
        if absent := [name for name in names if not file.has(name)]:
            raise NightroundError(
                f"{file.source} has no {file.noun} {listed(absent)}, which the recipe names as `{role}`. "
                f"Use one of: {listed(file.names)}."
            )


def _check_embedding(trial: Trial, tensor: str | None) -> None:
    if tensor and tensor not in trial.returned:
        raise NightroundError(
            f'{trial.export.path} has no output {tensor!r}. Set `features` under [sudo] to "inputs", '
            f'"projection" or one of: {listed(trial.returned)}.'
        )


def _assumptions(export: Export, inputs: tuple[InputSpec, ...]) -> Iterator[str]:
    for port, spec in zip(export.inputs, inputs, strict=True):
        if None in port.shape[1:] and None not in spec.shape:
            yield (
                f"The model takes {port.name!r} in several sizes, but the reference has only "
                f"{describe_shape(spec.shape)}, so the device will drop records of any other. "
                "If they vary in length, add `lengths` to the data."
            )


def _verifier(
    keys: VerifierKeys,
    inputs: tuple[InputSpec, ...],
    outputs: tuple[OutputSpec, ...],
    certified: ModelSpec,
    reference: Dataset,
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
    _check_on_reference(export, spec, outputs, reference, dict.fromkeys(spec.outputs, place))
    return GivenModel(keys.name or keys.path.stem, export.onnx, spec)


def _check_on_reference(
    export: Export,
    spec: ModelSpec,
    outputs: tuple[OutputSpec, ...],
    reference: Dataset,
    places: dict[str, str],
) -> None:
    try:
        predictions = Model(export.onnx, spec, outputs)(reference.inputs)
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise export.failure(error) from None
    for output in outputs:
        name = output.name
        checks.check_predictions(export.path, predictions[name], reference.labels[name], output, places[name])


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
