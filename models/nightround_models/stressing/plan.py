"""Decides which shifts to try on a model, from the roles of its inputs' axes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from nightround.bundle.inputs import InputSpec
from nightround.bundle.specs import OutputSpec
from nightround.stats.arrays import Floats
from nightround_models.stressing.arranged import ArrangedInput, Change
from nightround_models.stressing.bench import Bench
from nightround_models.stressing.channel_faults import channel_faults
from nightround_models.stressing.image_faults import image_faults, volume_faults
from nightround_models.stressing.mixes import case_mixes, dominant_inputs, synthetic_shifts
from nightround_models.stressing.pose_faults import mirror_order, pose_faults
from nightround_models.stressing.shift import UNCHANGED, DataShift, Labels, ShiftKind
from nightround_models.stressing.targets import PROBED_RECORDS, Channel, by_influence
from nightround_models.stressing.time_faults import frame_faults, signal_faults

PROBED_VALUES = 10_000_000


@dataclass(frozen=True)
class Plan:
    modalities: dict[str, str]
    """By the model's input."""
    targets: list[str]
    """The columns, sensors or keypoints that have faults of their own."""
    shifts: list[DataShift]
    """Those of one kind stand together."""
    gaps: list[str]
    """What could not be tried on this model."""


def make_plan(bench: Bench, targets: int, modality: str | None = None) -> Plan:
    """A `modality` overrules the bundle's for the model's largest input."""
    specs = list(bench.manifest.inputs)
    if modality:
        largest = int(np.argmax([bench.data.inputs[spec.name][0].size for spec in specs]))
        specs[largest] = specs[largest].model_copy(update={"modality": modality})
    arranged_inputs = list(map(ArrangedInput, specs))
    ranked = by_influence(arranged_inputs, bench)
    # Codes have faults of their own, and so do not compete with measurements for a place.
    places = [[each for each in ranked if each.is_code == code][:targets] for code in (False, True)]
    chosen = [each for each in ranked if each in places[0] + places[1]]
    dominant = dominant_inputs(bench, arranged_inputs, ranked[:targets])
    shifts = [
        UNCHANGED,
        *channel_faults([each for each in chosen if not each.arranged.is_points]),
        *(shift for arranged in arranged_inputs for shift in _record_faults(arranged, bench, chosen)),
        *case_mixes(bench, dominant),
        *synthetic_shifts(bench, ranked, dominant),
    ]
    kinds = list(dict.fromkeys(shift.kind for shift in shifts))
    return Plan(
        {spec.name: spec.modality for spec in specs},
        [each.name for each in chosen],
        sorted(shifts, key=lambda shift: kinds.index(shift.kind)),
        list(_gaps(bench, arranged_inputs)),
    )


def _record_faults(arranged: ArrangedInput, bench: Bench, chosen: list[Channel]) -> Iterator[DataShift]:
    if arranged.is_table:
        return
    affordable = max(1, PROBED_VALUES // bench.data.inputs[arranged.spec.name][0].size)
    sample = list(islice(arranged.parts(bench.data.inputs), min(affordable, PROBED_RECORDS)))
    # Inputs that vary in length together, such as a sequence and its mask, must stay in step.
    varying = [spec.name for spec in bench.manifest.inputs if None in spec.shape]
    stretches = varying == [arranged.spec.name] and arranged.spec.form.axes.time is not None
    if arranged.is_points:
        yield from pose_faults(
            arranged, sample, stretches, [each for each in chosen if each.arranged == arranged]
        )
        return
    masks = [output for output in bench.manifest.outputs if _outlines(output, arranged.spec)]
    of = f"{arranged.spec.name}: " if len(bench.manifest.inputs) > 1 else ""
    for kind, strengths in _faults_by_axes(arranged, sample, stretches).items():
        for label, change in strengths.items():
            relabel = partial(_moved_masks, masks if kind.moves_subject else [], change)
            yield DataShift(kind, of + label, arranged.alter(change), relabel=relabel)


def _faults_by_axes(
    arranged: ArrangedInput, sample: list[Floats], stretches: bool
) -> dict[ShiftKind, dict[str, Change]]:
    axes = arranged.spec.form.axes
    values = np.ma.masked_invalid(np.hstack([part.reshape(len(part), -1) for part in sample]))
    if not arranged.is_picture:
        return signal_faults(values.std(axis=1).filled(0), stretches)
    faults = image_faults(float(values.min()), float(values.max()), len(values))
    if axes.time is not None:
        return frame_faults(stretches) | faults
    return volume_faults(float(values.min())) | faults if len(axes.space) > 2 else faults


def _outlines(output: OutputSpec, spec: InputSpec) -> bool:
    return output.task.spatial and len(output.task.mask_shape) == len(spec.form.axes.extent)


def _moved_masks(outputs: list[OutputSpec], change: Change, labels: Labels) -> Labels:
    moved, rng = dict(labels), np.random.default_rng(0)
    for output in outputs:
        masks = labels[output.name].reshape(-1, output.task.parts, *output.task.mask_shape)
        moved[output.name] = np.array([change(each.astype(float), rng).ravel() > 0.5 for each in masks])
    return moved


def _gaps(bench: Bench, arranged_inputs: list[ArrangedInput]) -> Iterator[str]:
    for arranged in arranged_inputs:
        if arranged.is_points:
            keypoints = len(next(arranged.parts(bench.data.inputs)))
            if mirror_order(arranged.spec.channel_names, keypoints) is None:
                yield "Left and right were not swapped, since the recipe's `channels` do not name the sides."
    absent = [name for name in ("group", "site") if getattr(bench.data, name) is None]
    if absent:
        yield f"No case mix by {' or '.join(absent)} was tried, since the data do not record it."
