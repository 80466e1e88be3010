"""Learns a bundle's statistics from the reference, by scoring it as the device will score patients."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from nightround.bundle.ensemble import Answers
from nightround.bundle.manifest import Manifest
from nightround.bundle.specs import OutputSpec
from nightround.bundle.statistics import LabelledReference, Scales, Statistics, SudoScale
from nightround.errors import NightroundError
from nightround.estimator import ErrorModel
from nightround.scoring.admission import NO_GROUP
from nightround.scoring.records import Findings, score_records, sudo_values
from nightround.stats.arrays import Floats, Ints
from nightround.stats.baseline import Baseline
from nightround.stats.projection import Projection
from nightround.stats.scores import Scores
from nightround.stats.sudo import Exceedance, RowProbes
from nightround_models.building.answer_shares import fit_answer_shares
from nightround_models.building.baseline import fit_baseline
from nightround_models.building.chances import fit_calibration
from nightround_models.building.familiarity import Familiarity
from nightround_models.building.outcome_baseline import fit_outcome_baseline
from nightround_models.dataset import Dataset, number_in_order
from nightround_models.recipe import Recipe

MOST_PLAIN_FEATURES = 64
PROJECTED_FEATURES = 32
MOST_LABELLED_RECORDS = 5000


@dataclass(frozen=True)
class Fitted:
    statistics: Statistics
    labelled_reference: LabelledReference | None
    """None where SUDO cannot run."""
    notes: list[str]


def fit_statistics(
    recipe: Recipe,
    manifest: Manifest,
    answers: Answers,
    reference: Dataset,
    familiarity: Familiarity,
    error_models: list[ErrorModel],
    mismatch_margins: Sequence[float],
) -> Fitted:
    rng = np.random.default_rng(recipe.seed)
    sudo, features, labelled, notes = None, None, None, []
    if manifest.sudo:
        index = manifest.output_index(manifest.sudo.output)
        values = sudo_values(reference.inputs, answers, manifest)
        try:
            sudo = _sudo_scale(
                recipe, manifest.outputs[index], values, answers.certified[index], reference, rng
            )
        except ValueError as reason:
            notes.append(f"This bundle has no SUDO: {reason}.")
        else:
            features = sudo.projection(values)
            labelled = _labelled(features, answers, reference, manifest, index, rng)

    scales = Scales(
        novelty=familiarity.novelty,
        unfamiliar_above=familiarity.unfamiliar_above,
        may_be_missing=familiarity.may_be_missing,
        error_models=error_models,
        mismatch_margins=np.array(mismatch_margins),
        sudo=sudo,
        calibrations=[
            fit_calibration(manifest, *found, reference)
            for found in zip(
                manifest.outputs, error_models, answers.certified, answers.verifiers, strict=True
            )
        ],
        answer_shares=fit_answer_shares(
            [output.task for output in manifest.outputs],
            answers.certified,
            [reference.labels[output.name] for output in manifest.outputs],
            reference.session,
            number_in_order(reference.subject)[np.unique(reference.session, return_index=True)[1]],
        ),
    )
    findings = Findings(
        answers, answers.certified, familiarity.reference_stats, familiarity.reference_scores, features
    )
    scores = score_records(findings, manifest, scales).by_session(reference.session)
    group = np.full(len(reference), NO_GROUP)
    for index, name in enumerate(manifest.groups):
        group[reference.group == name] = index
    outcomes = [
        fit_outcome_baseline(
            output.task,
            predictions,
            reference.labels[output.name],
            session=reference.session,
            subject=reference.subject,
            tolerance=output.tolerance,
            groups=[group == index for index in range(len(manifest.groups))],
            regret_budget=recipe.revision.regret_budget,
            pool=manifest.pool,
        )
        for output, predictions in zip(manifest.outputs, answers.certified, strict=True)
    ]
    baselines = _baselines(scores, reference, group, manifest, scales, rng)
    _check_harm_can_be_raised(baselines, manifest, scales)
    return Fitted(Statistics(scales, baselines, outcomes), labelled, notes)


def _baselines(
    scores: Scores,
    reference: Dataset,
    group: Ints,
    manifest: Manifest,
    scales: Scales,
    rng: np.random.Generator,
) -> list[Baseline]:
    first_records = np.unique(reference.session, return_index=True)[1]
    subject, group = number_in_order(reference.subject)[first_records], group[first_records]
    cohorts = [np.full(len(group), True), *(group == index for index in range(len(manifest.groups)))]
    least_risk = [
        scales.error_models[index].floor
        if index < len(manifest.outputs)
        else min(scores.risk[:, index].min(), 0)
        for index in range(len(manifest.metrics))
    ]
    return [
        fit_baseline(
            scores[members],
            subject[members],
            tolerances=np.array([spec.tolerance for spec in manifest.metrics]),
            least_risk=np.array(least_risk),
            least_divergence=least_divergence(scales),
            harm_tests=len(cohorts) * len(manifest.metrics),
            rng=rng,
        )
        for members in cohorts
    ]


def _check_harm_can_be_raised(baselines: list[Baseline], manifest: Manifest, scales: Scales) -> None:
    """Else a device would say OK of a model that is always wrong."""
    worst = [
        scales.error_models[manifest.output_index(spec.output)].ceiling if spec.metric.counts_everyone else 1
        for spec in manifest.metrics
    ]
    for group, baseline in zip([None, *manifest.groups], baselines, strict=True):
        room = (worst - baseline.harm_above) * baseline.decoys.at_risk.mean(axis=0)
        for spec in compress(manifest.metrics, room <= baseline.harm_allowance):
            whom = f" in group {group!r}" if group else ""
            raise NightroundError(
                f"With {baseline.subjects} subjects in the reference{whom} and a tolerance of "
                f"{spec.tolerance:g}, no {spec.metric.label} of {spec.output!r} could ever raise `harm`. "
                "Add subjects to the reference, or lower that tolerance."
            )


def least_divergence(scales: Scales) -> Floats:
    """A floor for the reference's divergence, since a verifier may be a copy of the certified model."""
    return scales.mismatch_margins / 10


