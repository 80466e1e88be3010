"""Sequential tests that a mean has risen above a limit, with a few numbers of state.

Each is a Shiryaev-Roberts e-detector. It multiplies e-values: bets against "the mean is at most the limit",
none of which gains on average while that holds, whatever the distribution. A fresh stake joins at every step,
so a long healthy history leaves no debt to pay off. The mean number of steps until the statistic falsely
reaches a threshold is then at least that threshold.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from nightround.stats.arrays import Bools, Floats, Ints

STAKES = np.array([0.06, 0.18, 0.45, 0.9])  # small stakes find small rises, large ones find large rises fast
BEST_ODDS = 50.0  # caps one session's winnings, so that no single patient can raise an alarm
UNLUCKY_REFERENCES = 0.05  # half the promised 10%, since the bound is itself an approximation


def evidence(values: Floats, floor: Floats | float, limit: Floats | float) -> Floats:
    """The log of each stake's return on each value, along a new last axis. No value is below the floor."""
    odds = np.clip((values - floor) / (limit - floor), 0, BEST_ODDS)
    return np.asarray(np.log1p(STAKES * (odds[..., np.newaxis] - 1)))


@dataclass
class Detector:
    """A set of tests that advance together."""

    thresholds: Floats
    """Per test, the mean number of steps between false alarms."""
    statistic: Floats
    """(tests, stakes)"""

    @classmethod
    def fresh(cls, thresholds: Floats) -> "Detector":
        return cls(thresholds, np.zeros((len(thresholds), len(STAKES))))

    def advance(self, log_return: Floats, steps: int = 1) -> Bools:
        """Take the same evidence `steps` times, and say which tests it has carried to their threshold."""
        growth = _exp(steps * log_return)
        if steps == 1:
            statistic = (self.statistic + 1) * growth
        else:
            statistic = self.statistic * growth + (growth - 1) / -np.expm1(-log_return)
        # Capped where one stake alone trips its test, so that the state is bounded and forgets a past fault.
        ceiling = len(STAKES) * self.thresholds
        self.statistic = np.minimum(statistic, ceiling[:, np.newaxis])
        return np.asarray((self.statistic.sum(axis=1) >= ceiling) & (log_return[:, 0] > 0))

    def scan(self, log_returns: Floats, stakes: Floats) -> Bools:
        """Like `advance` for many steps (steps, tests, stakes), each with its own fresh stake."""
        gained = np.cumsum(log_returns, axis=0)
        entries = np.log(stakes)[:, np.newaxis, np.newaxis] - (gained - log_returns)
        with np.errstate(divide="ignore"):
            entries[0] = np.logaddexp(entries[0], np.log(self.statistic))
        path = _exp(gained + np.logaddexp.accumulate(entries, axis=0))
        ceiling = len(STAKES) * self.thresholds
        self.statistic = np.minimum(path[-1], ceiling[:, np.newaxis])
        return np.asarray((path.sum(axis=2) >= ceiling) & (log_returns.max(axis=2) > 0))

    def restart(self, tests: Bools | slice = slice(None)) -> None:
        self.statistic[tests] = 0


def allowance(values: Floats, subject: Ints, tests: int = 1) -> Floats:
    """How far each column's true mean may lie above its mean over these sessions, at 95% confidence.

    That confidence holds for `tests` such bounds together.
    A subject's sessions count as one cluster. The quantile is corrected for few clusters and for skew.
    A small sample that lacks the rare large values understates mean, variance and skew together,
    so the bound also allows for one more subject as bad as the worst seen.
    """
    residuals = _residuals_by_subject(values, subject)
    count = len(residuals)
    spread = np.sqrt((residuals**2).sum(axis=0))
    skew = np.divide((residuals**3).sum(axis=0), spread**3, out=np.zeros_like(spread), where=spread > 0)
    z = NormalDist().inv_cdf(1 - UNLUCKY_REFERENCES / tests)
    quantile = z + (z**3 + z) / (4 * max(count - 1, 1)) + np.maximum(skew, 0) * (2 * z**2 + 1) / 6
    reach = quantile * spread * np.sqrt(count / max(count - 1, 1)) + residuals.max(axis=0)
    return np.asarray(reach / len(values))


def design_effect(values: Floats, subject: Ints) -> Floats:
    """Per column, how many sessions are worth one independent session if a subject's come in a row."""
    together = (_residuals_by_subject(values, subject) ** 2).sum(axis=0)
    apart = values.var(axis=0) * len(values)
    return np.asarray(np.maximum(together / np.maximum(apart, 1e-12), 1))


def _residuals_by_subject(values: Floats, subject: Ints) -> Floats:
    cluster = np.unique(subject, return_inverse=True)[1]
    residuals = np.zeros((int(cluster.max()) + 1, values.shape[1]))
    np.add.at(residuals, cluster, values - values.mean(axis=0))
    return residuals


def _exp(exponent: Floats) -> Floats:
    return np.exp(np.minimum(exponent, 100))
