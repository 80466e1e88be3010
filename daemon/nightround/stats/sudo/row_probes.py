"""SUDO with one field row per draw, so that results add up across batches and no input has to be kept.

A logistic probe fitted to one row a side points from the one row to the other, whatever its penalty. Its
AUC on the reference follows from the class means and covariances (the binormal AUC). Nothing is left to fit.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nightround.stats.arrays import Bools, Floats, Ints
from nightround.stats.sudo.normal import normal_cdf
from nightround.stats.sudo.profile import INTERVALS, Profile, claimed_class, edges_of, interval_of

PARTNERS = 16
FOLDS = 5
FEWEST_OF_A_CLASS = 10
FEWEST_IN_A_RANGE = 10  # the paper's smallest draw
BLOCK_RECORDS = 1024
LARGEST_FEATURE = 1e12


@dataclass(frozen=True)
class RowProbes:
    """What a build keeps of the labelled reference. Probabilities have the shape (records, classes)."""

    centre: Floats
    means: Floats
    """(classes, features), relative to the centre."""
    covariance: Floats
    """Within a class, averaged over the classes."""
    partners: Floats
    """(classes, partners, features): made-up rows of each class, which face each field row."""
    known: Bools
    """The classes of which the reference has enough."""
    reference_count: Floats
    """The reference's records in each range."""
    cutoff: float
    """Half the discrepancy of a pure class: what a range shows when a quarter of it is of the other."""

    @classmethod
    def fit(cls, features: Floats, labels: Ints, probabilities: Floats) -> Self:
        """Raises ValueError, with the reason, if this reference cannot support SUDO."""
        known = known_classes(labels, probabilities.shape[1])
        centre = np.ma.masked_invalid(np.asarray(features, float)).mean(axis=0).filled(0)
        rows = centred(features, centre)
        count = np.bincount(interval_of(probabilities), minlength=INTERVALS).astype(float)
        probes = cls(centre, *_summarise(rows, labels, known), known, count, 0.0)
        return replace(probes, cutoff=probes._pure_discrepancy(rows, labels, probabilities) / 2)

    def with_synthetic_partners(self) -> Self:
        """For a bundle of format 1, whose partners are real rows of the reference."""
        return replace(self, partners=_synthetic_partners(self.means, self.covariance, self.known))

    @staticmethod
    def interval(probabilities: Floats) -> Ints:
        return interval_of(probabilities)

    def discrepancy(self, features: Floats, probabilities: Floats) -> Floats:
        """Per record, within [-1, 1], and a function of that record alone."""
        claimed = claimed_class(probabilities)
        found = self._preference(centred(features, self.centre), claimed, self._rival(probabilities, claimed))
        return np.where(self.known[claimed], found, 0.0)

    def read(self, count: Floats, total: Floats, squares: Floats) -> Profile:
        """The profile from each range's sums of weight, weight x discrepancy and weight x discrepancy²."""
        enough = np.where(count >= FEWEST_IN_A_RANGE, count, np.nan)
        mean = (total / enough).clip(-1, 1)
        standard_error = np.sqrt((squares / enough - mean**2).clip(min=0) / (enough - 1))
        return Profile(
            edges_of(INTERVALS), count.clip(min=0), mean, standard_error, self.cutoff, len(self.known)
        )

    def _rival(self, probabilities: Floats, claimed: Ints) -> Ints:
        if len(self.known) == 2:
            return 1 - claimed
        eligible = self.known & (np.arange(len(self.known)) != claimed[:, np.newaxis])
        return np.asarray(np.where(eligible, probabilities, -1).argmax(axis=1))

    def _preference(self, rows: Floats, claimed: Ints, rival: Ints) -> Floats:
        """The AUC with each row labelled as claimed, less the AUC with it labelled as the rival."""
        contest, result = claimed * len(self.known) + rival, np.empty(len(rows))
        for pair in np.flatnonzero(np.bincount(contest)).tolist():
            members = np.flatnonzero(contest == pair)
            for start in range(0, len(members), BLOCK_RECORDS):
                block = members[start : start + BLOCK_RECORDS]
                result[block] = self._contest(rows.take(block, axis=0), *divmod(pair, len(self.known)))
        return result

    def _contest(self, rows: Floats, claimed: int, rival: int) -> Floats:
        # A probe points from a partner to the row. Its AUC is the normal probability of signal / deviation.
        partners = np.vstack([self.partners[rival], self.partners[claimed]])
        gap, scaled = self.means[claimed] - self.means[rival], partners @ self.covariance
        variance = -2 * scaled @ rows.T
        variance += np.einsum("ij,ij->i", rows @ self.covariance, rows)
        variance += np.vecdot(scaled, partners)[:, np.newaxis]
        floor = 1e-9 * np.trace(self.covariance) ** 2 + 1e-30  # a row may coincide with a partner
        deviation = np.sqrt(2 * variance.astype(np.float32).clip(min=np.float32(floor)))
        signal = (rows @ gap).astype(np.float32) - (partners @ gap).astype(np.float32)[:, np.newaxis]
        # Against the claimed class's partners the sign turns, and the AUC is one less this probability.
        return np.asarray(normal_cdf((signal / deviation).clip(-9, 9)).sum(axis=0) / PARTNERS - 1)

    def _pure_discrepancy(self, rows: Floats, labels: Ints, probabilities: Floats) -> float:
        """How strongly reference rows prefer their own class, each judged by probes that never saw it."""
        members = [np.flatnonzero(labels == label) for label in np.flatnonzero(self.known)]
        fold = np.full(len(rows), -1)
        for member in members:  # in runs, because one subject's records tend to be neighbours
            fold[member] = np.arange(len(member)) * FOLDS // len(member)
        rival = self._rival(probabilities, labels)
        preference = np.zeros(len(rows))
        for held in fold == np.arange(FOLDS)[:, np.newaxis]:
            means, covariance, partners = _summarise(rows[~held], labels[~held], self.known)
            others = replace(self, means=means, covariance=covariance, partners=partners)
            preference[held] = others._preference(rows[held], labels[held], rival[held])
        pure = np.mean([preference[member].mean() for member in members])
        noise = np.sqrt(sum(preference[member].var() / len(member) for member in members)) / len(members)
        if pure <= 2 * noise:
            raise ValueError("linear probes cannot tell the reference's classes apart on these features")
        return float(pure)


