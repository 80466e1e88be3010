"""Online revision of a binary model, with covariates and a second model if there are any."""

import numpy as np

from nightround.stats.arrays import Array, Floats
from nightround.stats.logistic import Logistic, log_loss, logit, sigmoid
from nightround.stats.revision.recursion import MARBLR, Jumps, Recursion
from nightround.stats.revision.regret import curvature_of, type_one_bound, widest_prior

NEGLIGIBLE_PRECISION = 1e-9  # keeps the initial fit solvable when columns repeat each other


class Reviser:
    """Starts from a labelled recalibration set, and learns from each batch of outcomes.

    `probability` is the model's for the outcome 1, and `second` another model's, which may be retrained as
    time goes on. `covariates` has a row per record. Later calls take the same kinds of argument. The prior
    is the widest whose Type I bound over `horizon` records, arriving `batch_size` at a time, stays below
    `regret_budget` times the locked model's log loss.

    >>> rng = np.random.default_rng(0)
    >>> p = rng.uniform(0.05, 0.95, 600)
    >>> reviser = Reviser(p[:100], rng.random(100) < p[:100])
    >>> for batch in p[100:].reshape(50, 10):  # in the field, the outcome is half as common
    ...     reviser.update(batch, rng.random(10) < batch / 2)
    >>> bool(reviser.predict([0.8])[0] < 0.55 and reviser.regret < 0 < reviser.regret_bound)
    True
    """

    def __init__(
        self,
        probability: Floats,
        labels: Array,
        *,
        covariates: Floats | None = None,
        second: Floats | None = None,
        jumps: Jumps = MARBLR,
        regret_budget: float = 0.05,
        horizon: int = 500,
        batch_size: int = 1,
    ) -> None:
        columns = _columns(probability, covariates, second)
        labels = _checked(labels, len(columns))
        if len(np.unique(labels)) < 2:
            raise ValueError("the recalibration set must hold both outcomes")
        self._centre, self._scale = columns.mean(axis=0), columns.std(axis=0)
        if not np.ptp(columns, axis=0).all():
            raise ValueError("every probability and covariate must vary within the recalibration set")
        rows, weights = self.rows(probability, covariates, second), np.ones(len(labels))
        mean = np.zeros(rows.shape[1])
        fitted = len(mean) - (second is not None)  # the second model has yet to earn its weight
        flat = NEGLIGIBLE_PRECISION * np.eye(len(mean))
        mean[:fitted] = Logistic(mean[:fitted], flat[:fitted, :fitted], rows[:, :fitted], labels).mode()
        self.budget = regret_budget * float(log_loss(rows @ mean, labels).mean())
        """In nats a record."""
        self.curvature = curvature_of(rows, weights)
        shape = np.linalg.inv(Logistic(mean, flat, rows, labels).hessian(mean))
        covariance = widest_prior(shape, jumps, self.curvature, self.budget, horizon, batch_size)
        self.recursion = Recursion(mean, covariance, jumps)
        self.posterior = self.recursion.start()
        self.regret = 0.0
        """The log loss so far, less the locked model's. Negative when revision has helped."""
        self.records = self.batches = 0

    @property
    def regret_bound(self) -> float:
        prior = self.recursion
        return type_one_bound(prior.prior_covariance, prior.jumps, self.curvature, self.records, self.batches)

    def predict(
        self, probability: Floats, covariates: Floats | None = None, second: Floats | None = None
    ) -> Floats:
        return self.recursion.predict(self.posterior, self.rows(probability, covariates, second))

    def locked(
        self, probability: Floats, covariates: Floats | None = None, second: Floats | None = None
    ) -> Floats:
        """What the initial fit predicts, having learnt nothing since."""
        return sigmoid(self.rows(probability, covariates, second) @ self.recursion.prior_mean)

    def update(
        self,
        probability: Floats,
        labels: Array,
        covariates: Floats | None = None,
        second: Floats | None = None,
    ) -> None:
        rows = self.rows(probability, covariates, second)
        labels = _checked(labels, len(rows))
        revised = log_loss(logit(self.recursion.predict(self.posterior, rows)), labels)
        self.regret += float((revised - log_loss(rows @ self.recursion.prior_mean, labels)).sum())
        self.posterior = self.recursion.update(self.posterior, rows, labels, converge=True)
        self.records += len(rows)
        self.batches += 1

    def rows(
        self, probability: Floats, covariates: Floats | None = None, second: Floats | None = None
    ) -> Floats:
        """What the coefficients multiply: 1, then the logit, covariates and second logit, standardised."""
        columns = _columns(probability, covariates, second)
        if columns.shape[1] != len(self._centre):
            raise ValueError("give the same covariates and second model as for the recalibration set")
        return np.column_stack([np.ones(len(columns)), (columns - self._centre) / self._scale])


def _columns(probability: Floats, covariates: Floats | None, second: Floats | None) -> Floats:
    models = [np.asarray(given, float) for given in (probability, second) if given is not None]
    if not all(model.ndim == 1 and ((model >= 0) & (model <= 1)).all() for model in models):
        raise ValueError("give one probability per record, between 0 and 1")
    first, *others = map(logit, models)
    columns = np.column_stack([first, *([] if covariates is None else [covariates]), *others])
    if not np.isfinite(columns).all():
        raise ValueError("covariates must be finite: fill in the missing ones first")
    return columns


def _checked(labels: Array, records: int) -> Floats:
    labels = np.asarray(labels, float)
    if labels.shape != (records,) or not ((labels == 0) | (labels == 1)).all():
        raise ValueError("give one outcome per record, 0 or 1")
    return labels
