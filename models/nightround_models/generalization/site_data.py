"""The records of the named sites, ready to train on, and with a synthetic shift if one is asked for."""

from dataclasses import dataclass, replace

import numpy as np

from nightround.errors import NightroundError
from nightround.stats.arrays import Array, Bools, Floats
from nightround.tasks import Task
from nightround_models import shifts
from nightround_models.generalization.network import Architecture
from nightround_models.generalization.splits import Sites
from nightround_models.generalization.training import Examples

# The paper's settings: (first training site, last training site, validation site, test site).
PREVALENCE_IN_GROUP = (0.8, 0.6, 0.3, 0.1)
PREVALENCE_OUTSIDE = (0.05, 0.15, 0.3, 0.5)
FLIP_AT_VALIDATION, FLIP_AT_TEST = 0.5, 0.9
NOISE_AT_VALIDATION, NOISE_AT_TEST = 0.0, -1.0
DEFAULT_STRENGTH_AND_SPREAD = {"corrupted-label": (0.1, 0.1), "correlated-noise": (1.0, 0.5)}
SUBSAMPLING = ("subsample-observed", "subsample-unobserved")
CONTINUOUS_VALUES = 10  # an input with more distinct values counts as a measurement


@dataclass(frozen=True)
class SiteData:
    """Every array has a row per record. The shifts and the splits go by `positive`."""

    records: Floats
    """Standardised: (records, channels, *extent), where a table's columns are its channels."""
    targets: Floats
    positive: Bools
    site: Array
    subject: Array
    group: str | None
    """The name of the group that subsampling and the fairness gaps set against everyone else."""
    in_group: Bools | None
    task: Task

    @property
    def examples(self) -> Examples:
        return Examples(Architecture(self.records.shape[1:], (self.task,)), self.records, self.targets)

    def __getitem__(self, rows: Array) -> "SiteData":
        fields = vars(self).items()
        return SiteData(**{name: value[rows] if np.ndim(value) else value for name, value in fields})

    def with_channel(self, flags: Bools) -> "SiteData":
        """One more input, of 0 or 1: a column of a table, or a flat channel of a signal or an image."""
        channel = np.broadcast_to(self.per_record(flags), self.records[:, :1].shape)
        return replace(self, records=np.concatenate([self.records, channel], axis=1, dtype=np.float32))

    def per_record(self, values: Array) -> Array:
        return values.reshape(-1, *[1] * (self.records.ndim - 1))

    def levels(self) -> Floats:
        """(records, channels): each channel's mean."""
        return np.asarray(self.records.reshape(*self.records.shape[:2], -1).mean(axis=2))


@dataclass(frozen=True)
class SyntheticShift:
    name: str
    strength: float | None = None
    """The paper's beta: the chance of a flip, or the mean of the noise, at the middle training site."""
    spread: float | None = None
    """The paper's delta: how far the first and the last training site lie from it."""

    def __post_init__(self) -> None:
        if self.name not in (known := (*DEFAULT_STRENGTH_AND_SPREAD, *SUBSAMPLING)):
            raise NightroundError(f"There is no shift {self.name!r}. Choose among {', '.join(known)}.")
        if self.name not in DEFAULT_STRENGTH_AND_SPREAD and (self.strength, self.spread) != (None, None):
            raise NightroundError(f"{self.name} has no strength or spread. Leave those options out.")
        if not np.isfinite([self.strength or 0, self.spread or 0]).all():
            raise NightroundError("--strength and --spread must be finite numbers.")
        if self.name == "corrupted-label" and not all(0 <= flip <= 1 for flip in self.training_ends):
            raise NightroundError(
                "The chance of a flipped label must stay between 0 and 1 at every site, but strength "
                "minus and plus spread give {:g} and {:g}. Change one of them.".format(*self.training_ends)
            )

    @property
    def training_ends(self) -> tuple[float, float]:
        strength, spread = DEFAULT_STRENGTH_AND_SPREAD[self.name]
        strength = strength if self.strength is None else self.strength
        spread = spread if self.spread is None else self.spread
        return strength - spread, strength + spread

    @property
    def description(self) -> str:
        if self.name not in DEFAULT_STRENGTH_AND_SPREAD:
            return self.name
        return "{} ({:g} to {:g})".format(self.name, *self.training_ends)

    def apply(self, cohort: SiteData, sites: Sites, seed: int) -> SiteData:
        rng = np.random.default_rng(seed)
        if self.name == "corrupted-label":
            flip = _by_row(cohort, sites, *self.training_ends, FLIP_AT_VALIDATION, FLIP_AT_TEST)
            return cohort.with_channel(shifts.corrupted_label(cohort.positive, flip, rng))
        if self.name == "correlated-noise":
            mean = _by_row(cohort, sites, *self.training_ends, NOISE_AT_VALIDATION, NOISE_AT_TEST)
            noise = shifts.correlated_noise(cohort.positive, cohort.subject, mean, rng)
            records = cohort.records.copy()
            records[:, [_least_telling_channel(cohort)]] += cohort.per_record(noise)
            return replace(cohort, records=records)
        return _subsample(cohort, sites, rng, observed=self.name == "subsample-observed")


def _schedule(sites: Sites, first: float, last: float, validation: float, test: float) -> dict[str, float]:
    values = [*np.linspace(first, last, len(sites.train)), validation, test]
    return dict(zip(sites.names, values, strict=True))


def _by_row(cohort: SiteData, sites: Sites, *settings: float) -> Floats:
    schedule = _schedule(sites, *settings)
    return np.array([schedule[site] for site in cohort.site])


def _least_telling_channel(cohort: SiteData) -> int:
    """Like the paper's admission weight: a measurement that the noise can take over without hiding much."""
    levels = cohort.levels()
    is_coded = np.array([len(np.unique(column)) <= CONTINUOUS_VALUES for column in levels.T])
    return int(np.argmin(_correlations(levels, cohort.positive) + is_coded))


def _subsample(cohort: SiteData, sites: Sites, rng: np.random.Generator, observed: bool) -> SiteData:
    if (in_group := cohort.in_group) is None:
        raise NightroundError(
            "Subsampling needs two groups of patients, such as the sexes. "
            "Add `group` to the file, or name a CSV column with --group."
        )
    # An input that repeats the group would show it even where it is meant to be unobserved.
    records = cohort.records.copy()
    records[:, _correlations(cohort.levels(), in_group) > 0.98] = 0
    cohort = replace(cohort, records=records)
    inside, outside = _schedule(sites, *PREVALENCE_IN_GROUP), _schedule(sites, *PREVALENCE_OUTSIDE)
    kept = np.zeros(len(records), bool)
    for name in sites.names:
        here = cohort.site == name
        kept[here] = shifts.subsample(
            cohort.positive[here], in_group[here], (inside[name], outside[name]), rng
        )
    return (cohort.with_channel(in_group) if observed else cohort)[kept]


def _correlations(columns: Floats, flags: Bools) -> Floats:
    """The size of each column's correlation with the flags; 0 for a constant."""
    covariances = (flags - flags.mean()) @ columns / len(flags)
    return np.asarray(np.abs(covariances) / (columns.std(axis=0) * flags.std() + 1e-6))
