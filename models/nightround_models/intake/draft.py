"""Writes a survey down as a commented recipe."""

import json
import os
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nightround.bundle.inputs import InputSpec
from nightround.bundle.specs import Columns
from nightround.modalities import MODALITIES
from nightround.tables import fold
from nightround.tasks import TASKS
from nightround_models.intake.data.inputs import describe_shape
from nightround_models.intake.model.outputs import USUAL_TOLERANCE
from nightround_models.intake.survey import FoundOutput, ModelSurvey
from nightround_models.recipe.keys import MOST_GROUPS
from nightround_models.recipe.values import LONGEST_NAME

REGRESSION_TOLERANCE = 0.25  # of the error on the reference
WIDTH = 100
PAIRING = "CHECK: the model's output that predicts this label."
LABEL_GUESS = "CHECK: the true outcome, not a model's prediction of it."
LABEL_ORDER = "CHECK: the true outcomes, in the order of the model's columns."


@dataclass(frozen=True)
class Files:
    recipe: Path
    certified: Path
    reference: Path
    train: Path | None
    verifiers: Sequence[Path]

    def relative(self, path: Path) -> str:
        return Path(os.path.relpath(path.resolve(), self.recipe.resolve().parent)).as_posix()


def draft_recipe(survey: ModelSurvey, files: Files) -> str:
    """Keys that are only offered are commented out. A comment that starts with CHECK marks a guess."""
    several_outputs, several_inputs = len(survey.outputs) > 1, len(survey.inputs) > 1
    parts = [*_files(survey, files)]
    parts += [] if several_outputs else _output(survey.outputs[0], survey)
    parts += [] if several_inputs else _input(survey.inputs[0])
    parts += _groups(survey)
    for output in survey.outputs if several_outputs else ():
        parts += [f"[outputs.{_toml(output.name[:LONGEST_NAME])}]", *_output(output, survey)]
    for spec in survey.inputs if several_inputs else ():
        if offered := _input(spec):
            parts += [f"[inputs.{_toml(spec.name)}]", *offered]
    parts += _columns(survey.columns)
    advice = '# [alarms.harm]\n# contact = "Service desk, 0123 456789"\n# action = "Stop using the score."'
    return "\n\n".join([*parts, f"# What the technician's screen says with an alarm.\n{advice}"]) + "\n"


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _key(key: str, value: object, comment: str, offered: bool = False) -> str:
    line = f"{key} = {_toml(value)}"
    if len(line) > WIDTH and isinstance(value, list | tuple):
        line = "\n".join([f"{key} = [", *(f"    {_toml(each)}," for each in value), "]"])
    remarks = textwrap.fill(comment, WIDTH, initial_indent="# ", subsequent_indent="# ")
    return f"{remarks}\n{textwrap.indent(line, '# ' if offered else '')}"


def _files(survey: ModelSurvey, files: Files) -> Iterator[str]:
    data = survey.data
    name = re.sub(r"[^\w.-]+", "-", files.certified.stem)[:LONGEST_NAME]
    subjects = (
        f"of {len(np.unique(data.subject)):,} subjects."
        if survey.has_subjects
        else "with no `subject`. If a patient has several sessions, add it."
    )
    yield "# A recipe for `nightround build`. Paths are relative to this file."
    yield _key("name", name, "Shown on the device's screen.")
    yield _key("certified", files.relative(files.certified), "The model that the device runs.")
    yield _key(
        "reference",
        files.relative(files.reference),
        "Labelled data that the certified model was never trained on. "
        f"Found {len(data):,} records in {data.sessions:,} sessions, {subjects}",
    )
    if files.train:
        yield _key(
            "train", files.relative(files.train), "Labelled data of other subjects, to train verifiers on."
        )
    elif not files.verifiers:
        yield _key(
            "train_share",
            0.5,
            "CHECK: this share of the reference's subjects is set aside to train verifiers. If you have the "
            'certified model\'s training data, write train = "FILE" instead and keep the whole reference.',
        )
    verifiers = [files.relative(path) for path in files.verifiers]
    yield _key("verifiers", verifiers or ["mine.onnx"], "Your own models of the same task.", not verifiers)


