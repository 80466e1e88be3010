"""Weights for an average of models."""

import numpy as np
from scipy.optimize import nnls

from nightround.stats.arrays import Floats

EVENNESS = 0.01  # the pull towards equal weights, where the data hardly tell the models apart


def best_blend(errors: Floats, evenness: float = EVENNESS) -> Floats:
    """Weights that sum to 1 and minimise the squares of the blended errors, given as (models, cases)."""
    gram = errors.astype(float) @ errors.T
    gram += (evenness * gram.diagonal().min() + 1e-9 * gram.trace() + 1e-30) * np.eye(len(gram))
    root = np.linalg.cholesky(gram)
    weights, _ = nnls(root.T, np.linalg.solve(root, np.full(len(gram), gram.trace())))
    return np.asarray(weights / weights.sum())
