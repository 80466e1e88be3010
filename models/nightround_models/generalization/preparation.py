"""From a data file with sites to the cohort of a comparison."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from nightround.bundle.inputs import InputSpec
from nightround.errors import NightroundError
from nightround.stats.arrays import Array, Bools, Floats
from nightround.tables import is_missing
from nightround.tasks import Task
from nightround.tasks.classification import Classification
from nightround.tasks.multilabel import Multilabel
from nightround.tasks.names import plain
from nightround_models import progress
from nightround_models.dataset import Dataset
from nightround_models.generalization.columns import ColumnChoice, read_columns
from nightround_models.generalization.encoding import Encoding
from nightround_models.generalization.site_data import SiteData
from nightround_models.generalization.splits import Sites
from nightround_models.intake import read_plain
from nightround_models.results import file_of
from nightround_models.shifts import is_positive

MOST_CLASSES = 50


def read_sites(data: Any, columns: ColumnChoice) -> tuple[Dataset, list[str]]:
    """The records, and the names of their inputs."""
    file = file_of(data)
    suffix = Path(file or "").suffix.lower()
    if file and suffix not in (".npz", ".parquet"):
        return read_columns(Path(file), columns)
    if suffix != ".npz" and not (isinstance(data, Mapping) and "x" in data):
        return read_columns(_as_csv(data), columns)
    if columns != ColumnChoice():
        raise NightroundError(
            "--target, --inputs and --group name columns of a CSV. Leave them out for an .npz."
        )
    return read_plain(data), ["x"]


def _as_csv(data: Any) -> io.BytesIO:
    """So that one reader decides what is a number, a category or an identifier."""
    import pandas as pd  # half a second that a CSV has no need of

    try:
        frame = pd.read_parquet(data) if file_of(data) else pd.DataFrame(data)
    except (OSError, ValueError, TypeError) as error:
        raise NightroundError(f"{file_of(data) or 'The data'} cannot be read as a table: {error}") from None
    named_index = any(frame.index.names)
    return io.BytesIO(frame.to_csv(index=named_index).encode())


def prepare(data: Dataset, sites: Sites) -> SiteData:
    """Inputs are standardised on the training sites alone."""
    data = _with_outcomes(data)
    site = _match_sites(data, sites)
    data, site = data[site != ""], site[site != ""]
    (column,), (labels,) = data.inputs.values(), data.labels.values()
    shapes = np.array([record.shape for record in column])
    shape = tuple(int(sizes[0]) if not np.ptp(sizes) else None for sizes in shapes.T)
    trained_on = column[np.isin(site, sites.train)]
    encoding = Encoding([InputSpec.settle("x", "float32", shape, records=trained_on)], {"x": trained_on})
    targets, task = _targets(labels)
    positive = targets[:, 0] == 0 if task.exclusive else is_positive(targets)
    group, in_group = _first_group(data.group)
    records = encoding.transform(data.inputs)
    return SiteData(records, targets, positive, site, data.subject, group, in_group, task)


def _with_outcomes(data: Dataset) -> Dataset:
    labels = data.labels["y"].reshape(len(data), -1)
    is_text = labels.dtype.kind in "SU"
    unknown = (np.vectorize(is_missing)(labels.astype(str)) if is_text else np.isnan(labels)).any(axis=1)
    if unknown.all():
        raise NightroundError("No record has an outcome. Check the target.")
    if not unknown.any():
        return data
    progress.say(f"Left out {np.count_nonzero(unknown):,} records without an outcome")
    return data[np.flatnonzero(~unknown)]


def _match_sites(data: Dataset, sites: Sites) -> Array:
    """Each row's site as the user spelt it, or nothing if it was not named. Letter case does not count."""
    if data.site is None:
        raise NightroundError("The file has no `site`. Add one that names each record's hospital or region.")
    spelling = {plain(name): name for name in sites.names}
    if len(spelling) < len(sites.names):
        raise NightroundError("A site is named twice. Give --train, --validate and --test different sites.")
    present, index, counts = np.unique(data.site.astype(str), return_inverse=True, return_counts=True)
    matched = [spelling.get(plain(name), "") for name in present.tolist()]
    if absent := [name for name in sites.names if name not in matched]:
        largest = ", ".join(f"{present[at]} ({counts[at]:,})" for at in np.argsort(-counts)[:20])
        raise NightroundError(
            f"No record with an outcome has the site {', '.join(map(repr, absent))}. "
            f"Choose among the file's sites; the largest are {largest}."
        )
    return np.array(matched)[index]


def _targets(labels: Array) -> tuple[Floats, Task]:
    """Two classes become one label, which takes a single logit."""
    if labels[0].size > 1:
        if labels.ndim > 2 or not np.isin(labels, (0, 1)).all():
            raise NightroundError("With several outcomes, each must be 0 or 1 in every record. Recode them.")
        return labels.astype(np.float32), Multilabel(width=labels.shape[1])
    classes, index = np.unique(labels.ravel(), return_inverse=True)
    if len(classes) > MOST_CLASSES or (classes.dtype.kind == "f" and (classes != np.rint(classes)).any()):
        raise NightroundError(
            f"The outcome has {len(classes):,} different values and looks like a measurement. The comparison "
            f"is by AUROC, so turn it into at most {MOST_CLASSES} classes, numbered or named."
        )
    if len(classes) == 1:
        raise NightroundError("The outcome is the same in every record of these sites. Check the target.")
    one_hot = np.eye(len(classes), dtype=np.float32)[index]
    return (
        (one_hot[:, 1:], Multilabel()) if len(classes) == 2 else (one_hot, Classification(width=len(classes)))
    )


def _first_group(group: Array | None) -> tuple[str | None, Bools | None]:
    """Of the two commonest values, the later in the alphabet: M before F and 1 before 0, as in the paper."""
    if group is None:
        return None, None
    values, index, counts = np.unique(
        np.char.upper(group.astype(str)), return_inverse=True, return_counts=True
    )
    commonest = [at for at in np.argsort(-counts, kind="stable") if not is_missing(values[at])][:2]
    if len(commonest) < 2:
        return None, None
    return str(values[max(commonest)]), np.asarray(index == max(commonest))
