"""Finds an output among a model's tensors, and how its values become predictions."""

from collections.abc import Collection

import numpy as np

from nightround.bundle.outputs import canonical
from nightround.bundle.specs import OutputSource, OutputSpec
from nightround.errors import NightroundError
from nightround.stats.arrays import Array
from nightround.tables import fold
from nightround.tasks import TASKS, Classification, Multilabel, Task
from nightround_models.intake.data.files import listed
from nightround_models.intake.model.probe import Probe
from nightround_models.recipe import SourceKeys

MOST_COLUMNS = 1000


def verifier_output(
    probe: Probe, spec: OutputSpec, certified: OutputSource, keys: SourceKeys, place: str
) -> OutputSource:
    """What the recipe leaves unsaid is taken from the certified model, where it fits."""
    if keys.tensor is None and spec.name not in probe.returned and certified.tensor in probe.returned:
        fits = probe.returned[certified.tensor].values.shape[1] > max(certified.part, default=0)
        part = keys.tensor_columns or (certified.part if fits else ())
        keys = keys.model_copy(update={"tensor": certified.tensor, "tensor_columns": part})
    task, may_be_logits = TASKS[spec.kind], certified.activation != "none"
    tensor = find_tensor(probe, spec.name, task, keys, place, ())
    if task.spatial:
        return locate_masks(probe, tensor, spec, keys, place, may_be_logits)
    source, width = locate_columns(probe, tensor, task, keys, place, may_be_logits)
    if width != spec.width:
        raise NightroundError(
            f"The output {tensor!r} of {probe.model} has {width} columns, and the certified "
            f"model's has {spec.width}. Use a verifier of the same task, or set `tensor` {place}."
        )
    own = keys.classes or source.keys or (probe.own_classes(width) if task.exclusive else ())
    ours = spec.task.class_indices(own)
    if len(set(ours.values())) == width == len(own):
        return source.model_copy(update={"columns": tuple(np.argsort([ours[name] for name in own]).tolist())})
    if keys.classes or (own and own != numbered(width)):
        raise NightroundError(
            f"{probe.model} has the classes {listed(own)}, and the certified model has "
            f"{listed(spec.classes)}. List the latter in the verifier's order, as `classes` {place}."
        )
    return source.model_copy(update={"columns": spec.certified_order or None})


def numbered(width: int) -> tuple[str, ...]:
    return tuple(map(str, range(width)))


def are_probabilities(values: Array, exclusive: bool) -> bool:
    values = values[np.isfinite(values).all(axis=1)].astype(float)
    task = Classification() if exclusive and values.shape[1] > 1 else Multilabel()
    return bool(task.well_formed(values).all())


def find_tensor(
    probe: Probe, name: str, task: type[Task], keys: SourceKeys, place: str, reserved: Collection[str | None]
) -> str:
    if keys.tensor is not None:
        if keys.tensor not in probe.returned:
            raise NightroundError(
                f"{probe.model} has no numeric output {keys.tensor!r} of a fixed size. "
                f"Set `tensor` {place} to one of: {listed(probe.returned)}."
            )
        return keys.tensor
    floats = [tensor for tensor, each in probe.returned.items() if each.values.dtype.kind == "f"]
    found = [tensor for tensor in floats if fold(tensor) == fold(name)] or [
        tensor for tensor in _candidates(probe, task, keys.logits) if tensor not in reserved
    ]
    if len(found) == 1:
        return found[0]
    if len(probe.returned) == 1 and (task.spatial or not probe.export):
        return next(iter(probe.returned))
    if not floats:
        raise NightroundError(
            f"{probe.model} returns only {listed(probe.outputs)}, with no probabilities. "
            "Export it with the probabilities or logits as an output."
        )
    raise NightroundError(
        f"Cannot tell which output of {probe.model} to watch. "
        f"Set `tensor` {place} to one of: {listed(floats)}."
    )


def _candidates(probe: Probe, task: type[Task], logits: bool | None) -> list[str]:
    """The tensors that could hold such an output. A predicted label is not one."""
    fitting = {
        name: each.values
        for name, each in probe.returned.items()
        if not task.spatial or sum(size > 1 for size in each.shape) > 1
    }
    floats = [name for name, values in fitting.items() if values.dtype.kind == "f"]
    exclusive, wanted = task.exclusive or not task.probabilities, task.probabilities and not logits
    likely = [name for name in floats if are_probabilities(fitting[name], exclusive) == wanted]
    return likely or floats or (list(fitting) if task.spatial or not task.probabilities else [])


