"""Late outcomes of one model output: the observed metrics, recalibration in shadow, and the alarm.

The tracker keeps nothing itself. It turns one state into the next, so a refused batch changes nothing.
"""

import math
from dataclasses import dataclass

import numpy as np

from nightround.bundle.manifest import Manifest
from nightround.bundle.outcome_baseline import OutcomeBaseline
from nightround.errors import NightroundError
from nightround.metrics import Cases, calls_positives
from nightround.outcomes.noise import with_noise
from nightround.outcomes.observed import Calibration, Observed, ObservedMetric
from nightround.outcomes.pairs import OutcomePairs
from nightround.outcomes.recalibration import calibration_figures, recalibrate, significant
from nightround.outcomes.repeats import Fingerprints
from nightround.outcomes.state import OutcomeState, OutcomeTally
from nightround.scoring.cases import observed_cases
from nightround.stats.alarms import STAKES, Detector, evidence
from nightround.stats.arrays import Floats, Ints
from nightround.stats.sessions import session_means, session_weights

RECENT_SESSIONS = 99
LOG_ODDS_RATIOS = 2.5 * STAKES  # by which a rate may have passed its limit: from 0.15 to 2.25


@dataclass(frozen=True)
class _Hidden:
    """One subgroup's part of a batch, or the rest of it, with noise. Arrays have a row per record."""

    predictions: Floats
    weights: Floats
    second_class: Floats
    variance: float
    error: float
    metrics: list[Floats]


