"""Mistakes in the maker's data that would make a bundle wrong without making it fail."""

from collections import Counter
from collections.abc import Iterator, Sequence
from hashlib import blake2b

import numpy as np

from nightround.bundle import records
from nightround.bundle.records import Inputs
from nightround.bundle.specs import OutputSpec
from nightround.errors import NightroundError
from nightround.stats.arrays import Array, Floats
from nightround.tasks.names import plain
from nightround_models.dataset import Dataset
from nightround_models.intake.data.files import listed
from nightround_models.intake.model.sources import not_probabilities

BEYOND_CHANCE = 5  # standard errors
FEWEST_OF_A_CLASS = 10
FEWEST_SUBJECTS = 5
MOST_VALUES = 4_000_000  # of many large masks, some are enough
UNLIKE_ERRORS = 5  # times
COPIED_SHARE = 0.05  # of the reference, beyond the records that are alike by chance
SPLIT = "Split the data by subject, so that each is in one file."


def refuse_infinite(inputs: Inputs, path: object) -> None:
    for name, column in inputs.items():
        infinite = np.zeros(len(column), bool)
        for rows, block in records.blocks({name: column}):
            infinite[rows] = np.isinf(block[name]).reshape(len(block[name]), -1).any(axis=1)
        if infinite.any():
            raise NightroundError(
                f"{path}, record {infinite.argmax() + 1}: {name!r} has a value that is infinite, or too "
                "large for the model's type. Correct it, or write NaN if it is missing."
            )


def refuse_too_little(reference: Dataset, groups: Sequence[str], name: str) -> None:
    """Below this no spread can be measured at all. `build` says what a larger reference can detect."""
    if (subjects := len(np.unique(reference.subject))) < FEWEST_SUBJECTS:
        raise NightroundError(
            f"{name} has too few subjects ({subjects}) to fit an alarm to. "
            "Add more, or check that the column for `subject` tells patients apart."
        )
    fingerprints = _fingerprints(reference.inputs)
    first = next(fingerprints)
    if all(each == first for each in fingerprints):
        raise NightroundError(f"{name} has the same inputs in every record. Check how it was saved.")
    if absent := [group for group in groups if not np.any(reference.group == group)]:
        raise NightroundError(
            f"{name} has no record of the group {listed(absent)}. Add some, or remove it from `groups`."
        )


def refuse_shared_subjects(train: Dataset, reference: Dataset, paths: str) -> None:
    trained_on = {plain(str(subject)) for subject in np.unique(train.subject).tolist()}
    if shared := [each for each in np.unique(reference.subject).tolist() if plain(str(each)) in trained_on]:
        raise NightroundError(
            f"{len(shared):,} of the subjects are in both {paths}: {listed(shared, 3)}. The verifiers "
            f"would look better on the reference than on new patients. {SPLIT}"
        )


def refuse_copied_records(train: Dataset, reference: Dataset, paths: str) -> None:
    """Coarse inputs repeat by chance, about as often between the files as within `train`."""
    seen = Counter(_fingerprints(train.inputs))
    by_chance = sum(count for count in seen.values() if count > 1) / len(train)
    copied = sum(fingerprint in seen for fingerprint in _fingerprints(reference.inputs))
    noise = BEYOND_CHANCE * np.sqrt(by_chance * (1 - by_chance) * (1 / len(train) + 1 / len(reference)))
    if copied / len(reference) > by_chance + noise + COPIED_SHARE:
        raise NightroundError(
            f"{copied:,} of the {len(reference):,} reference records are in both {paths}. The reference must "
            f"never be trained on. {SPLIT}"
        )


def _fingerprints(inputs: Inputs) -> Iterator[bytes]:
    for parts in zip(*inputs.values(), strict=True):
        yield blake2b(b"".join(part.tobytes() for part in parts), digest_size=12).digest()