def locate_columns(
    probe: Probe, tensor: str, task: type[Task], keys: SourceKeys, place: str, may_be_logits: bool = False
) -> tuple[OutputSource, int]:
    """Also gives the width of its predictions."""
    returned, where = probe.returned[tensor], f"The output {tensor!r} of {probe.model}"
    part, count = keys.tensor_columns, returned.values.shape[1]
    if returned.values.dtype.kind not in "biuf":
        raise NightroundError(f"{where} holds text, and a {task.name} needs numbers. Check `task` {place}.")
    if not part and task.probabilities and not task.exclusive and returned.shape[2:] == (2,):
        part = tuple(range(1, count, 2))  # scikit-learn gives each label a column for no and one for yes
    if part and (max(part) >= count or len(set(part)) < len(part)):
        raise NightroundError(f"{where} has columns 0 to {count - 1}. Correct `tensor_columns` {place}.")
    if len(part) == count and part != tuple(range(count)):
        raise NightroundError(
            f"`tensor_columns` picks some of the columns. To order them, use `classes` {place}."
        )
    values = returned.values[:, part] if part else returned.values
    if values.shape[1] > MOST_COLUMNS:
        raise NightroundError(
            f"{where} has {values.shape[1]:,} values for each record, and at most {MOST_COLUMNS:,} can be "
            f"watched. If they are masks, check `task` {place}. Otherwise add what the clinician sees as an "
            "output."
        )
    source = OutputSource(tensor=tensor, part=part, keys=returned.keys if probe.export else ())
    if task.probabilities and _are_logits(probe, values, task, keys, where, place, may_be_logits):
        several = task.exclusive and values.shape[1] > 1
        if several and probe.own_classes(2) and _mirrored(values):
            source, several = source.model_copy(update={"part": (1,)}), False
        source = source.model_copy(update={"activation": "softmax" if several else "sigmoid"})
    return source, max(values.shape[1], 2 if task.exclusive else 1)


def locate_masks(
    probe: Probe, tensor: str, spec: OutputSpec, keys: SourceKeys, place: str, may_be_logits: bool = False
) -> OutputSource:
    returned, where = probe.returned[tensor], f"The output {tensor!r} of {probe.model}"
    shape = tuple(size for size in returned.shape if size > 1)
    source = OutputSource(tensor=tensor, channels_last=spec.mask_shape == shape[:-1] != shape[1:])
    if (returned.values % 1 == 0).all() and returned.values.min() >= 0 and returned.values.max() > 1:
        source = OutputSource(tensor=tensor, decisions=True)
    elif _are_logits(probe, returned.values, TASKS[spec.kind], keys, where, place, may_be_logits):
        exclusive = spec.background and returned.values.shape[1] > spec.width
        source = source.model_copy(update={"activation": "softmax" if exclusive else "sigmoid"})
    try:
        if spec.mask_shape not in (shape, shape[1:], shape[:-1]):
            raise ValueError("another shape")
        canonical(returned.values, source, spec)
    except ValueError:
        raise NightroundError(
            f"{where} has the shape {list(shape)}, and should hold {spec.task.prediction_form}. "
            f"Check `classes` and `tensor` {place}."
        ) from None
    return source


def _are_logits(
    probe: Probe, values: Array, task: type[Task], keys: SourceKeys, where: str, place: str, may_be: bool
) -> bool:
    """Refuses values that are not what the recipe says."""
    probable = are_probabilities(values, task.exclusive)
    if not probable and probe.export and probe.export.has_bare_svm:
        raise NightroundError(
            f"{where} holds the scores of a support vector machine, which are neither probabilities nor "
            "logits. Wrap the SVC in scikit-learn's CalibratedClassifierCV, and export that."
        )
    if keys.logits and probable and np.ptp(values.astype(float)) > 0:
        raise NightroundError(f"{where} already holds probabilities. Remove `logits` {place}.")
    if not probable and not (keys.logits or (keys.logits is None and may_be)):
        raise not_probabilities(where, values, place)
    return keys.logits or not probable


def _mirrored(values: Array) -> bool:
    """scikit-learn gives one logit z as -z and z, and a softmax of those would double it."""
    return values.shape[1] == 2 and np.allclose(values[:, 0], -values[:, 1], equal_nan=True)


def not_probabilities(where: str, values: Array, place: str) -> NightroundError:
    if are_probabilities(values, exclusive=False):
        return NightroundError(
            f"{where} has rows that do not add up to 1. If each column is a label of its own, set "
            f'task = "multilabel"; if they are logits, set `logits = true` {place}.'
        )
    return NightroundError(
        f"{where} runs from {np.nanmin(values):.3g} to {np.nanmax(values):.3g}, so it does not hold "
        f"probabilities. If these are logits, set `logits = true` {place}."
    )
