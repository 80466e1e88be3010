"""Describes each of the recipe's outputs, from its keys and from what the certified model returns."""

import math
from collections.abc import Collection, Sequence
from statistics import fmean

import numpy as np

from nightround.bundle.inputs import InputSpec
from nightround.bundle.specs import OutputSource, OutputSpec
from nightround.errors import NightroundError
from nightround.metrics import Error
from nightround.stats.arrays import Array
from nightround.tasks import TASKS
from nightround.tasks.names import match_names, plain
from nightround_models.intake.data.files import listed
from nightround_models.intake.model.masks import mask_layout
from nightround_models.intake.model.probe import Probe
from nightround_models.intake.model.sources import find_tensor, locate_columns, locate_masks, numbered
from nightround_models.recipe.keys import OutputKeys, tolerance_key
from nightround_models.recipe.values import PerPart

USUAL_TOLERANCE = 0.05  # of an error that is a share


def certified_output(
    probe: Probe,
    name: str,
    keys: OutputKeys,
    place: str,
    reserved: Collection[str | None],
    truth: Array | None,
    inputs: Sequence[InputSpec],
) -> tuple[OutputSpec, OutputSource]:
    """`place` says where the recipe has this output's keys. `reserved` tensors serve another purpose.

    `truth` is the reference's labels as saved, where they are in one array.
    """
    assert keys.task is not None
    task = TASKS[keys.task]
    tensor = find_tensor(probe, name, task, keys, place, reserved)
    returned, where = probe.returned[tensor], f"The output {tensor!r} of {probe.model}"
    spec = OutputSpec(name=name, kind=task.name, width=1, unit=keys.unit, tolerance=USUAL_TOLERANCE)
    classes, own = keys.classes, returned.keys
    if task.spatial:
        if truth is None or truth.dtype.kind not in "biuf" or returned.values.shape[1] < 2:
            raise NightroundError(f"A {task.name} needs a mask for each record, from the model and as `y`.")
        layout = mask_layout(returned, truth, inputs, len(classes), where)
        classes = classes[1:] if layout.background and len(classes) == layout.structures + 1 else classes
        width = layout.structures * math.prod(layout.shape)
        spec = spec.model_copy(
            update={"width": width, "mask_shape": layout.shape, "background": layout.background}
        )
        source = locate_masks(probe, tensor, spec, keys, place)
    elif (
        task.exclusive
        and not probe.export
        and (own := _decided_classes(returned.values, truth) or own) != returned.keys
    ):
        classes = classes or own
        source, spec = (
            OutputSource(tensor=tensor, decisions=True),
            spec.model_copy(update={"width": len(classes)}),
        )
    else:
        source, width = locate_columns(probe, tensor, task, keys, place)
        spec = spec.model_copy(update={"width": width})
    if classes and len(classes) != spec.task.parts:
        raise NightroundError(
            f"{where} has {spec.task.parts} {'structures' if task.spatial else 'columns'}, but `classes` has "
            f"{len(classes)} names. Give one name for each, {place}."
        )
    labelled = keys.label if len(keys.label) == spec.task.parts > 1 else ()
    spec = spec.model_copy(update={"classes": classes or labelled or (() if task.exclusive else own)})
    if task.exclusive:
        spec = _with_classes(spec, own or probe.own_classes(spec.width), keys, place)
        source = (
            source
            if source.decisions
            else source.model_copy(update={"columns": spec.certified_order or None})
        )
    elif len(column := match_names(spec.classes, own)) == spec.width:
        source = source.model_copy(update={"columns": tuple(column[name] for name in spec.classes)})
    return _with_limits(spec, keys, place), source


def _decided_classes(answers: Array, truth: Array | None) -> tuple[str, ...]:
    """The classes of a closed model that answers with a class alone. Plain 0 and 1 pass for probabilities."""
    if answers.shape[1] > 1 or truth is None or truth.size > len(truth):
        return ()
    if answers.dtype.kind in "biuf" and ((answers % 1 != 0).any() or np.isin(answers, (0, 1)).all()):
        return ()
    seen = [*np.unique(answers).astype(str).tolist(), *np.unique(truth).astype(str).tolist()]
    names = {plain(name): name if answers.dtype.kind == "U" else plain(name) for name in seen}
    return tuple(sorted(names.values(), key=lambda name: (len(name) * name.isdigit(), name)))


