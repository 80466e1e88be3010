"""Runs the paper's procedure on a file: for the certified model, each subgroup and each verifier."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from nightround.bundle.load import LABELLED_REFERENCE, Bundle
from nightround.bundle.specs import OutputSpec
from nightround.errors import NightroundError
from nightround.stats.arrays import Array, Bools, Floats, Ints
from nightround.stats.sudo import (
    MOST_OUTSIDE,
    Exceedance,
    Labelled,
    ProbeMetric,
    Profile,
    Sudo,
    equal_count_cuts,
)
from nightround.stats.sudo.profile import INTERVALS, edges_of, interval_of
from nightround_models.sudo_analysis.field import FieldRecords

PUBLISHED_DRAW_SIZE = 10
MOST_INTERVALS = 100
MOST_GROUPS = 16
MOSTLY = 0.5  # the outermost ranges hold the rare inputs even when nothing is wrong


class SudoSettings(BaseModel, frozen=True, extra="forbid"):
    """docs/methods/sudo.md explains each."""

    metric: ProbeMetric = "auc"
    intervals: int | tuple[float, ...] = INTERVALS
    equal_count: bool = False
    draw_size: int | None = Field(None, ge=1, le=1000)
    repeats: int = Field(100, ge=2, le=1000)
    cutoff: float | None = Field(None, ge=0, le=1)
    seed: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _usable_ranges(self) -> Self:
        cuts = () if isinstance(self.intervals, int) else self.intervals
        count = self.intervals if isinstance(self.intervals, int) else len(edges_of(cuts)) - 1
        if not 2 <= count <= MOST_INTERVALS or not all(0 <= cut <= 1 for cut in cuts):
            raise ValueError(f"Give `intervals` 2 to {MOST_INTERVALS} ranges, or cuts between 0 and 1")
        if self.equal_count and cuts:
            raise ValueError("An equal count chooses the cuts itself: give `intervals` a number of ranges")
        return self


@dataclass(frozen=True)
class Ranked:
    name: str
    profile: Profile
    reference_error: float


@dataclass(frozen=True)
class SudoStudy:
    model: str
    output: OutputSpec
    procedure: Sudo
    sessions: int
    left_out: int
    profile: Profile
    reference_count: Floats
    outside_count: Floats
    """Per range, the records that lie outside the reference."""
    usually_outside: float
    groups: dict[str, Profile]
    """Largest first."""
    ranking: list[Ranked]
    """Largest AURCC first."""

    @property
    def outside_share(self) -> float:
        return float(self.outside_count.sum() / self.profile.count.sum())

    @property
    def trusted(self) -> bool:
        return self.outside_share <= self.usually_outside + MOST_OUTSIDE

    @property
    def trusted_ranges(self) -> Bools:
        return (self.outside_count <= MOSTLY * self.profile.count) & self.trusted

    @property
    def gaps(self) -> dict[str, tuple[Floats, Floats]]:
        """Each subgroup's discrepancy less the largest one's, with standard errors."""
        names = list(self.groups)
        return {name: self.groups[name].gap(self.groups[names[0]]) for name in names[1:]}

    @property
    def sides(self) -> tuple[str, str]:
        """What a positive discrepancy looks like, and a negative one."""
        output = self.output
        if not output.task.probabilities:
            threshold = f"{output.threshold:g} {output.unit}".rstrip()
            return f"up to {threshold}", f"above {threshold}"
        if output.width > 2:
            return "the predicted class", "a rival class"
        first, second = (f"class {name}" if name.isdigit() else name for name in output.classes or "01")
        return first, second

    @property
    def axis(self) -> str:
        return f"probability of {self.sides[1 if self.profile.classes == 2 else 0]}"


def watched_output(bundle: Bundle) -> int:
    if bundle.manifest.sudo is None:
        raise NightroundError(
            f"{bundle.folder} has no SUDO. That needs a classification, or a regression with a `threshold` "
            "in the recipe, and a reference whose classes a linear probe can tell apart. "
            "`nightround build` prints a note if the reference falls short."
        )
    if not (bundle.folder / LABELLED_REFERENCE).exists():
        raise NightroundError(
            f"{bundle.folder} is a device's copy of a bundle, which leaves out the labelled reference that "
            "SUDO needs. Use the folder that `nightround build` made, or build it again from its recipe."
        )
    return bundle.manifest.output_index(bundle.manifest.sudo.output)


def study(bundle: Bundle, field: FieldRecords, settings: SudoSettings) -> SudoStudy:
    """Raises ValueError, with the reason, if the reference cannot support these settings."""
    manifest, reference = bundle.manifest, bundle.labelled_reference()
    output = manifest.outputs[watched_output(bundle)]
    known = [reference.certified, *reference.verifiers]
    views = [
        _as_classes(output, on_reference, reference.labels, field.answers[:, model])
        for model, on_reference in enumerate(known)
    ]
    labels, on_reference, certified = views[0]
    base = _procedure(Labelled(reference.features, labels), reference.subject, settings)

    def cut_for(probabilities: Floats) -> Sudo:
        if settings.equal_count and isinstance(settings.intervals, int):
            return replace(base, intervals=equal_count_cuts(probabilities, settings.intervals))
        return base

    procedure = cut_for(certified)
    profile = procedure.profile(field.features, certified, field.session)
    profiles = [profile] + [
        replace(cut_for(probabilities), cutoff=profile.cutoff).profile(
            field.features, probabilities, field.session
        )
        for _, _, probabilities in views[1:]
    ]
    names = ["certified", *(Path(verifier.file).stem for verifier in manifest.verifiers)]
    errors = [float(output.task.loss(answers, reference.labels).mean()) for answers in known]

    def count(probabilities: Floats) -> Floats:
        ranges = interval_of(probabilities, procedure.intervals)
        return np.bincount(ranges, minlength=len(profile.count)).astype(float)

    return SudoStudy(
        model=manifest.name,
        output=output,
        procedure=procedure,
        sessions=int(np.count_nonzero(np.bincount(field.session))),
        left_out=field.left_out,
        profile=profile,
        reference_count=count(on_reference),
        outside_count=count(certified[field.outside]),
        usually_outside=bundle.statistics.baselines[0].unfamiliar,
        groups=_by_group(replace(procedure, cutoff=profile.cutoff), field, certified),
        ranking=sorted(map(Ranked, names, profiles, errors), key=lambda each: -(each.profile.aurcc or 0)),
    )


def _as_classes(
    output: OutputSpec, known: Floats, labels: Array, field: Floats
) -> tuple[Ints, Floats, Floats]:
    """The reference's classes, and one model's probabilities on the reference and in the field."""
    if output.task.probabilities or output.threshold is None:
        return labels, known, field
    exceedance = Exceedance.fit(known, labels, output.threshold)
    return exceedance.classes(labels), exceedance.probabilities(known), exceedance.probabilities(field)


def _procedure(reference: Labelled, subject: Ints, settings: SudoSettings) -> Sudo:
    """Half the reference's subjects teach the probes and half score them, with the classes shared evenly."""
    features, labels = reference
    order = np.argsort(np.bincount(subject, labels) / np.bincount(subject), kind="stable")
    teaches = np.isin(subject, order[::2])
    second_largest_class = int(np.sort(np.bincount(labels[teaches], minlength=2))[-2])
    return Sudo(
        Labelled(features[teaches], labels[teaches]),
        Labelled(features[~teaches], labels[~teaches]),
        metric=settings.metric,
        intervals=settings.intervals,
        draw_size=settings.draw_size or max(1, min(PUBLISHED_DRAW_SIZE, second_largest_class)),
        repeats=settings.repeats,
        cutoff=settings.cutoff,
        seed=settings.seed,
    )


def _by_group(procedure: Sudo, field: FieldRecords, probabilities: Floats) -> dict[str, Profile]:
    sizes = dict(zip(field.group_names[1:], np.bincount(field.group)[1:].tolist(), strict=False))
    names = sorted(filter(sizes.get, sizes), key=lambda name: (-sizes[name], name))[:MOST_GROUPS]
    members = {name: field.group == field.group_names.index(name) for name in names if len(names) > 1}
    return {
        name: procedure.profile(field.features[rows], probabilities[rows], field.session[rows])
        for name, rows in members.items()
    }
