"""How well logits rank the outcomes. Higher is better."""

import numpy as np

from nightround.stats.arrays import Bools, Floats


def auroc(scores: Floats, positive: Bools) -> float:
    """The chance that a positive scores above a negative; ties count half."""
    positives, negatives = np.sort(scores[positive]), np.sort(scores[~positive])
    below = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return int(below.sum()) / (2 * len(positives) * len(negatives))


def mean_auroc(scores: Floats, targets: Floats) -> float:
    """Averaged over the classes or labels that are both present and absent. NaN if there is none."""
    areas = [
        auroc(column, positive)
        for column, positive in zip(scores.T, targets.T > 0, strict=True)
        if 0 < np.count_nonzero(positive) < len(positive)
    ]
    return sum(areas) / len(areas) if areas else np.nan
