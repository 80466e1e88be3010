"""Finds each of the recipe's outputs among an export's tensors, and names its classes."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from nightround.bundle.specs import OutputSource, OutputSpec
from nightround.errors import NightroundError
from nightround.stats.arrays import Array
from nightround.stats.tasks import Kind
from nightround.tables import fold
from nightround.tasks.classification import SUM_SLACK
from nightround.tasks.names import match_names, plain
from nightround_models.intake.files import listed
from nightround_models.intake.trial import Trial

if TYPE_CHECKING:  # `replay` imports this package, and has no need of the recipe
    from nightround_models.recipe import OutputKeys, SourceKeys

MOST_COLUMNS = 1000


def certified_output(
    trial: Trial, name: str, keys: OutputKeys, place: str, reserved: Collection[str | None]
) -> tuple[OutputSpec, OutputSource]:
    """`place` says where the recipe has this output's keys. `reserved` tensors serve another purpose."""
    assert keys.task is not None
    assert keys.tolerance is not None
    source, width = _locate(trial, name, keys.task, keys, place, reserved)
    if keys.classes and len(keys.classes) != width:
        raise NightroundError(
            f"`classes` has {len(keys.classes)} names, but the output {source.tensor!r} of "
            f"{trial.export.path} has {width} columns. Give one name for each, {place}."
        )
    spec = OutputSpec(
        name=name,
        kind=keys.task,
        width=width,
        classes=keys.classes or (keys.label if len(keys.label) == width > 1 else ()),
        threshold=keys.threshold,
        unit=keys.unit,
        tolerance=keys.tolerance,
        sensitivity_tolerance=keys.sensitivity_tolerance,
        specificity_tolerance=keys.specificity_tolerance,
    )
    if keys.task != "classification":
        return spec, source
    spec = _with_classes(spec, source.keys or trial.export.own_classes(width), keys, place)
    return spec, source.model_copy(update={"columns": spec.certified_order or None})


def verifier_output(
    trial: Trial, spec: OutputSpec, certified: OutputSource, keys: SourceKeys, place: str
) -> OutputSource:
    """What the recipe leaves unsaid is taken from the certified model, where it fits."""
    if keys.tensor is None and spec.name not in trial.returned and certified.tensor in trial.returned:
        fits = trial.returned[certified.tensor].values.shape[1] > max(certified.part, default=0)
        part = keys.tensor_columns or (certified.part if fits else ())
        keys = keys.model_copy(update={"tensor": certified.tensor, "tensor_columns": part})
    source, width = _locate(trial, spec.name, spec.kind, keys, place, (), certified.activation != "none")
    if width != spec.width:
        raise NightroundError(
            f"The output {source.tensor!r} of {trial.export.path} has {width} columns, and the certified "
            f"model's has {spec.width}. Use a verifier of the same task, or set `tensor` {place}."
        )
    own = keys.classes or source.keys
    if spec.kind == "classification":
        own = own or trial.export.own_classes(width)
    ours = spec.class_indices(own)
    if len(set(ours.values())) == width == len(own):
        return source.model_copy(update={"columns": tuple(np.argsort([ours[name] for name in own]).tolist())})
    if keys.classes or (own and own != _numbered(width)):
        raise NightroundError(
            f"{trial.export.path} has the classes {listed(own)}, and the certified model has "
            f"{listed(spec.classes)}. List the latter in the verifier's order, as `classes` {place}."
        )
    return source.model_copy(update={"columns": certified.columns})


def are_probabilities(values: Array, kind: Kind) -> bool:
    values = values[np.isfinite(values).all(axis=1)].astype(float)
    if not (np.abs(values - 0.5) <= 0.5 + 1e-3).all():
        return False
    needs_sum = kind == "classification" and values.shape[1] > 1
    return not needs_sum or bool((np.abs(values.sum(axis=1) - 1) <= SUM_SLACK).all())


def candidates(trial: Trial, kind: Kind, logits: bool | None) -> list[str]:
    """The tensors that could hold such an output. A predicted label is not one."""
    floats = [name for name, each in trial.returned.items() if each.values.dtype.kind == "f"]
    shares = "classification" if kind == "regression" else kind
    wanted = kind != "regression" and not logits
    likely = [name for name in floats if are_probabilities(trial.returned[name].values, shares) == wanted]
    return likely or floats or (list(trial.returned) if kind == "regression" else [])