def _sudo_scale(
    recipe: Recipe,
    output: OutputSpec,
    values: Floats,
    predictions: Floats,
    reference: Dataset,
    rng: np.random.Generator,
) -> SudoScale:
    wanted = recipe.sudo.features
    projects = wanted == "projection" or (wanted != "inputs" and values.shape[1] > MOST_PLAIN_FEATURES)
    sample = rng.permutation(len(values))[:MOST_LABELLED_RECORDS]
    projection = Projection.fit(values[sample], PROJECTED_FEATURES if projects else None)
    labels, exceedance = reference.labels[output.name], None
    if not output.task.probabilities and output.threshold is not None:
        exceedance = Exceedance.fit(predictions, labels, output.threshold)
        predictions, labels = exceedance.probabilities(predictions), exceedance.classes(labels)
    probes = RowProbes.fit(projection(values), labels, predictions)
    return SudoScale(projection, replace(probes, cutoff=recipe.sudo.cutoff or probes.cutoff), exceedance)


def _labelled(
    features: Floats,
    answers: Answers,
    reference: Dataset,
    manifest: Manifest,
    output: int,
    rng: np.random.Generator,
) -> LabelledReference:
    rows = rng.permutation(len(reference))[:MOST_LABELLED_RECORDS]
    return LabelledReference(
        features=features[rows].astype(np.float32),
        labels=reference.labels[manifest.outputs[output].name][rows],
        subject=number_in_order(reference.subject[rows]),
        certified=answers.certified[output][rows].astype(np.float32),
        verifiers=answers.verifiers[output][:, rows].astype(np.float32),
    )