class OutcomeTracker:
    def __init__(
        self, manifest: Manifest, output: int, baseline: OutcomeBaseline, rng: np.random.Generator
    ) -> None:
        self._manifest, self._index, self._baseline, self._rng = manifest, output, baseline, rng
        self._output = manifest.outputs[output]
        self._task = self._output.task
        self._metrics = {
            index: spec
            for index, spec in enumerate(manifest.metrics)
            if spec.output == self._output.name and index != output
        }

    def start(self) -> OutcomeState:
        cohorts = [OutcomeTally() for _ in range(1 + len(self._manifest.groups))]
        return OutcomeState(cohorts=cohorts, wealth=self._fresh_detector().statistic.tolist())

    def apply(self, state: OutcomeState, pairs: OutcomePairs) -> OutcomeState:
        self._check(pairs)
        # Noise is drawn once for each record, so that everyone's figures and a subgroup's are one view.
        cohort = self._cohort_of_each(pairs)
        parts = {index: self._hide(pairs[cohort == index]) for index in np.unique(cohort).tolist()}
        cohorts = [
            self._add(tally, list(parts.values()) if not index else [parts[index]], index)
            if not index or index in parts
            else tally
            for index, tally in enumerate(state.cohorts)
        ]
        # One step a batch, however large: a file sorted by outcome must not look like a run of surprises.
        thresholds = self._fresh_detector().thresholds
        stored = Detector(thresholds, np.array(state.wealth))
        exact = Detector(thresholds, np.array(state._exact_wealth or state.wealth))
        noisy_returns, exact_returns = self._log_returns(pairs, list(parts.values()))
        stored.advance(noisy_returns)
        tripped = exact.advance(exact_returns).any()
        after = OutcomeState(
            cohorts=cohorts,
            wealth=significant(stored.statistic, bits=4).round(1).tolist(),
            raised_at=state.raised_at or (cohorts[0].sessions if tripped else None),
        )
        after._exact_wealth = exact.statistic.tolist()
        return after

    def fingerprints(self, pairs: OutcomePairs) -> Fingerprints:
        return Fingerprints(pairs, self._task.loss(pairs.predictions, pairs.labels), self._coarse)

    def acknowledge(self, state: OutcomeState) -> OutcomeState:
        """Lower the alarm and restart its test. What was learnt stays."""
        return OutcomeState(cohorts=state.cohorts, wealth=self.start().wealth)

    def report(self, state: OutcomeState, recent: bool = True) -> Calibration | None:
        """The metrics are those of the `recent` outcomes, or else of all. None until there are any."""
        everyone, *tallies = state.cohorts
        if not everyone.sessions:
            return None
        named = zip(self._manifest.groups, tallies, strict=True)
        groups = [(name, self._observed(tally, recent)) for name, tally in named if tally.sessions]
        return Calibration(
            **dict(self._observed(everyone, recent)),
            measure=self._index,
            output=self._output.name if len(self._manifest.outputs) > 1 else None,
            unit=self._task.error_unit,
            groups=dict(sorted(groups, key=lambda group: -group[1].observed_error)),
        )

    def _observed(self, tally: OutcomeTally, recent: bool) -> Observed:
        means = (
            tally.recent_metrics if recent else [np.divide(sums, tally.sessions) for sums in tally.metrics]
        )
        counted = min(tally.sessions, RECENT_SESSIONS) if recent else tally.sessions
        metrics = []
        for (index, spec), terms in zip(self._metrics.items(), means, strict=False):  # format 1 has none
            risk, at_risk, *fields = terms
            named = dict(zip(spec.metric.field_names, fields, strict=True))
            shortfall = spec.metric.pooled(named, spec.fitted) if named else risk / max(at_risk, 1e-12)
            if at_risk * counted >= 0.5 and not math.isnan(shortfall):  # else no such case has come yet
                value = spec.metric.value(min(max(shortfall, 0), self._task.max_loss))
                label = spec.label_in(self._output)
                metrics.append(ObservedMetric(index=index, kind=spec.kind, label=label, value=value))
        return Observed(
            outcomes=tally.sessions,
            observed_error=tally.recent_error if recent else tally.error / tally.sessions,
            metrics=metrics,
            **calibration_figures(self._baseline, tally),
        )

    def _fresh_detector(self) -> Detector:
        manifest, tests = self._manifest, len(self._baseline.limits)
        sessions = tests * len(manifest.outputs) * manifest.sessions_between_false_alarms
        return Detector.fresh(np.full(tests, sessions / manifest.pool))

    def _check(self, pairs: OutcomePairs) -> None:
        if pairs.sessions < self._manifest.pool:
            raise NightroundError(
                f"A batch needs the outcomes of at least {self._manifest.pool} sessions, and this one has "
                f"{pairs.sessions}: what is stored of fewer could point to one patient. "
                "Send these again together with later ones."
            )
        if not (np.isfinite(pairs.predictions).all() and np.isfinite(pairs.labels).all()):
            raise NightroundError("An output or an outcome is missing or infinite. Leave those pairs out.")

    def _cohort_of_each(self, pairs: OutcomePairs) -> Ints:
        """A subgroup that fills a pool, or else 0. So must the rest, or subtraction would show it."""
        pool = self._manifest.pool
        sizes = {index: pairs[pairs.group == index].sessions for index in range(len(self._manifest.groups))}
        kept = sorted((index for index in sizes if sizes[index] >= pool), key=sizes.__getitem__)
        if 0 < pairs[~np.isin(pairs.group, kept)].sessions < pool:
            kept = kept[1:]
        return np.where(np.isin(pairs.group, kept), pairs.group + 1, 0)

    def _hide(self, pairs: OutcomePairs) -> _Hidden:
        task, weights = self._task, session_weights(pairs.session)
        wanted = [spec.part_in(self._output) for spec in self._metrics.values()]
        hidden: dict[int | None, Cases] = {}
        variance = 0.0
        for part in {1} if self._baseline.recalibrates else set(wanted):
            hidden[part] = observed_cases(task, pairs.predictions, pairs.labels, part)
            if part is not None and calls_positives(task):
                hidden[part], variance = with_noise(hidden[part], weights, self._rng)
        if self._baseline.recalibrates:
            hidden |= {0: hidden[1].opposite(), None: hidden[1]}
        sums = [
            np.array(spec.terms(hidden[part])) @ weights
            for spec, part in zip(self._metrics.values(), wanted, strict=True)
        ]
        return _Hidden(
            predictions=pairs.predictions,
            weights=weights,
            second_class=hidden[1].positive if self._baseline.recalibrates else weights * 0,
            variance=variance,
            error=float(self._coarse(weights @ task.loss(pairs.predictions, pairs.labels))),
            metrics=[
                each.round(2) if calls_positives(task) else np.r_[self._coarse(each[:1]), each[1:]]
                for each in sums
            ],
        )

    def _coarse(self, errors: Floats) -> Floats:
        """A sum of errors, too coarse to be solved for outcomes that are whole numbers. Counts stay exact."""
        usual = min(max(self._baseline.reference_error, self._output.tolerance), self._task.max_loss)
        step = 2 ** math.floor(math.log2(usual / 2))
        return np.asarray(np.round(errors / step) * step)

    def _add(self, tally: OutcomeTally, parts: list[_Hidden], cohort: int) -> OutcomeTally:
        predictions = np.concatenate([part.predictions for part in parts])
        weights = np.concatenate([part.weights for part in parts])
        second_class = np.concatenate([part.second_class for part in parts])
        added, error = round(weights.sum()), sum(part.error for part in parts)
        fresh_share = min(1, added / min(tally.sessions + added, RECENT_SESSIONS))
        sums = [np.sum(each, axis=0) for each in zip(*(part.metrics for part in parts), strict=True)]
        totals = [each + (tally.metrics[at] if tally.metrics else 0) for at, each in enumerate(sums)]
        recent = [each / added for each in sums]
        for at, before in enumerate(tally.recent_metrics):
            recent[at] = fresh_share * recent[at] + (1 - fresh_share) * np.array(before)
        return OutcomeTally(
            sessions=tally.sessions + added,
            batches=tally.batches + 1,
            error=tally.error + error,
            recent_error=(1 - fresh_share) * tally.recent_error + fresh_share * error / added,
            metrics=[each.tolist() for each in totals],
            recent_metrics=[each.tolist() for each in recent],
            recalibration=recalibrate(
                self._baseline, cohort, tally.recalibration, predictions, second_class, weights
            )
            if self._baseline.recalibrates
            else None,
        )

    def _log_returns(self, pairs: OutcomePairs, parts: list[_Hidden]) -> tuple[Floats, Floats]:
        """(tests, stakes), with the noise and without."""
        task, baseline, weights = self._task, self._baseline, session_weights(pairs.session)
        watched = baseline.watched(task, task.loss(pairs.predictions, pairs.labels), pairs.labels)
        if not calls_positives(task):  # these terms are alike for every patient, so they point to none
            returns = evidence(session_means(watched, pairs.session), 0, baseline.limits).sum(axis=0)
            return returns, returns
        sessions, tests = pairs.sessions, len(baseline.limits)
        limits = weights @ baseline.expected(task, pairs.predictions) / sessions + baseline.limits
        second, noise = (
            sum(part.weights @ part.second_class for part in parts),
            sum(part.variance for part in parts),
        )
        noisy = np.array([sum(part.error for part in parts), second, sessions - second])
        return (
            _count_evidence(noisy[:tests], sessions, limits, np.array([0, noise, noise])[:tests]),
            _count_evidence(weights @ watched, sessions, limits, np.zeros(tests)),
        )


def _count_evidence(counts: Floats, sessions: float, limits: Floats, noise: Floats) -> Floats:
    """Binomial likelihood ratios, less what Gaussian noise of this variance would add on average."""
    tilt, rates = LOG_ODDS_RATIOS, limits.clip(1e-6, 1)[:, np.newaxis]
    gain = np.outer(counts, tilt) - np.outer(noise, tilt**2 / 2)
    return np.asarray(gain - sessions * np.log1p(rates * np.expm1(tilt)))