def _with_limits(spec: OutputSpec, keys: OutputKeys, place: str) -> OutputSpec:
    """Its thresholds and tolerances."""
    tolerances = {
        metric: _per_part(value, tolerance_key(metric), spec, 0.0, place)
        for metric, value in keys.tolerances.items()
    }
    of_error = [value for value in tolerances.get(Error.name, ()) if value]
    thresholds = () if keys.threshold is None else _per_part(keys.threshold, "threshold", spec, 0.5, place)
    return spec.model_copy(
        update={
            "tolerance": fmean(of_error) if of_error else spec.tolerance,
            "tolerances": tolerances,
            "threshold": thresholds[0] if len(thresholds) == 1 else None,
            "thresholds": thresholds if len(thresholds) > 1 else (),
        }
    )


def _per_part(value: PerPart, key: str, spec: OutputSpec, unnamed: float, place: str) -> tuple[float, ...]:
    task = spec.task
    if not isinstance(value, dict | tuple):
        return (value,)
    if task.exclusive:
        raise NightroundError(f"A {task.name} has one `{key}`, not one for each class. Correct it {place}.")
    if isinstance(value, tuple):
        if len(value) not in (1, task.parts):
            raise NightroundError(
                f"`{key}` has {len(value)} values. Give one for all, or one for each of "
                f"{listed(task.part_names)} {place}."
            )
        return value
    parts = task.class_indices(value)
    if unknown := [name for name in value if name not in parts]:
        raise NightroundError(
            f"`{key}` names {listed(unknown)}. Use some of {listed(task.part_names)} {place}."
        )
    given = {part: value[name] for name, part in parts.items()}
    return tuple(given.get(part, unnamed) for part in range(task.parts))


def _with_classes(spec: OutputSpec, own: tuple[str, ...], keys: OutputKeys, place: str) -> OutputSpec:
    """`own` are the export's names. Of two classes, the positive one comes second."""
    classes, order = spec.classes or own or numbered(spec.width), list(range(spec.width))
    codes = own or numbered(spec.width)
    column = match_names(classes, own)
    if len(set(column.values())) == spec.width:
        order = [column[name] for name in classes]
        codes = () if all(plain(name).lstrip("-").isdigit() for name in classes) else numbered(spec.width)
    elif any(classes.index(name) != at for name, at in column.items()):
        raise NightroundError(
            f"`classes` lists {listed(classes)}, but the model calls its columns {listed(own)}. "
            f"Use those names in any order, or new names in that order, {place}."
        )
    spec = spec.model_copy(update={"classes": classes, "codes": codes})
    positive = _positive(spec, keys, place)
    moved = [1, 0] if (spec.width, positive) == (2, 0) else range(spec.width)
    order = [order[at] for at in moved]
    return spec.model_copy(
        update={
            "classes": tuple(classes[at] for at in moved),
            "codes": codes and tuple(codes[at] for at in moved),
            "positive": 1 if spec.width == 2 else positive,
            "certified_order": () if order == sorted(order) else tuple(order),
        }
    )


def evident_positive(classes: tuple[str, ...]) -> int | None:
    """The place of 1, yes or true, if the only other class is its opposite."""
    found = match_names(["0", "1"], classes)
    return found["1"] if len(found) == len(classes) == 2 else None


def _positive(spec: OutputSpec, keys: OutputKeys, place: str) -> int:
    if spec.width > 2 and keys.threshold is not None:
        raise NightroundError(
            f"`threshold` needs two classes, and there are {spec.width}. Remove it {place}."
        )
    if keys.positive is not None:
        if not (found := spec.task.class_indices([keys.positive])):
            raise NightroundError(
                f"`positive` is not a class. Use one of {listed(spec.classes)}, or give those your own "
                f"names, in that order, as `classes` {place}."
            )
        return found[keys.positive]
    if (evident := evident_positive(spec.classes)) is not None:
        return evident
    if keys.threshold or set(keys.tolerances) - {Error.name}:
        raise NightroundError(
            "A threshold, and a metric such as sensitivity, refer to one class. "
            f"Set `positive` to one of {listed(spec.classes)} {place}."
        )
    return 1