def known_classes(labels: Ints, classes: int) -> Bools:
    known = np.bincount(labels, minlength=classes) >= FEWEST_OF_A_CLASS
    if known.sum() < 2:
        raise ValueError(f"the reference needs at least {FEWEST_OF_A_CLASS} records of each of two classes")
    return known


def centred(features: Floats, centre: Floats) -> Floats:
    """A missing value counts as the reference's mean."""
    rows = np.asarray(features - centre)
    if np.vdot(rows, rows) < LARGEST_FEATURE**2:
        return rows
    return np.asarray(np.nan_to_num(rows.clip(-LARGEST_FEATURE, LARGEST_FEATURE), copy=False))


def _summarise(rows: Floats, labels: Ints, known: Bools) -> tuple[Floats, Floats, Floats]:
    width = rows.shape[1]
    means, covariance = np.zeros((len(known), width)), np.zeros((width, width))
    for label in np.flatnonzero(known):
        members = rows[labels == label]
        means[label] = members.mean(axis=0)
        deviation = members - means[label]
        covariance += deviation.T @ deviation / (len(members) - 1) / known.sum()
    return means, covariance, _synthetic_partners(means, covariance, known)


def _synthetic_partners(means: Floats, covariance: Floats, known: Bools) -> Floats:
    """Drawn from each class's normal distribution, so that no patient's row goes to a device."""
    spread = np.random.default_rng(0).multivariate_normal(
        np.zeros(len(covariance)), covariance, 64 * PARTNERS, check_valid="ignore", method="eigh"
    )
    partners = np.zeros((len(known), PARTNERS, len(covariance)))
    for label in np.flatnonzero(known):
        # Evenly spaced along the direction that sets the class apart: a random few would bias every range.
        order = np.argsort(spread @ (means[label] - means[known].mean(axis=0)), kind="stable")
        chosen = spread[order[32::64]]
        partners[label] = means[label] + chosen - chosen.mean(axis=0)
    return partners
