"""Which cells a tally has, how a session fills them, and which alarm each cell of evidence serves."""

from typing import NamedTuple

import numpy as np

from nightround.bundle.manifest import Manifest
from nightround.stats.alarms import STAKES, evidence
from nightround.stats.arrays import Floats
from nightround.stats.baseline import DIVERGENCE_MULTIPLE, MISMATCHED, Baseline
from nightround.stats.scores import Scores
from nightround.stats.sudo import INTERVALS
from nightround.stats.tally import Layout
from nightround.vocabulary import AlarmName, Level

SUBGROUP_CELLS = ("risk", "at_risk", "risk_squared", "evidence")


class Test(NamedTuple):
    alarm: AlarmName
    level: Level
    measure: int | None = None
    output: int | None = None


def sequential_tests(manifest: Manifest, subgroup: bool = False) -> list[Test]:
    """The tests that draw evidence from each session, in the order of their cells."""
    harm = [
        Test(AlarmName.HARM, Level.ALERT, index, manifest.output_index(measure.output))
        for index, measure in enumerate(manifest.metrics)
    ]
    if subgroup:
        return harm
    divergence = [
        Test(AlarmName.DIVERGENCE, level, output=index)
        for level in _divergence_multiples(manifest)
        for index in range(len(manifest.outputs))
    ]
    return [*harm, *divergence, Test(AlarmName.MISMATCH, Level.ALERT), Test(AlarmName.NOVELTY, Level.WATCH)]


def describe(manifest: Manifest, subgroup: bool = False) -> dict[str, tuple[tuple[int, ...], str]]:
    """The shape and the meaning of each run of cells. Every cell is a sum over the pool's sessions."""
    measures, outputs = (len(manifest.metrics),), (len(manifest.outputs),)
    cells = {
        "risk": (measures, "The estimated error, for each tolerance."),
        "at_risk": (measures, "The sessions that each tolerance is expected to apply to."),
        "risk_squared": (measures, "The estimated error's square, which gives its uncertainty."),
        "divergence": (outputs, "How far the verifiers were from the certified model."),
        "disagreement": (outputs, "The sessions that the verifiers would have decided differently."),
        "unfamiliar": ((), "The sessions whose inputs were unlike the reference."),
        "channel_stats": (
            (3, len(manifest.channels)),
            "How far each input's level, spread and gaps were from the reference, as capped ranks.",
        ),
        "sudo": (
            (3, INTERVALS if manifest.sudo else 0),
            "The predictions in each tenth of the probability scale, and how mixed SUDO found them.",
        ),
        "evidence": (
            (len(sequential_tests(manifest, subgroup)), len(STAKES)),
            "The evidence for each alarm.",
        ),
    }
    return {name: cells[name] for name in SUBGROUP_CELLS} if subgroup else cells


def layout(manifest: Manifest, subgroup: bool = False) -> Layout:
    return Layout({name: shape for name, (shape, _) in describe(manifest, subgroup).items()})


def fill(scores: Scores, manifest: Manifest, baseline: Baseline, subgroup: bool) -> dict[str, Floats]:
    """Each session's share of each run of cells."""
    tested = [baseline.harm_evidence(scores)]
    if not subgroup:
        tested += [
            baseline.divergence_evidence(scores, each) for each in _divergence_multiples(manifest).values()
        ]
        tested += [
            evidence(scores.mismatch[:, np.newaxis], 0, MISMATCHED),
            baseline.unfamiliar_evidence(scores),
        ]
    return {
        **vars(scores),
        "risk_squared": (scores.risk - baseline.risk * scores.at_risk) ** 2,
        "evidence": np.concatenate(tested, axis=1),
    }


def _divergence_multiples(manifest: Manifest) -> dict[Level, float]:
    limit = {Level.ALERT: manifest.divergence_limit} if manifest.divergence_limit else {}
    return {Level.WATCH: DIVERGENCE_MULTIPLE, **limit}