def _output(output: FoundOutput, survey: ModelSurvey) -> list[str]:
    alone = len(survey.outputs) == 1
    paired = alone or fold(output.tensor) == fold(output.name)
    parts = [
        _key("task", output.task.name, f"One of {', '.join(TASKS.by_name)}."),
        _key("tensor", output.tensor, "The model's output to watch." if paired else PAIRING),
    ]
    if output.tensor_columns:
        parts.append(
            _key("tensor_columns", output.tensor_columns, "CHECK: its column for this label, from 0.")
        )
    if not (alone and output.label == ("y",)):
        several = len(output.label) > 1
        comment = LABEL_ORDER if several else LABEL_GUESS if survey.labels_guessed else "The true outcome."
        parts.append(_key("label", output.label if several else output.label[0], comment))
    if not output.task.probabilities:
        return [
            *parts,
            _key(
                "tolerance",
                float(f"{REGRESSION_TOLERANCE * output.error:.2g}") or 1.0,
                "CHECK: the extra absolute error that your risk file tolerates, in the target's unit. "
                f"This placeholder is a quarter of the model's error on the reference, {output.error:.3g}.",
            ),
            _key("unit", "m/s", "Shown beside the error.", offered=True),
        ]
    if output.logits:
        parts.append(
            _key("logits", True, "CHECK: the output does not hold probabilities, so it is read as logits.")
        )
    if output.classes:
        guess = "CHECK: the labels in sorted order. They must be in the order of the model's columns."
        known = "The model's classes. You may give them other names, in this order."
        parts.append(
            _key(
                "classes",
                output.classes,
                guess if output.classes_guessed else known,
                not output.classes_guessed,
            )
        )
    loss = "loss of Dice" if output.task.spatial else "extra share of wrong answers"
    tolerated = f"CHECK: the {loss} that your risk file tolerates. This is a placeholder."
    parts.append(_key("tolerance", USUAL_TOLERANCE, tolerated))
    if output.rarer:
        finding = "CHECK: the finding, to which a threshold and late outcomes refer. This class is the rarer."
        parts.append(_key("positive", output.rarer, finding))
    if len(output.classes) == 2:
        parts.append(
            _key("threshold", 0.5, "The probability at which the device reports a finding.", offered=True)
        )
        parts.append(
            _key("sensitivity_tolerance", 0.1, "Also alarm on this loss of sensitivity.", offered=True)
        )
    return parts


def _input(spec: InputSpec) -> list[str]:
    if spec.shape == (1,):
        return []
    parts = [
        _key(
            "modality",
            spec.modality,
            f"CHECK: guessed from the records. One of {', '.join(MODALITIES.by_name)}.",
        )
    ]
    if spec.channel_axis is None or spec.channel_names or (count := spec.shape[spec.channel_axis] or 1) == 1:
        return parts
    comment = (
        f"The input {spec.name!r} takes {spec.dtype} records of shape {describe_shape(spec.shape)}. Name the "
        f"{count} channels along axis {spec.channel_axis}, or the screen names them by index."
    )
    return [*parts, _key("channels", ["first", "second", "..."], comment, offered=True)]


def _groups(survey: ModelSurvey) -> list[str]:
    found = (
        [] if survey.data.group is None else [name for name in np.unique(survey.data.group).tolist() if name]
    )
    comment = "Subgroups to watch on their own. The application then passes one with each session."
    return [_key("groups", found, comment, offered=True)] if 1 < len(found) <= MOST_GROUPS else []


def _columns(columns: Columns) -> list[str]:
    parts = [
        _key(role, name, f"Read as each record's {role}.")
        for role in ("subject", "session", "site")
        if (name := getattr(columns, role)) != role
    ]
    if columns.inputs:
        parts.append(
            _key("inputs", columns.inputs, "CHECK: the model's inputs, in the order that it takes them.")
        )
    return ["[columns]", *parts] if parts else []
