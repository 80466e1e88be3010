"""Everything that a recipe names, read and checked against each other."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nightround.bundle.inputs import InputSpec
from nightround.bundle.runtime import Model
from nightround.bundle.specs import Columns, ModelSpec, OutputSpec
from nightround.errors import NightroundError
from nightround.stats.arrays import Floats
from nightround_models.dataset import Dataset, number_in_order
from nightround_models.intake import checks
from nightround_models.intake.data.naming import require_named
from nightround_models.intake.data.opening import open_data
from nightround_models.intake.model.certified import (
    CertifiedModel,
    Predictor,
    mismatch_margins,
    read_certified,
)
from nightround_models.intake.model.export import Export
from nightround_models.intake.model.probe import probe_export
from nightround_models.intake.model.sources import verifier_output
from nightround_models.recipe import Recipe, VerifierKeys

SAME_ANSWERS = 1e-3  # of the mismatch margin


@dataclass(frozen=True)
class GivenModel:
    name: str
    onnx: bytes
    """Empty for a closed model."""
    spec: ModelSpec


@dataclass(frozen=True)
class Materials:
    inputs: tuple[InputSpec, ...]
    outputs: tuple[OutputSpec, ...]
    certified: GivenModel
    predict: Predictor | None
    """The certified model, ready to run, unless only its answers are known."""
    mismatch_margins: list[float]
    verifiers: tuple[GivenModel, ...]
    reference: Dataset
    train: Dataset | None
    """Both hold the certified model's answers. This one may lack labels."""
    columns: Columns
    notes: tuple[str, ...]
    """What was assumed, or should be known, without being a reason to refuse."""


def prepare(recipe: Recipe) -> Materials:
    notes: list[str] = []
    model, file, reference = read_certified(recipe, notes)
    reader, has_twin = model.reader, bool(model.export and reference.answers)
    reference = model.with_answers(reference, "the reference")
    places = {output.name: recipe.place_of(output.name) for output in reader.outputs}
    name = f"the model saved in {recipe.reference}" if has_twin else model.name
    notes += _check_on_reference(name, reference.answers, model, reference, places)
    for output in reader.outputs:
        answers, labels = reference.answers[output.name], reference.labels[output.name]
        notes += checks.label_notes(answers, labels, output, places[output.name])
    margins = [output.task.mismatch_margin(reference.answers[output.name]) for output in reader.outputs]
    if has_twin:
        margins = mismatch_margins(model, reference, notes)
    notes += _export_notes(model.export) if model.export else [_what_is_lost(model)]
    verifiers = tuple(_verifier(keys, model, reference, notes) for keys in recipe.verifiers)

    train = _train(recipe, model, reference, file.has(reader.columns.subject))
    if train and not train.labels:
        notes.append(
            f"{recipe.train} has no labels, so the verifiers learn from the certified model's answers."
        )
    if recipe.train_share:
        train, reference = _set_aside(reference, recipe.train_share, recipe.seed)
        notes.append(f"Set aside {train.sessions:,} sessions of the reference to train verifiers on.")
    left = f"{recipe.reference}, less its `train_share`," if recipe.train_share else str(recipe.reference)
    checks.refuse_too_little(reference, recipe.groups, left)
    return Materials(
        inputs=tuple(reader.inputs),
        outputs=tuple(reader.outputs),
        certified=GivenModel("certified", model.export.onnx if model.export else b"", model.spec),
        predict=model.predict,
        mismatch_margins=margins,
        verifiers=verifiers,
        reference=reference,
        train=train,
        columns=reader.columns,
        notes=tuple(notes),
    )


def _what_is_lost(model: CertifiedModel) -> str:
    simulated = "" if model.predict else " Faults are simulated on a stand-in that imitates its answers."
    return (
        "The bundle does not hold the certified model, so `mismatch` cannot be raised: a wrong or damaged "
        f"model on the device shows only if its answers get worse.{simulated}"
    )


def _export_notes(export: Export) -> Iterator[str]:
    if export.may_saturate:
        yield (
            f"{export.path.name} has int8 weights of the full range. An x86 processor without VNNI gives "
            "other answers for those than other processors do, and the device would then fail its "
            "self-test. Build on the device's kind of processor, or quantise with reduce_range=True."
        )


def _verifier(
    keys: VerifierKeys, certified: CertifiedModel, reference: Dataset, notes: list[str]
) -> GivenModel:
    export, reader = Export.load(keys.path), certified.reader
    probe = probe_export(export, reader.inputs, reference.inputs, reader.columns, keys.inputs)
    place = f'in its entry, as in verifiers = [{{path = "{keys.path.name}", KEY = VALUE}}]'
    spec = probe.spec(
        {
            out.name: verifier_output(probe, out, reader.sources[out.name], keys.source_keys(out.name), place)
            for out in reader.outputs
        }
    )
    try:
        answers = Model(export.onnx, spec, reader.outputs)(reference.inputs)
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise export.failure(error) from None
    notes += _check_on_reference(probe.model, answers, certified, reference, dict.fromkeys(answers, place))
    notes += _export_notes(export)
    if all(
        np.abs(answers[out.name] - (own := reference.answers[out.name])).max()
        <= SAME_ANSWERS * out.task.mismatch_margin(own)
        for out in reader.outputs
    ):
        notes.append(
            f"The verifier {keys.path.name} gives the same answers as the certified model, so it can never "
            "contradict it. Use a model that was trained apart, or add `train`."
        )
    return GivenModel(keys.name or keys.path.stem, export.onnx, spec)


def _check_on_reference(
    name: str,
    answers: Mapping[str, Floats],
    certified: CertifiedModel,
    reference: Dataset,
    places: Mapping[str, str],
) -> Iterator[str]:
    """Refuses a model that cannot be right, and yields a note on one that seems not to be."""
    for output in certified.reader.outputs:
        predictions, labels = answers[output.name], reference.labels[output.name]
        checks.check_predictions(name, predictions, labels, output, places[output.name])
        if not checks.beats_a_constant(predictions, labels, output):
            yield (
                f"The output {output.name!r} of {name} is no better than a constant on the reference. "
                "Check the order, the units and the preprocessing of the inputs."
            )


def _train(recipe: Recipe, model: CertifiedModel, reference: Dataset, has_subjects: bool) -> Dataset | None:
    if recipe.train is None:
        return None
    if (
        isinstance(recipe.train, Path)
        and isinstance(recipe.reference, Path)
        and recipe.train.resolve() == recipe.reference.resolve()
    ):
        raise NightroundError(
            "`train` and `reference` are the same file, but the reference must never be trained on. "
            "Split the data by subject into two files."
        )
    reader = model.reader
    file = open_data(recipe.train, reader.names)
    require_named(file, recipe, ("subject", "session", "lengths"))
    train = reader.read_file(file, labelled=None)
    checks.refuse_infinite(train.inputs, recipe.train)
    paths = f"train ({recipe.train}) and reference ({recipe.reference})"
    if has_subjects and file.has(reader.columns.subject):
        checks.refuse_shared_subjects(train, reference, paths)
    checks.refuse_copied_records(train, reference, paths)
    train = model.with_answers(train, str(recipe.train))
    for output in reader.outputs:
        if not (fine := output.task.well_formed(train.answers[output.name])).all():
            raise NightroundError(
                f"{recipe.train}, record {fine.argmin() + 1}: the model's answer is not "
                f"{output.task.prediction_form}. Correct that record, or remove it."
            )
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
