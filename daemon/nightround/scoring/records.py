"""From the models' answers to bounded scores, record by record."""

from dataclasses import dataclass

import numpy as np

from nightround.bundle.ensemble import Answers
from nightround.bundle.flatten import flatten
from nightround.bundle.manifest import Manifest
from nightround.bundle.records import Inputs
from nightround.bundle.statistics import Scales, SudoScale
from nightround.scoring.cases import Expectation
from nightround.stats.arrays import Floats
from nightround.stats.novelty import CHANNEL_STAT_LIMIT
from nightround.stats.scores import Scores
from nightround.stats.sudo import INTERVALS

DISCREPANCY_STEPS = 64  # a range may hold one session of a pool, so its value must not be a fingerprint


@dataclass(frozen=True)
class Findings:
    """All that is known of some records."""

    answers: Answers
    reported: list[Floats]
    """Per output, what the clinic was told."""
    channel_stats: Floats
    novelty: Floats
    features: Floats | None


def sudo_values(inputs: Inputs, answers: Answers, manifest: Manifest) -> Floats:
    """What SUDO's features are projected from."""
    return answers.embedding if answers.embedding.shape[1] else flatten(inputs, manifest.inputs)


def score_records(findings: Findings, manifest: Manifest, scales: Scales) -> Scores:
    answers, reported = findings.answers, findings.reported
    tasks = [output.task for output in manifest.outputs]
    expected, divergence, disagreement, mismatch = {}, [], [], []
    for index, (output, model) in enumerate(zip(manifest.outputs, scales.error_models, strict=True)):
        task, told, verifiers = tasks[index], reported[index], answers.verifiers[index]
        loss = model.expected_loss(task, told, verifiers, findings.novelty, findings.channel_stats)
        calibration = scales.calibrations[index] if scales.calibrations else np.empty(0)
        expected[output.name] = Expectation(
            task, model, calibration, told, verifiers, findings.channel_stats, loss
        )
        divergence.append(np.minimum(task.distance(told, verifiers).mean(axis=0), model.ceiling))
        disagreement.append(task.disagree(told, verifiers.mean(axis=0)))
        mismatch.append(~(task.deviation(told, answers.certified[index]) <= scales.mismatch_margins[index]))

    terms = [
        spec.terms(
            expected[spec.output].cases(spec.part_in(manifest.outputs[manifest.output_index(spec.output)]))
        )
        for spec in manifest.metrics
    ]
    fields = {
        key: values
        for spec, (_, _, *own) in zip(manifest.metrics, terms, strict=True)
        for key, values in zip(spec.field_keys, own, strict=True)
    }
    sudo: Floats = np.zeros((len(findings.novelty), 3, 0))
    if manifest.sudo and scales.sudo and findings.features is not None:
        sudo = _sudo(scales.sudo, findings.features, reported[manifest.output_index(manifest.sudo.output)])
    unfamiliar = (findings.novelty > scales.unfamiliar_above) | scales.novelty.is_strange(
        answers.verifier_embedding
    )
    return Scores(
        risk=np.column_stack([each[0] for each in terms]),
        at_risk=np.column_stack([each[1] for each in terms]),
        divergence=np.column_stack(divergence),
        disagreement=np.column_stack(disagreement).astype(float),
        unfamiliar=unfamiliar.astype(float),
        mismatch=np.any(mismatch, axis=0).astype(float),
        channel_stats=findings.channel_stats.astype(np.float32, order="C").clip(
            -CHANNEL_STAT_LIMIT, CHANNEL_STAT_LIMIT
        ),
        sudo=sudo,
        metric_fields=np.column_stack([*fields.values()]) if fields and scales.calibrations else np.empty(0),
        answers=scales.answer_shares.given(tasks, reported) if scales.answer_shares else np.empty(0),
    )


def _sudo(scale: SudoScale, features: Floats, told: Floats) -> Floats:
    probabilities = scale.probabilities(told)
    exact = scale.probes.discrepancy(features, probabilities)
    discrepancy = np.round(exact * DISCREPANCY_STEPS) / DISCREPANCY_STEPS
    sums = np.zeros((len(told), 3, INTERVALS))
    powers = np.column_stack([np.ones(len(told)), discrepancy, discrepancy**2])
    sums[np.arange(len(told)), :, scale.probes.interval(probabilities)] = powers
    return sums
