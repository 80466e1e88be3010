"""Other patients rather than a broken device: case mixes, and the synthetic shifts of `shifts`."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from nightround.bundle import records
from nightround.bundle.specs import OutputSpec
from nightround.stats.arrays import Array, Bools, Floats
from nightround_models import shifts
from nightround_models.stressing.arranged import ArrangedInput
from nightround_models.stressing.bench import Bench
from nightround_models.stressing.shift import FEWEST_SESSIONS, DataShift, ShiftKind
from nightround_models.stressing.targets import Channel, levels

BY_GROUP = ShiftKind("One group", "All patients belong to one group.", "case mix")
BY_SITE = ShiftKind("One site", "All patients come from one site.", "case mix")
BY_OUTCOME = ShiftKind("Class balance", "One class, or one end of the range, is more common.", "case mix")
BY_INPUT = ShiftKind(
    "Other patients", "All patients come from one end of a dominant input's range.", "case mix"
)
CORRELATED = ShiftKind(
    "Correlated noise",
    "An input gains noise whose mean has the given size for patients with a finding, and the opposite for "
    "the others.",
    "synthetic",
)
SUBSAMPLED = ShiftKind(
    "Biased subsample",
    "Patients are left out until a finding has one prevalence inside a group, and another outside it.",
    "synthetic",
)
OUTCOMES = ShiftKind(
    "Changed outcomes",
    "The inputs stay as they were, but a share of patients have another patient's outcome, as after a change "
    "of treatment. Only late outcomes can show this.",
    "synthetic",
)

MOST_STRATA = 8
DOMINANT_SHARE = 0.8


def dominant_inputs(
    bench: Bench, arranged_inputs: Sequence[ArrangedInput], channels: Sequence[Channel]
) -> dict[str, Floats]:
    """Per record, values by which patients can be told apart."""
    inputs = bench.data.inputs
    found = {each.name: each.levels(inputs) for each in channels if not each.arranged.is_points}
    for arranged in arranged_inputs:
        if arranged.is_picture:
            found["brightness"] = levels(arranged, inputs).mean(axis=0)
        if None in arranged.spec.shape:
            found["record length"] = np.array([record.size for record in inputs[arranged.spec.name]], float)
    return found


def case_mixes(bench: Bench, dominant: dict[str, Floats]) -> Iterator[DataShift]:
    data = bench.data
    for kind, names in ((BY_GROUP, data.group), (BY_SITE, data.site)):
        for name, members in _strata(bench, names):
            yield DataShift(kind, f"only {name}", weights=members.astype(float))
    for output in bench.manifest.outputs:
        of = f" ({output.name})" if len(bench.manifest.outputs) > 1 else ""
        for name, members in _outcome_strata(bench, output):
            share = max(DOMINANT_SHARE, (1 + members.mean()) / 2)
            weights = np.where(members, share / members.sum(), (1 - share) / (~members).sum())
            yield DataShift(
                BY_OUTCOME, f"{name}{of}: from {members.mean():.0%} to {share:.0%}", weights=weights
            )
    for name, values in dominant.items():
        for end, members in _ends(bench, values):
            yield DataShift(BY_INPUT, f"{name}: {end}", weights=members.astype(float))


def synthetic_shifts(
    bench: Bench, channels: Sequence[Channel], dominant: dict[str, Floats]
) -> Iterator[DataShift]:
    data, rng = bench.data, np.random.default_rng(bench.seed)
    positive = _has_finding(bench, bench.manifest.outputs[0])
    if measured := [each for each in channels if each.arranged.is_table and not each.is_code]:
        yield from (_correlated(measured[0], positive, data.subject, mean) for mean in (-1, -0.5, 0.5, 1))

    groups = [(f"in group {name}", members) for name, members in _strata(bench, data.group)][:1]
    for name, values in list(dominant.items())[:1]:
        groups += [(f"{name} is {end}", members) for end, members in _ends(bench, values)][-1:]
    for name, members in groups:
        for inside, outside in ((0.1, 0.5), (0.8, 0.1)):
            kept = np.mean(
                [
                    shifts.subsample(positive[bench.first_rows], members, (inside, outside), rng)
                    for _ in range(50)
                ],
                axis=0,
            )
            yield DataShift(SUBSAMPLED, f"{inside:.0%} if {name}, else {outside:.0%}", weights=kept)

    for share in (0.3, 1):
        other = np.where(rng.random(len(data)) < share, rng.permutation(len(data)), np.arange(len(data)))
        yield DataShift(OUTCOMES, f"{share:.0%} of patients", relabel=partial(records.take, rows=other))


def _correlated(channel: Channel, positive: Bools, subject: Array, mean: float) -> DataShift:
    alter = channel.alter(
        lambda values, _, rng: (
            values + channel.deviation * shifts.correlated_noise(positive, subject, mean, rng)
        )
    )
    return DataShift(CORRELATED, f"{channel.name}: {mean:+} SD", alter, culprit=channel.culprit)


def _amount(bench: Bench, output: OutputSpec) -> Floats | None:
    """Per record, the first value or the size of the masks. None where the labels are classes."""
    labels, task = bench.data.labels[output.name], output.task
    return labels.mean(axis=1) if task.spatial else None if task.probabilities else labels[:, 0]


def _has_finding(bench: Bench, output: OutputSpec) -> Bools:
    labels, task = bench.data.labels[output.name], output.task
    if (amount := _amount(bench, output)) is None:
        return shifts.is_positive(labels)
    return np.asarray(
        task.decide(labels)[:, 0] if task.decides and not task.spatial else amount > np.median(amount)
    )


def _usable(members: Bools) -> bool:
    return bool(FEWEST_SESSIONS <= members.sum() < len(members))


def _strata(bench: Bench, names: Array | None) -> list[tuple[str, Bools]]:
    """The largest, each with its sessions."""
    if names is None:
        return []
    names = names[bench.first_rows].astype(str)
    distinct, sizes = np.unique(names[names != ""], return_counts=True)
    strata = [
        (str(name), names == name) for name in distinct[np.argsort(-sizes, kind="stable")[:MOST_STRATA]]
    ]
    return [(name, members) for name, members in strata if _usable(members)]


def _outcome_strata(bench: Bench, output: OutputSpec) -> list[tuple[str, Bools]]:
    labels, task = bench.data.labels[output.name], output.task
    if (amount := _amount(bench, output)) is not None:
        noun = "mask area" if task.spatial else "values"
        return [(f"{end} {noun}", members) for end, members in _ends(bench, amount)]
    noun = "class" if task.exclusive else "label"
    names = np.array([f"{noun} {name}" if name.isdigit() else name for name in task.part_names])
    if task.exclusive:
        return _strata(bench, names[labels])
    found = zip(names.tolist(), labels[bench.first_rows].T > 0, strict=True)
    return [(name, members) for name, members in found if _usable(members)][:MOST_STRATA]


def _ends(bench: Bench, values: Floats) -> list[tuple[str, Bools]]:
    """The sessions in the lowest and in the highest third. Where values tie, a third is larger."""
    values = values[bench.first_rows]
    low, high = np.nanquantile(values, [1 / 3, 2 / 3]) if np.isfinite(values).any() else (np.nan, np.nan)
    if low == high:  # most values are the same, so set the others against them
        ends = [("below usual", values < low), ("above usual", values > high)]
    else:
        ends = [("low", values <= low), ("high", values >= high)]
    return [(end, members) for end, members in ends if _usable(members)]
