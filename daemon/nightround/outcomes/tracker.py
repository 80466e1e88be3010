"""Late outcomes of one model output: the observed error, recalibration in shadow, and the alarm.

The tracker keeps nothing itself. It turns one state into the next, so a refused batch changes nothing.
The states' descriptions are shown to the privacy officer by `audit`.
"""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, Field, NonNegativeFloat, NonNegativeInt

from nightround.errors import NightroundError
from nightround.stats.alarms import Detector
from nightround.stats.arrays import Array, Bools, Floats, Ints
from nightround.stats.logistic import log_loss, logit
from nightround.stats.revision import Posterior
from nightround.stats.revision.baseline import JUMPS, OutcomeBaseline, certified_logit
from nightround.stats.revision.regret import type_one_bound
from nightround.stats.sessions import session_weights
from nightround.stats.tasks import Task
from nightround.stored import Stored

RECENT_SESSIONS = 99


class Recalibration(Stored):
    """Rounded, like all that is kept of outcomes: exact figures could be solved for a batch's records."""

    weights: list[float] = Field(description="How likely it is that calibration last held, or jumped.")
    means: list[list[float]] = Field(description="In each case, the best estimate of the calibration line.")
    roots: list[list[list[float]]] = Field(description="In each case, how uncertain that line is.")
    certified_loss: float = Field(description="The certified probabilities' log loss, added up.")
    locked_loss: float = Field(description="The same, had they been recalibrated once at the maker's.")
    revised_loss: float = Field(description="The same, had they been recalibrated after every batch.")

    def posterior(self) -> Posterior:
        roots = np.array(self.roots)
        return Posterior(np.array(self.weights) / sum(self.weights), np.array(self.means), roots @ roots.mT)


class OutcomeTally(Stored):
    """Of everyone, or of one subgroup. It grows only by a pool's worth of sessions or more at a time."""

    sessions: NonNegativeInt = Field(0, description="How many sessions' outcomes have arrived.")
    batches: NonNegativeInt = Field(0, description="In how many batches they came.")
    error: NonNegativeFloat = Field(0, description="The model's errors on them, added up.")
    recent_error: NonNegativeFloat = Field(0, description="Its average error on about the last hundred.")
    recalibration: Recalibration | None = Field(None, description="Kept for a model of two classes.")


class OutcomeState(Stored):
    cohorts: list[OutcomeTally] = Field(description="Everyone, then each subgroup in the bundle's order.")
    wealth: list[list[float]] = Field(description="The calibration alarm's running evidence, rounded.")
    raised_at: int | None = Field(None, description="How many outcomes had arrived when it was raised.")

    @property
    def raised(self) -> bool:
        return self.raised_at is not None


class Revision(BaseModel):
    """The outcome's logit is `intercept` + `slope` x the certified logit. Losses are in nats a session."""

    intercept: float
    slope: float
    intercept_standard_error: float
    slope_standard_error: float
    certified_log_loss: float
    revised_log_loss: float
    regret: float
    regret_bound: float


class OutcomeReport(BaseModel):
    sessions: int
    observed_error: float
    recent_error: float
    revision: Revision | None
    groups: dict[str, "OutcomeReport"] = {}
    """In everyone's report, that of each subgroup with outcomes."""


@dataclass(frozen=True)
class _Batch:
    predictions: Floats
    labels: Array
    session: Ints

    def __getitem__(self, rows: Bools) -> "_Batch":
        return _Batch(self.predictions[rows], self.labels[rows], self.session[rows])

    @property
    def sessions(self) -> int:
        return len(np.unique(self.session))


