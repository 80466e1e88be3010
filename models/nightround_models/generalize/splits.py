"""Which rows train, select and test. Splits are by subject, and stratified by site and outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nightround.stats.arrays import Array, Bools, Floats, Ints

TRAINING_DOMAINS, VALIDATION_DOMAIN = "training-domains", "validation-domain"
ORACLE, MERGED_ORACLE = "oracle", "oracle-merged"
TRAINING_SHARE, TEST_SHARE = 0.7, 0.2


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


@dataclass(frozen=True)
class Trial:
    splits: Mapping[str, Split]
    """One for the algorithms, under `TRAINING_DOMAINS`, and one for each oracle."""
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


def draw_trial(sites: Sites, site: Array, subject: Array, positive: Bools, seed: Sequence[int]) -> Trial:
    """A subject has one role in a split, even with records at several sites."""
    rng = np.random.default_rng(seed)
    subject = np.unique(subject, return_inverse=True)[1]
    position = subject_positions(subject, 2 * np.unique(site, return_inverse=True)[1] + positive, rng)
    test = np.flatnonzero((site == sites.test) & (position >= 1 - TEST_SHARE))

    def split(train: Sequence[str], judges: Mapping[str, Sequence[str]]) -> Split:
        environments = [np.flatnonzero((site == name) & (position < TRAINING_SHARE)) for name in train]
        unseen = ~np.isin(subject, subject[np.concatenate([*environments, test])])
        validation = {rule: np.flatnonzero(np.isin(site, names) & unseen) for rule, names in judges.items()}
        return Split(environments, validation)

    splits = {
        TRAINING_DOMAINS: split(
            sites.train, {TRAINING_DOMAINS: sites.train, VALIDATION_DOMAIN: [sites.validate]}
        ),
        ORACLE: split([sites.test], {ORACLE: [sites.test]}),
        MERGED_ORACLE: split(sites.names, {MERGED_ORACLE: sites.names}),
    }
    return Trial(splits, test)
