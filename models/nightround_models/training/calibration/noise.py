"""Heteroscedastic noise: how the size of a measurement's error depends on the inputs."""

import numpy as np

from nightround.estimator.features import noise_inputs
from nightround.stats.arrays import Floats, Ints

PENALTIES = (3, 10, 30, 100, 300, 1000)  # in subjects
FOLDS = 5
MOST_RECORDS = 5000
CLEAR_GAIN = 1.0  # standard errors, over even noise


def fit_noise_slopes(channel_stats: Floats, errors: Floats, subject: Ints) -> Floats | None:
    """A gamma regression of the absolute errors on the channel statistics, where it predicts them."""
    rows = slice(None, None, 1 + len(errors) // MOST_RECORDS)
    inputs, subject = noise_inputs(channel_stats[rows]).astype(float), subject[rows]
    subjects = len(np.unique(subject))
    if not errors[rows].any() or subjects < 2 * FOLDS:
        return None
    errors = np.minimum(errors[rows] / errors[rows].mean(), 10)
    varies = inputs.std(axis=0) > 0
    design = np.column_stack([np.ones(len(errors)), inputs[:, varies]])

    def held_out_gain(penalty: float) -> Floats:
        """In the log-likelihood of each subject."""
        scores = np.empty(len(errors))
        for held in subject % FOLDS == np.arange(FOLDS)[:, np.newaxis]:
            scores[held] = design[held] @ _gamma_regression(design[~held], errors[~held], penalty / subjects)
        return np.bincount(subject, errors - scores - errors * np.exp(-scores)).astype(float)

    gains = {penalty: held_out_gain(penalty) for penalty in PENALTIES}
    best = max(gains, key=lambda penalty: gains[penalty].sum())
    if gains[best].sum() <= CLEAR_GAIN * gains[best].std() * len(gains[best]) ** 0.5:
        return None
    slopes = np.zeros(inputs.shape[1])
    slopes[varies] = _gamma_regression(design, errors, best / subjects)[1:]
    return slopes


def _gamma_regression(design: Floats, errors: Floats, penalty: float) -> Floats:
    from sklearn.linear_model import GammaRegressor  # slow to import

    model = GammaRegressor(alpha=penalty).fit(design[:, 1:], errors + 1e-6)
    return np.append(model.intercept_, model.coef_)
