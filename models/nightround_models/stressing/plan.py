"""Decides which shifts to try on a model, from the form of its inputs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from nightround_models.stressing.bench import Bench
from nightround_models.stressing.channel_faults import channel_faults
from nightround_models.stressing.forms import Form, View
from nightround_models.stressing.image_faults import image_faults
from nightround_models.stressing.mixes import case_mixes, dominant_inputs, synthetic_shifts
from nightround_models.stressing.pose_faults import mirror_order, pose_faults
from nightround_models.stressing.shift import UNCHANGED, Shift
from nightround_models.stressing.targets import PROBED_RECORDS, Channel, by_influence
from nightround_models.stressing.time_faults import signal_faults


@dataclass(frozen=True)
class Plan:
    forms: dict[str, Form]
    """By the model's input."""
    targets: list[str]
    """The columns, sensors or keypoints that have faults of their own."""
    shifts: list[Shift]
    """Those of one kind stand together."""
    gaps: list[str]
    """What could not be tried on this model."""


def make_plan(bench: Bench, targets: int, form: Form | None = None) -> Plan:
    """A `form` overrules the guess for the model's largest input."""
    inputs, specs = bench.data.inputs, bench.manifest.inputs
    largest = max(specs, key=lambda spec: inputs[spec.name][0].size)
    views = [View.of(spec, inputs[spec.name], form if spec is largest else None) for spec in specs]
    ranked = by_influence(views, bench)
    # Codes have faults of their own, and so do not compete with measurements for a place.
    places = [[each for each in ranked if each.is_code == code][:targets] for code in (False, True)]
    chosen = [each for each in ranked if each in places[0] + places[1]]
    dominant = dominant_inputs(bench, views, ranked[:targets])
    shifts = [
        UNCHANGED,
        *channel_faults([each for each in chosen if each.view.form is not Form.POSE]),
        *(shift for view in views for shift in _record_faults(view, bench, chosen)),
        *case_mixes(bench, dominant),
        *synthetic_shifts(bench, ranked, dominant),
    ]
    kinds = list(dict.fromkeys(shift.kind for shift in shifts))
    return Plan(
        {view.spec.name: view.form for view in views},
        [each.name for each in chosen],
        sorted(shifts, key=lambda shift: kinds.index(shift.kind)),
        list(_gaps(bench, views)),
    )


def _record_faults(view: View, bench: Bench, chosen: list[Channel]) -> Iterator[Shift]:
    if view.form is Form.TABLE:
        return
    sample = list(islice(view.parts(bench.data.inputs), PROBED_RECORDS))
    # Inputs that vary in length together, such as a sequence and its mask, must stay in step.
    stretches = [spec for spec in bench.manifest.inputs if None in spec.shape] == [view.spec]
    if view.form is Form.POSE:
        yield from pose_faults(view, sample, stretches, [each for each in chosen if each.view == view])
        return
    values = np.ma.masked_invalid(np.hstack([part.reshape(len(part), -1) for part in sample]))
    if view.form is Form.IMAGE:
        faults = image_faults(float(values.min()), float(values.max()), len(values))
    else:
        faults = signal_faults(values.std(axis=1).filled(0), stretches)
    of = f"{view.spec.name}: " if len(bench.manifest.inputs) > 1 else ""
    for kind, strengths in faults.items():
        yield from (Shift(kind, of + label, view.alter(change)) for label, change in strengths.items())


def _gaps(bench: Bench, views: list[View]) -> Iterator[str]:
    for view in views:
        if view.form is Form.POSE:
            keypoints = len(next(view.parts(bench.data.inputs)))
            if mirror_order(view.spec.channel_names, keypoints) is None:
                yield "Left and right were not swapped, since the recipe's `channels` do not name the sides."
    absent = [name for name in ("group", "site") if getattr(bench.data, name) is None]
    if absent:
        yield f"No case mix by {' or '.join(absent)} was tried, since the data do not record it."
