"""From the models' answers to bounded scores, record by record."""

from dataclasses import dataclass

import numpy as np

from nightround.bundle.ensemble import Answers
from nightround.bundle.flatten import flatten
from nightround.bundle.manifest import Manifest
from nightround.bundle.records import Inputs
from nightround.bundle.specs import OutputSpec
from nightround.bundle.statistics import Scales, SudoScale
from nightround.metrics import METRICS, Cases
from nightround.stats.arrays import Array, Floats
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
    losses, divergence, disagreement, mismatch = [], [], [], []
    for index, (output, model) in enumerate(zip(manifest.outputs, scales.error_models, strict=True)):
        task, told, verifiers = output.task, reported[index], answers.verifiers[index]
        losses.append(model.expected_loss(task, told, verifiers, findings.novelty))
        divergence.append(np.minimum(task.distance(told, verifiers).mean(axis=0), model.ceiling))
        differs = task.decide(told) != task.decide(verifiers.mean(axis=0))
        disagreement.append(differs.reshape(len(told), -1).any(axis=1))
        matches = np.abs(told - answers.certified[index]) <= scales.mismatch_margins[index]
        mismatch.append(~matches.all(axis=1))

    cases = {
        output.name: _expected_cases(output, *found)
        for output, *found in zip(manifest.outputs, reported, answers.verifiers, losses, strict=True)
    }
    risks = [METRICS[spec.kind].ratio(cases[spec.output]) for spec in manifest.metrics]

    sudo: Floats = np.zeros((len(findings.novelty), 3, 0))
    if manifest.sudo and scales.sudo and findings.features is not None:
        sudo = _sudo(scales.sudo, findings.features, reported[manifest.output_index(manifest.sudo.output)])
    return Scores(
        risk=np.column_stack([risk for risk, _ in risks]),
        at_risk=np.column_stack([at_risk for _, at_risk in risks]),
        divergence=np.column_stack(divergence),
        disagreement=np.column_stack(disagreement).astype(float),
        unfamiliar=(findings.novelty > scales.unfamiliar_above).astype(float),
        mismatch=np.any(mismatch, axis=0).astype(float),
        channel_stats=findings.channel_stats.clip(-CHANNEL_STAT_LIMIT, CHANNEL_STAT_LIMIT),
        sudo=sudo,
    )


def observed_cases(output: OutputSpec, told: Floats, labels: Array) -> Cases:
    loss = output.task.loss(told, labels)
    if output.kind != "classification":
        return Cases(loss, loss * 0, loss * 0)
    return Cases(loss, 1.0 * (output.task.decide(told) == output.positive), 1.0 * (labels == output.positive))


def _expected_cases(output: OutputSpec, told: Floats, verifiers: Floats, loss: Floats) -> Cases:
    if output.kind != "classification":
        return Cases(loss, loss * 0, loss * 0)
    called = 1.0 * (output.task.decide(told) == output.positive)
    return Cases(loss, called, _chance_positive(output, told, verifiers, loss))


def _chance_positive(output: OutputSpec, told: Floats, verifiers: Floats, loss: Floats) -> Floats:
    """The estimate says how likely a mistake is, and the verifiers say which."""
    belief, decided = verifiers.mean(axis=0).clip(1e-6, 1 - 1e-6), output.task.decide(told)
    loss = loss.clip(0, 1)[:, np.newaxis]
    chosen = np.arange(output.width) == decided[:, np.newaxis]
    rivals = np.where(chosen, 0, belief)
    chance = np.where(chosen, 1 - loss, loss * rivals / rivals.sum(axis=1, keepdims=True))
    return chance[:, output.positive]


def _sudo(scale: SudoScale, features: Floats, told: Floats) -> Floats:
    probabilities = scale.probabilities(told)
    exact = scale.probes.discrepancy(features, probabilities)
    discrepancy = np.round(exact * DISCREPANCY_STEPS) / DISCREPANCY_STEPS
    cells = np.zeros((len(told), 3, INTERVALS))
    powers = np.column_stack([np.ones(len(told)), discrepancy, discrepancy**2])
    cells[np.arange(len(told)), :, scale.probes.interval(probabilities)] = powers
    return cells
