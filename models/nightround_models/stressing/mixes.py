"""Other patients rather than a broken device: case mixes, and the synthetic shifts of `shifts`."""

from collections.abc import Iterator, Sequence

import numpy as np

from nightround.bundle.specs import OutputSpec
from nightround.stats.arrays import Array, Bools, Floats
from nightround_models import shifts
from nightround_models.stressing.bench import Bench
from nightround_models.stressing.forms import Form, View
from nightround_models.stressing.shift import Kind, Shift
from nightround_models.stressing.targets import Channel, levels

BY_GROUP = Kind("One group", "All patients belong to one group.", "case mix")
BY_SITE = Kind("One site", "All patients come from one site.", "case mix")
BY_OUTCOME = Kind("Class balance", "One class, or one end of the range, is more common.", "case mix")
BY_INPUT = Kind("Other patients", "All patients come from one end of a dominant input's range.", "case mix")
CORRELATED = Kind(
    "Correlated noise",
    "An input gains noise whose mean has the given size for patients with a finding, and the opposite for "
    "the others.",
    "synthetic",
)
SUBSAMPLED = Kind(
    "Biased subsample",
    "Patients are left out until a finding has one prevalence inside a group, and another outside it.",
    "synthetic",
)
OUTCOMES = Kind(
    "Changed outcomes",
    "The inputs stay as they were, but a share of patients have another patient's outcome, as after a change "
    "of treatment. Only late outcomes can show this.",
    "synthetic",
)

FEWEST_SESSIONS = 20  # a mix that rests on fewer says little of the true error
MOST_STRATA = 8
DOMINANT_SHARE = 0.8


def dominant_inputs(bench: Bench, views: Sequence[View], channels: Sequence[Channel]) -> dict[str, Floats]:
    """Per record, values by which patients can be told apart."""
    inputs = bench.data.inputs
    found = {each.name: each.levels(inputs) for each in channels if each.view.form is not Form.POSE}
    for view in views:
        if view.form is Form.IMAGE:
            found["brightness"] = levels(view, inputs).mean(axis=0)
        if None in view.spec.shape:
            found["record length"] = np.array([record.size for record in inputs[view.spec.name]], float)
    return found


def case_mixes(bench: Bench, dominant: dict[str, Floats]) -> Iterator[Shift]:
    data = bench.data
    for kind, names in ((BY_GROUP, data.group), (BY_SITE, data.site)):
        for name, members in _strata(bench, names):
            yield Shift(kind, f"only {name}", weights=members.astype(float))
    for output in bench.manifest.outputs:
        of = f" ({output.name})" if len(bench.manifest.outputs) > 1 else ""
        for name, members in _outcome_strata(bench, output):
            share = max(DOMINANT_SHARE, (1 + members.mean()) / 2)
            weights = np.where(members, share / members.sum(), (1 - share) / (~members).sum())
            yield Shift(BY_OUTCOME, f"{name}{of}: from {members.mean():.0%} to {share:.0%}", weights=weights)
    for name, values in dominant.items():
        for end, members in _ends(bench, values):
            yield Shift(BY_INPUT, f"{name}: {end}", weights=members.astype(float))


def synthetic_shifts(
    bench: Bench, channels: Sequence[Channel], dominant: dict[str, Floats]
) -> Iterator[Shift]:
    data, rng = bench.data, np.random.default_rng(bench.seed)
    positive = _has_finding(bench, bench.manifest.outputs[0])
    if measured := [each for each in channels if each.view.form is Form.TABLE and not each.is_code]:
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
            yield Shift(SUBSAMPLED, f"{inside:.0%} if {name}, else {outside:.0%}", weights=kept)

    for share in (0.3, 1):
        other = np.where(rng.random(len(data)) < share, rng.permutation(len(data)), np.arange(len(data)))
        labels = {name: values[other] for name, values in data.labels.items()}
        yield Shift(OUTCOMES, f"{share:.0%} of patients", labels=labels)


def _correlated(channel: Channel, positive: Bools, subject: Array, mean: float) -> Shift:
    alter = channel.alter(
        lambda values, _, rng: (
            values + channel.deviation * shifts.correlated_noise(positive, subject, mean, rng)
        )
    )
    return Shift(CORRELATED, f"{channel.name}: {mean:+} SD", alter, culprit=channel.culprit)


def _has_finding(bench: Bench, output: OutputSpec) -> Bools:
    labels = bench.data.labels[output.name]
    if output.kind == "regression":
        return np.asarray(
            labels[:, 0] > (np.median(labels[:, 0]) if output.threshold is None else output.threshold)
        )
    return shifts.is_positive(labels)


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
    labels = bench.data.labels[output.name]
    if output.kind == "regression":
        return [(f"{end} values", members) for end, members in _ends(bench, labels[:, 0])]
    noun = "class" if output.kind == "classification" else "label"
    given = output.classes or map(str, range(output.width))
    names = np.array([f"{noun} {name}" if name.isdigit() else name for name in given])
    if output.kind == "classification":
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