def check_groups(reference: Dataset, groups: Sequence[str], path: object) -> Iterator[str]:
    """Refuses a declared group that the reference lacks, and yields a note on those not declared."""
    if not groups:
        return
    if reference.group is None:
        raise NightroundError(
            f"The recipe declares `groups`, but {path} has no `group`. "
            "Add it, or give its name as `group` under [columns]."
        )
    present = set(reference.group.tolist()) - {""}
    if absent := [group for group in groups if group not in present]:
        raise NightroundError(
            f"{path} has no record of the group {listed(absent)}. It has {listed(sorted(present))}. "
            "Correct `groups`."
        )
    if others := sorted(present - set(groups)):
        yield (
            f"The reference also has the group {listed(others, 5)}. The device drops a session of a group "
            "that is not declared, so add it to `groups` or send such sessions without one."
        )


def check_predictions(model: str, predictions: Floats, labels: Array, spec: OutputSpec, place: str) -> None:
    finite = np.isfinite(predictions).all(axis=1)
    if not finite.all():
        raise NightroundError(
            f"The output of {model} is NaN or infinity for {np.count_nonzero(~finite):,} reference records, "
            f"first for record {finite.argmin() + 1}. If they have missing values, fill those in as the "
            "application does, or export the imputer with the model."
        )
    if not spec.task.well_formed(predictions).all():
        raise not_probabilities(f"The output of {model}", predictions, place)
    if spec.task.exclusive and (pair := _swapped_classes(predictions, labels)):
        one, other = (spec.classes[at] for at in pair)
        raise NightroundError(
            f"The output of {model} does worse than chance at telling {one!r} from {other!r} on the "
            "reference, so its columns seem to be in another order. List `classes` in the model's order "
            f"{place}, and check the order of the inputs."
        )


def label_notes(predictions: Floats, labels: Array, spec: OutputSpec, place: str) -> Iterator[str]:
    task = spec.task
    if task.probabilities:
        present = np.bincount(labels, minlength=spec.width) > 0 if task.exclusive else labels.any(axis=0)
        seen = np.ravel(present.reshape(task.parts, -1).any(axis=1))
        if absent := [name for name, found in zip(task.part_names, seen, strict=True) if not found]:
            yield (
                f"The reference has no case of {listed(absent, 8)}, so the estimate may miss errors on such "
                "patients if they become common. Add some."
            )
    elif task.parts > 1 and all(len(values) == 1 for values in spec.tolerances.values()):
        errors = task.part_losses(predictions, labels).mean(axis=0)
        if errors.max() > UNLIKE_ERRORS * errors.min():
            yield (
                f"One tolerance covers the mean error of {listed(task.part_names, 8)}, whose errors run from "
                f"{errors.min():.3g} to {errors.max():.3g}. If their units differ, give each an "
                f"[outputs.NAME] with its `tensor_columns`, in place of the keys {place}."
            )


def beats_a_constant(predictions: Floats, labels: Array, spec: OutputSpec) -> bool:
    """By squared error, or for a classifier by leaning clearly towards the true class."""
    step = max(1, labels.size // MOST_VALUES)
    predictions, truth = predictions[::step], spec.task.targets(labels[::step])
    deviations = truth - truth.mean(axis=0)
    if not spec.task.probabilities:
        return bool(np.square(predictions - truth).sum() < np.square(deviations).sum())
    agreement = (deviations * (predictions - predictions.mean(axis=0))).sum(axis=1)
    return bool(agreement.mean() > 2 * agreement.std() / np.sqrt(len(agreement)))


def _swapped_classes(predictions: Floats, labels: Array) -> tuple[int, int] | None:
    """Two classes whose records each lean clearly further to the other's column than its own do."""
    common = np.flatnonzero(np.bincount(labels) >= FEWEST_OF_A_CLASS)
    if len(common) < 2:
        return None
    leads = [predictions[labels == at][:, [at]] - predictions[labels == at][:, common] for at in common]
    mean = np.array([lead.mean(axis=0) for lead in leads])
    variance = np.array([lead.var(axis=0) / len(lead) for lead in leads])
    score = (mean + mean.T) / np.sqrt(variance + variance.T + 1e-12)
    one, other = np.unravel_index(score.argmin(), score.shape)
    return (int(common[one]), int(common[other])) if score[one, other] < -BEYOND_CHANCE else None
