"""What every pool adds up, beside the alarms' own fields."""

from nightround.alarms import PoolField
from nightround.stats.baseline import Baseline
from nightround.stats.scores import Scores


def cohort_fields(scores: Scores, baseline: Baseline) -> dict[str, PoolField]:
    return {
        "risk": PoolField(scores.risk, "The estimated error, for each tolerance."),
        "at_risk": PoolField(scores.at_risk, "The sessions that each tolerance is expected to apply to."),
        "risk_squared": PoolField(
            (scores.risk - baseline.risk * scores.at_risk) ** 2,
            "The estimated error's square, which gives its uncertainty.",
        ),
    }


def everyones_fields(scores: Scores) -> dict[str, PoolField]:
    """A subgroup goes without these: each would be one more view of its patients."""
    meaning = (
        "For the other metrics: the expected confusion matrix, and the scores' mean and spread by class."
    )
    metric_fields = {"metric_fields": PoolField(scores.metric_fields, meaning)}
    return (metric_fields if scores.metric_fields.shape[1] else {}) | {
        "divergence": PoolField(scores.divergence, "How far the verifiers were from the certified model."),
        "disagreement": PoolField(
            scores.disagreement, "The sessions that the verifiers would have decided differently."
        ),
        "unfamiliar": PoolField(scores.unfamiliar, "The sessions whose inputs were unlike the reference."),
        "sudo": PoolField(
            scores.sudo,
            "The predictions in each tenth of the probability scale, and how mixed SUDO found them.",
        ),
    }
