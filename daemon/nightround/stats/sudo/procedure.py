"""The paper's procedure: give a range each label in turn, and see which label trains the better probe."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nightround.stats.arrays import Array, Floats, Ints
from nightround.stats.sudo.probes import PROBE_METRICS, ProbeMetric, probe_scores
from nightround.stats.sudo.profile import INTERVALS, Profile, claimed_class, edges_of, interval_of

MOST_RIVALS = 3  # so that the work grows with the number of classes, and not with its square


class Labelled(NamedTuple):
    features: Floats
    labels: Ints
    """Class indexes."""


@dataclass(frozen=True)
class Sudo:
    """Probes learn from `train` and are scored on `heldout`. Both come from before deployment.

    >>> rng = np.random.default_rng(0)
    >>> y = rng.integers(2, size=3000)
    >>> x = rng.normal(size=(3000, 2)) + y[:, np.newaxis]
    >>> p = 1 / (1 + np.exp(1 - x.sum(axis=1)))
    >>> sudo = Sudo(Labelled(x[:500], y[:500]), Labelled(x[500:1000], y[500:1000]), intervals=5)
    >>> sudo.profile(x[1000:], np.column_stack([1 - p, p])[1000:]).verdicts[::2]
    ['reliable', 'mixed', 'reliable']
    """

    train: Labelled
    heldout: Labelled
    metric: ProbeMetric = "auc"
    intervals: int | Sequence[float] = INTERVALS
    """How many ranges of equal width, or the probabilities at which to cut."""
    draw_size: int = 10
    repeats: int = 5
    cutoff: float | None = None
    """By default, half the discrepancy of a range that holds one class only."""
    seed: int = 0

    def __post_init__(self) -> None:
        if self.metric not in PROBE_METRICS:
            raise ValueError(f"the metric must be one of {', '.join(PROBE_METRICS)}")
        edges = edges_of(self.intervals)
        if not ((edges >= 0) & (edges <= 1)).all():
            raise ValueError("ranges must be cut at probabilities between 0 and 1")
        if len(edges) < 3 or self.repeats < 2 or self.draw_size < 1:
            raise ValueError("SUDO needs at least 2 intervals, 2 repeats and 1 record a draw")
        _check(self.train.features, self.train.labels, self.heldout.features.shape[-1])
        _check(self.heldout.features, self.heldout.labels, self.train.features.shape[-1])

    def profile(self, features: Floats, probabilities: Floats, session: Array | None = None) -> Profile:
        """Of field records, given the model's probabilities (records, classes).

        A draw takes at most one record of a session. Every call faces the same labelled partners, so the
        profiles of subgroups or of rival models can be compared.
        """
        _check(features, probabilities, self.train.features.shape[1])
        if probabilities.ndim != 2 or probabilities.shape[1] < 2 or (abs(probabilities - 0.5) > 0.501).any():
            raise ValueError("give a probability between 0 and 1 for each class: (records, classes)")
        rng = np.random.default_rng(self.seed)
        partners = self._draw_partners(probabilities.shape[1], rng)
        interval, claimed = interval_of(probabilities, self.intervals), claimed_class(probabilities)
        session = np.arange(len(features)) if session is None else np.unique(session, return_inverse=True)[1]
        edges = edges_of(self.intervals)
        intervals = len(edges) - 1
        # For each claimed class and range: the records judged, their discrepancy and its standard error.
        judged, means, errors = np.zeros((3, probabilities.shape[1], intervals))
        pure: list[float] = []
        for claim in sorted(partners.keys() & set(claimed.tolist())):
            cells = [np.flatnonzero((claimed == claim) & (interval == index)) for index in range(intervals)]
            draws = {index: self._draw(cell, session[cell], rng) for index, cell in enumerate(cells)}
            if not (full := {index: rows for index, rows in draws.items() if rows is not None}):
                continue
            drawn, ranges = np.array(list(full.values())), list(full)
            likeliest = np.argsort(-probabilities[claimed == claim].sum(axis=0)).tolist()
            rivals = [rival for rival in likeliest if rival in partners and rival != claim][:MOST_RIVALS]
            contests = [self._contest(features, drawn, claim, rival, partners) for rival in rivals]
            pure += [advantage for _, advantage in contests]
            by_rival = np.array([discrepancies for discrepancies, _ in contests])
            closest = by_rival[by_rival.mean(axis=2).argmin(axis=0), np.arange(len(ranges))]
            judged[claim, ranges] = [len(cells[index]) for index in ranges]
            means[claim, ranges] = closest.mean(axis=1)
            # More draws cannot average away the chance of which sessions the range happens to hold.
            # The spread also holds the partners' chance, so this errs on the wide side.
            sessions = np.array([np.count_nonzero(np.bincount(session[cells[index]])) for index in ranges])
            unsettled = 1 / self.repeats + self.draw_size / sessions
            errors[claim, ranges] = closest.std(axis=1, ddof=1) * np.sqrt(unsettled)
        count = np.bincount(interval, minlength=intervals).astype(float)
        share = judged / np.where(judged.sum(axis=0) > count / 2, judged.sum(axis=0), np.nan)
        discrepancy, error = (share * means).sum(axis=0), np.linalg.norm(share * errors, axis=0)
        return Profile(edges, count, discrepancy, error, self._cutoff(pure), probabilities.shape[1])

    def _cutoff(self, pure: list[float]) -> float:
        if self.cutoff is not None:
            return self.cutoff
        if pure and np.mean(pure) <= 0:
            raise ValueError(f"probes of {self.draw_size} records a class do no better than chance")
        return float(np.mean(pure or 0) / 2)

    def _draw_partners(self, classes: int, rng: np.random.Generator) -> dict[int, Ints]:
        """Rows of `train`, (repeats, draw), for each class that has enough."""
        partners = {}
        for label in range(classes):
            members = np.flatnonzero(self.train.labels == label)
            if (rows := self._draw(members, members, rng)) is not None and label in self.heldout.labels:
                partners[label] = rows
        if len(partners) < 2:
            raise ValueError(
                f"two classes must each have {self.draw_size} records to learn from, and others held out"
            )
        return partners

    def _draw(self, rows: Ints, session: Array, rng: np.random.Generator) -> Ints | None:
        """(repeats, draw) of the rows, or None if they span too few sessions."""
        order = np.argsort(session, kind="stable")
        _, first, size = np.unique(session[order], return_index=True, return_counts=True)
        if len(first) < self.draw_size:
            return None
        chosen = np.array(
            [rng.choice(len(first), self.draw_size, replace=False) for _ in range(self.repeats)]
        )
        return np.asarray(rows[order[first[chosen] + rng.integers(size[chosen])]])

    def _contest(
        self, features: Floats, drawn: Ints, claim: int, rival: int, partners: dict[int, Ints]
    ) -> tuple[Floats, float]:
        """The discrepancies (ranges, repeats), and how far probes with true labels score above chance."""
        known, rows = np.unique([partners[claim], partners[rival]], return_inverse=True)
        unknown, field = np.unique(drawn, return_inverse=True)
        claims, rivals, field = rows[:1], rows[1:], len(known) + field
        negatives = np.concatenate([field, claims.repeat(len(field), axis=0), claims])
        positives = np.concatenate([rivals.repeat(len(field), axis=0), field, rivals])
        pair = (self.heldout.labels == claim) | (self.heldout.labels == rival)
        truth = self.heldout.labels[pair] == rival
        scores = probe_scores(
            np.concatenate([self.train.features[known], features[unknown]], dtype=float),
            np.concatenate(negatives),
            np.concatenate(positives),
            self.heldout.features[pair].astype(float, copy=False),
            truth,
            self.metric,
        )
        as_claimed, as_rival, honest = np.split(scores.reshape(-1, self.repeats), [len(field), -1])
        chance = truth.mean() if self.metric == "precision" else 0.5
        return as_claimed - as_rival, float(honest.mean() - chance)


def _check(features: Floats, per_record: Array, width: int) -> None:
    if features.shape != (len(per_record), width):
        raise ValueError("features must have a row per record, and the same columns in every set")
    if not (np.isfinite(features).all() and np.isfinite(per_record).all()):
        raise ValueError("features, labels and probabilities must be finite: fill in the missing ones first")