def _locate(
    trial: Trial,
    name: str,
    kind: Kind,
    keys: SourceKeys,
    place: str,
    reserved: Collection[str | None],
    may_be_logits: bool = False,
) -> tuple[OutputSource, int]:
    tensor = _tensor(trial, name, kind, keys, place, reserved)
    returned = trial.returned[tensor]
    where = f"The output {tensor!r} of {trial.export.path}"
    part, count = keys.tensor_columns, returned.values.shape[1]
    if not part and kind == "multilabel" and len(returned.shape) == 3 and returned.shape[2] == 2:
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
            "watched. Add the measurement that the clinician sees, such as an area, as an output."
        )
    source = OutputSource(tensor=tensor, part=part, keys=returned.keys)
    if kind == "regression":
        return source, values.shape[1]
    probable = are_probabilities(values, kind)
    if not probable and trial.export.has_bare_svm:
        raise NightroundError(
            f"{where} holds the scores of a support vector machine, which are neither probabilities nor "
            "logits. Wrap the SVC in scikit-learn's CalibratedClassifierCV, and export that."
        )
    if keys.logits and probable and np.ptp(values) > 0:
        raise NightroundError(f"{where} already holds probabilities. Remove `logits` {place}.")
    if keys.logits or (keys.logits is None and may_be_logits and not probable):
        several = kind == "classification" and values.shape[1] > 1
        if several and trial.export.own_classes(2) and _mirrored(values):
            source, several = source.model_copy(update={"part": (1,)}), False
        source = source.model_copy(update={"activation": "softmax" if several else "sigmoid"})
    elif not probable:
        raise not_probabilities(where, values, place)
    return source, max(values.shape[1], 2 if kind == "classification" else 1)


def _mirrored(values: Array) -> bool:
    """scikit-learn gives one logit z as -z and z, and a softmax of those would double it."""
    return values.shape[1] == 2 and np.allclose(values[:, 0], -values[:, 1], equal_nan=True)


def not_probabilities(where: str, values: Array, place: str) -> NightroundError:
    if are_probabilities(values, "multilabel"):
        return NightroundError(
            f"{where} has rows that do not add up to 1. If each column is a label of its own, set "
            f'task = "multilabel"; if they are logits, set `logits = true` {place}.'
        )
    return NightroundError(
        f"{where} runs from {np.nanmin(values):.3g} to {np.nanmax(values):.3g}, so it does not hold "
        f"probabilities. If these are logits, set `logits = true` {place}."
    )


def _tensor(
    trial: Trial, name: str, kind: Kind, keys: SourceKeys, place: str, reserved: Collection[str | None]
) -> str:
    if keys.tensor is not None:
        if keys.tensor not in trial.returned:
            raise NightroundError(
                f"{trial.export.path} has no numeric output {keys.tensor!r} of a fixed size. "
                f"Set `tensor` {place} to one of: {listed(trial.returned)}."
            )
        return keys.tensor
    floats = [tensor for tensor, each in trial.returned.items() if each.values.dtype.kind == "f"]
    found = [tensor for tensor in floats if fold(tensor) == fold(name)] or [
        tensor for tensor in candidates(trial, kind, keys.logits) if tensor not in reserved
    ]
    if len(found) == 1:
        return found[0]
    if not floats:
        raise NightroundError(
            f"{trial.export.path} returns only {listed(trial.export.outputs)}, with no probabilities. "
            "Export it with the probabilities or logits as an output."
        )
    raise NightroundError(
        f"Cannot tell which output of {trial.export.path} to watch. "
        f"Set `tensor` {place} to one of: {listed(floats)}."
    )


def _numbered(width: int) -> tuple[str, ...]:
    return tuple(map(str, range(width)))


def _with_classes(spec: OutputSpec, own: tuple[str, ...], keys: OutputKeys, place: str) -> OutputSpec:
    """`own` are the export's names. Of two classes, the positive one comes second."""
    classes, order = spec.classes or own or _numbered(spec.width), list(range(spec.width))
    codes = own or _numbered(spec.width)
    column = match_names(classes, own)
    if len(set(column.values())) == spec.width:
        order = [column[name] for name in classes]
        codes = () if all(plain(name).lstrip("-").isdigit() for name in classes) else _numbered(spec.width)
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
        if not (found := spec.class_indices([keys.positive])):
            raise NightroundError(f"`positive` is not a class. Use one of {listed(spec.classes)} {place}.")
        return found[keys.positive]
    if (evident := evident_positive(spec.classes)) is not None:
        return evident
    if keys.threshold or keys.sensitivity_tolerance or keys.specificity_tolerance:
        raise NightroundError(
            f"A threshold, a sensitivity and a specificity refer to one class. "
            f"Set `positive` to one of {listed(spec.classes)} {place}."
        )
    return 1