@dataclass(frozen=True)
class OutcomeTracker:
    task: Task
    baseline: OutcomeBaseline
    pool_size: int = 11
    sessions_between_false_alarms: float = 10_000
    groups: tuple[str, ...] = ()

    def start(self) -> OutcomeState:
        cohorts = [OutcomeTally() for _ in range(1 + len(self.groups))]
        return OutcomeState(cohorts=cohorts, wealth=self._fresh_detector().wealth.tolist())

    def apply(
        self,
        state: OutcomeState,
        predictions: Floats,
        labels: Array,
        group: Ints | None = None,
        session: Ints | None = None,
    ) -> OutcomeState:
        """Takes the forms of `stats.tasks`. Group -1 is none. Without `session`, each record is one."""
        batch = _Batch(predictions, labels, np.arange(len(labels)) if session is None else session)
        self._check(batch)
        cohorts = list(state.cohorts)
        cohorts[0] = self._add(cohorts[0], batch, 0)
        if group is not None:
            for index in self._groups_large_enough(batch, group):
                cohorts[1 + index] = self._add(cohorts[1 + index], batch[group == index], 1 + index)
        # One step a batch, however large: a file sorted by outcome must not look like a run of surprises.
        detector = Detector(self._fresh_detector().thresholds, np.array(state.wealth))
        tripped = detector.advance(self.baseline.log_returns(self.task, predictions, labels, batch.session))
        raised_at = state.raised_at or (cohorts[0].sessions if tripped.any() else None)
        wealth = _significant(detector.wealth, bits=4).round(1)
        return OutcomeState(cohorts=cohorts, wealth=wealth.tolist(), raised_at=raised_at)

    def acknowledge(self, state: OutcomeState) -> OutcomeState:
        """Lower the alarm and restart its test. What was learnt stays."""
        return OutcomeState(cohorts=state.cohorts, wealth=self.start().wealth)

    def report(self, state: OutcomeState) -> OutcomeReport | None:
        """None until there are outcomes."""
        everyone, *groups = state.cohorts
        named = zip(self.groups, groups, strict=True)
        reports = {name: self._report(tally, {}) for name, tally in named if tally.sessions}
        return self._report(everyone, reports) if everyone.sessions else None

    def _report(self, tally: OutcomeTally, groups: dict[str, OutcomeReport]) -> OutcomeReport:
        return OutcomeReport(
            sessions=tally.sessions,
            observed_error=tally.error / tally.sessions,
            recent_error=tally.recent_error,
            revision=self._revision(tally),
            groups=groups,
        )

    def _fresh_detector(self) -> Detector:
        tests = len(self.baseline.limits)
        return Detector.fresh(np.full(tests, tests * self.sessions_between_false_alarms / self.pool_size))

    def _check(self, batch: _Batch) -> None:
        if batch.sessions < self.pool_size:
            raise NightroundError(
                f"A batch needs the outcomes of at least {self.pool_size} sessions, and this one has "
                f"{batch.sessions}: what is stored of fewer could point to one patient. "
                "Send these again together with later ones."
            )
        if not (np.isfinite(batch.predictions).all() and np.isfinite(batch.labels).all()):
            raise NightroundError("An output or an outcome is missing or infinite. Leave those pairs out.")

    def _groups_large_enough(self, batch: _Batch, group: Ints) -> list[int]:
        """Those that fill a pool, as must the rest: the total less the groups would give the rest away."""
        sizes = {index: batch[group == index].sessions for index in range(len(self.groups))}
        kept = sorted((index for index in sizes if sizes[index] >= self.pool_size), key=sizes.__getitem__)
        rest = batch[~np.isin(group, kept)].sessions
        return kept[1:] if 0 < rest < self.pool_size else kept

    def _add(self, tally: OutcomeTally, batch: _Batch, cohort: int) -> OutcomeTally:
        weights, added = session_weights(batch.session), batch.sessions
        loss = self.task.loss(batch.predictions, batch.labels)
        if self.task.kind == "regression":
            loss = loss.clip(max=self.baseline.largest_loss)
        error = float(_significant(weights @ loss, bits=4 + added.bit_length()))
        fresh_share = min(1, added / min(tally.sessions + added, RECENT_SESSIONS))
        return OutcomeTally(
            sessions=tally.sessions + added,
            batches=tally.batches + 1,
            error=tally.error + error,
            recent_error=(1 - fresh_share) * tally.recent_error + fresh_share * error / added,
            recalibration=self._recalibrate(tally.recalibration, batch, weights, cohort),
        )

    def _recalibrate(
        self, before: Recalibration | None, batch: _Batch, weights: Floats, cohort: int
    ) -> Recalibration | None:
        if not self.baseline.recalibrates:
            return None
        recursion, rows = self.baseline.recursion(cohort), self.baseline.rows(batch.predictions)
        posterior = before.posterior() if before else recursion.start()
        scores = [
            certified_logit(batch.predictions),
            rows @ recursion.prior_mean,
            logit(recursion.predict(posterior, rows)),
        ]
        losses = log_loss(np.array(scores), batch.labels) @ weights
        if before:
            losses += [before.certified_loss, before.locked_loss, before.revised_loss]
        certified, locked, revised = losses.round(2)
        after = recursion.update(posterior, rows, batch.labels, weights, converge=True)
        return Recalibration(
            weights=_significant(after.weights, bits=4).tolist(),
            means=after.means.round(3).tolist(),
            roots=_significant(np.linalg.cholesky(after.covariances), bits=9).tolist(),
            certified_loss=certified,
            locked_loss=locked,
            revised_loss=revised,
        )

    def _revision(self, tally: OutcomeTally) -> Revision | None:
        if (kept := tally.recalibration) is None:
            return None
        baseline, posterior, to_line = self.baseline, kept.posterior(), self.baseline.to_line()
        intercept, slope = to_line @ posterior.mean
        errors = np.sqrt(np.diag(to_line @ posterior.covariance @ to_line.T))
        bound = type_one_bound(
            baseline.prior_covariance, JUMPS, baseline.curvature, tally.sessions, tally.batches
        )
        return Revision(
            intercept=intercept,
            slope=slope,
            intercept_standard_error=errors[0],
            slope_standard_error=errors[1],
            certified_log_loss=kept.certified_loss / tally.sessions,
            revised_log_loss=kept.revised_loss / tally.sessions,
            regret=(kept.revised_loss - kept.locked_loss) / tally.sessions,
            regret_bound=bound / tally.sessions,
        )


def _significant(values: Floats, bits: int) -> Floats:
    fraction, exponent = np.frexp(values)
    return np.asarray(np.ldexp(np.round(fraction * 2**bits), exponent - bits))
