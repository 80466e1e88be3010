"""MarBLR in shadow: a calibration line for a model of two classes. It never alters a certified output."""

import numpy as np

from nightround.bundle.outcome_baseline import JUMPS, OutcomeBaseline, certified_logit
from nightround.outcomes.noise import NOISE_SESSIONS
from nightround.outcomes.state import OutcomeTally, Recalibration
from nightround.stats.arrays import Floats
from nightround.stats.logistic import log_loss, logit
from nightround.stats.revision.regret import type_one_bound


def recalibrate(
    baseline: OutcomeBaseline,
    cohort: int,
    before: Recalibration | None,
    predictions: Floats,
    second_class: Floats,
    weights: Floats,
) -> Recalibration:
    """Each batch is predicted before it is learnt from."""
    recursion, rows = baseline.recursion(cohort), baseline.rows(predictions)
    posterior = before.posterior() if before else recursion.start()
    scores = [
        certified_logit(predictions[:, 1]),
        rows @ recursion.prior_mean,
        logit(recursion.predict(posterior, rows)),
    ]
    losses = log_loss(np.array(scores), second_class) @ weights
    if before:
        losses += [before.certified_loss, before.locked_loss, before.revised_loss]
    certified, locked, revised = losses.round(2)
    signal = weights.sum() / (weights.sum() + NOISE_SESSIONS / 2)  # about half of the evidence has noise
    after = recursion.update(posterior, rows, second_class, signal * weights, converge=True)
    return Recalibration(
        weights=significant(after.weights, bits=4).tolist(),
        means=after.means.round(3).tolist(),
        roots=significant(np.linalg.cholesky(after.covariances), bits=9).tolist(),
        certified_loss=certified,
        locked_loss=locked,
        revised_loss=revised,
    )


def calibration_figures(baseline: OutcomeBaseline, tally: OutcomeTally) -> dict[str, float]:
    """The outcome's logit is `intercept` + `slope` x the certified logit."""
    if (kept := tally.recalibration) is None:
        return {}
    posterior, to_line = kept.posterior(), baseline.to_line()
    intercept, slope = to_line @ posterior.mean
    errors = np.sqrt(np.diag(to_line @ posterior.covariance @ to_line.T))
    bound = type_one_bound(
        baseline.prior_covariance, JUMPS, baseline.curvature, tally.sessions, tally.batches
    )
    return {
        "intercept": intercept,
        "slope": slope,
        "intercept_standard_error": errors[0],
        "slope_standard_error": errors[1],
        "certified_log_loss": max(kept.certified_loss, 0) / tally.sessions,
        "revised_log_loss": max(kept.revised_loss, 0) / tally.sessions,
        "regret": (kept.revised_loss - kept.locked_loss) / tally.sessions,
        "regret_bound": bound / tally.sessions,
    }


def significant(values: Floats, bits: int) -> Floats:
    fraction, exponent = np.frexp(values)
    return np.asarray(np.ldexp(np.round(fraction * 2**bits), exponent - bits))
