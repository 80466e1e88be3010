"""What the deployed model answered, where a data file holds that."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from nightround.bundle.outputs import canonical
from nightround.bundle.specs import Columns, OutputSource, OutputSpec
from nightround.errors import NightroundError
from nightround.stats.arrays import Array, Floats
from nightround.tables import fold
from nightround_models.intake.data.files import DataFile, listed

ONE_FOR_EACH_CLASS = re.compile(r"(?:output|y_pred_proba)_(.+)", re.IGNORECASE)


def usual_answers(
    file: DataFile, output: str, alone: bool, closed: bool, taken: Collection[str]
) -> tuple[str, ...]:
    """For a closed model, NannyML's names serve too."""
    others = set(map(fold, taken))
    free = [name for name in file.names if fold(name) not in others]

    def named(name: str) -> tuple[str, ...]:
        return tuple(own for own in free if fold(own) == fold(name))[:1]

    by_class = tuple(filter(ONE_FOR_EACH_CLASS.fullmatch, free)) if alone and closed else ()
    nannyml = (named("y_pred_proba") or by_class or named("y_pred")) if alone and closed else ()
    return named(f"output_{output}") or named("output") or nannyml


def classes_in(names: Sequence[str]) -> tuple[str, ...]:
    """Of columns such as output_normal and output_suspect."""
    found = [ONE_FOR_EACH_CLASS.fullmatch(name) for name in names]
    return tuple(each[1] for each in found if each) if len(names) > 1 and all(found) else ()


def raw_answers(file: DataFile, names: Sequence[str], may_be_text: bool) -> Array:
    if len(names) > 1:
        return file.block(names)
    try:
        return file.numbers(names[0])
    except NightroundError:
        if not may_be_text:
            raise
        return file.identifiers(names[0])


def read_answers(
    file: DataFile, outputs: Sequence[OutputSpec], sources: Mapping[str, OutputSource], columns: Columns
) -> dict[str, Floats]:
    """Empty unless the file has them for every output. They are not yet known to be well formed."""
    answers = {}
    for output in outputs:
        usual = usual_answers(file, output.name, len(outputs) == 1, True, columns.inputs)
        names = columns.answers.get(output.name, ())
        if names and not all(map(file.has, names)):
            names = usual if len(usual) == 1 else ()  # several could be in another order
        if not names:
            return {}
        source = sources[output.name]
        raw = raw_answers(file, names, may_be_text=source.decisions)
        try:
            answers[output.name] = canonical(raw, source, output)
        except ValueError:
            wanted = output.task.label_form if source.decisions else output.task.prediction_form
            raise NightroundError(
                f"{file.source}: {listed(names)} cannot be the model's answers, which are {wanted}. It has "
                f"the shape {list(np.shape(raw)[1:])} for each record. Save what the model returned, or "
                "rename it."
            ) from None
    return answers


def no_answers(file: DataFile, names: Sequence[str]) -> NightroundError:
    return NightroundError(
        f"{file.source} has no {file.noun} {listed(names)}. Without `certified`, every data file must hold "
        "the model's answers. Add them, or give their name as `answer` in the recipe. It has: "
        f"{listed(file.names)}."
    )
