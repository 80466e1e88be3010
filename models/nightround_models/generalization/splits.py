"""Which rows train, select and test. Splits are by subject, and stratified by site and outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nightround.stats.arrays import Array, Bools, Floats, Ints

TRAINING_DOMAINS, VALIDATION_DOMAIN = "training-domains", "validation-domain"
ORACLE, MERGED_ORACLE = "oracle", "oracle-merged"
TRAINING_SHARE, FOLDS = 0.7, 5


@dataclass(frozen=True)
class Sites:
    train: tuple[str, ...]
    validate: str
    test: str

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.train, self.validate, self.test)


@dataclass(frozen=True)
class Split:
    environments: Sequence[Ints]
    validation: Mapping[str, Ints]
    """By selection rule."""
    test: Ints


def subject_positions(subject: Array, stratum: Ints, rng: np.random.Generator) -> Floats:
    """A number in [0, 1) for each row, shared by a subject's rows and evenly spread in each stratum."""
    subjects, index = np.unique(subject, return_inverse=True)
    subject_stratum = np.zeros(len(subjects), int)
    np.maximum.at(subject_stratum, index, stratum)
    position = np.empty(len(subjects))
    for value in np.unique(subject_stratum):
        members = np.flatnonzero(subject_stratum == value)
        position[members] = (rng.permutation(len(members)) + rng.random()) / len(members)
    return np.asarray(position[index])


def draw_trial(
    sites: Sites, site: Array, subject: Array, positive: Bools, seed: int, number: int
) -> dict[str, Split]:
    """One for the algorithms, under `TRAINING_DOMAINS`, and one for each oracle.

    A subject has one role, even with records at several sites. The test takes all that is left of its site:
    the whole for an algorithm, and a fifth for an oracle. Five trials in a row leave five different fifths.
    """
    round_, fold = divmod(number, FOLDS)
    subject = np.unique(subject, return_inverse=True)[1]
    stratum = 2 * np.unique(site, return_inverse=True)[1] + positive
    position = (
        subject_positions(subject, stratum, np.random.default_rng([seed, 1 + round_])) + fold / FOLDS
    ) % 1
    reserved = (site == sites.test) & (position >= 1 - 1 / FOLDS)

    def apart_from(*rows: Array) -> Bools:
        return ~np.isin(subject, subject[np.concatenate(rows)])

    def trial(train: Sequence[str], judges: Mapping[str, Sequence[str]]) -> Split:
        environments = [np.flatnonzero((site == name) & (position < TRAINING_SHARE)) for name in train]
        free = apart_from(*environments, np.flatnonzero(reserved))
        validation = {rule: np.flatnonzero(np.isin(site, names) & free) for rule, names in judges.items()}
        test = np.flatnonzero((site == sites.test) & apart_from(*environments, *validation.values()))
        return Split(environments, validation, test)

    judges = {TRAINING_DOMAINS: sites.train, VALIDATION_DOMAIN: [sites.validate]}
    return {
        TRAINING_DOMAINS: trial(sites.train, judges),
        ORACLE: trial([sites.test], {ORACLE: [sites.test]}),
        MERGED_ORACLE: trial(sites.names, {MERGED_ORACLE: sites.names}),
    }
