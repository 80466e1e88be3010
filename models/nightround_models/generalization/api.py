"""`generalize`, for Python and the command line."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nightround.errors import NightroundError
from nightround_models.generalization.columns import ColumnChoice
from nightround_models.generalization.comparison import compare, draw_trials
from nightround_models.generalization.objectives import ALGORITHMS, known_algorithms
from nightround_models.generalization.preparation import prepare, read_sites
from nightround_models.generalization.result import GeneralizeResult
from nightround_models.generalization.search import Search
from nightround_models.generalization.site_data import SyntheticShift
from nightround_models.generalization.splits import Sites
from nightround_models.generalization.workers import workers
from nightround_models.results import file_of

Names = str | Sequence[object]
"""A list, or one text with commas."""


def generalize(
    data: Any,
    *,
    train: Names,
    validate: object,
    test: object,
    shift: str | None = None,
    strength: float | None = None,
    spread: float | None = None,
    target: Names = (),
    inputs: Names = (),
    group: str | None = None,
    algorithms: Names = (),
    trials: int = 5,
    configurations: int = 10,
    steps: int = 2000,
    seed: int = 0,
    jobs: int | None = None,
    cluster: str | None = None,
    out: str | os.PathLike[str] | None = None,
) -> GeneralizeResult:
    """Compare training algorithms by their AUROC at a site that they never saw.

    `data` is a file, a DataFrame or a mapping of arrays, with a `site` for each record. The other arguments
    are the command's options. A table and a plot are saved only if there is a folder `out`.
    """
    sites = Sites(_names(train), str(validate).strip(), str(test).strip())
    if len(sites.train) < 2:
        raise NightroundError("The algorithms learn from how sites differ. Give --train two or more: A,B.")
    if not shift and (strength, spread) != (None, None):
        raise NightroundError("--strength and --spread describe a shift. Name one with --shift.")
    if min(trials, configurations) < 1 or steps < 10 or seed < 0:
        raise NightroundError("Give at least 1 trial, 1 configuration and 10 steps, and a seed of 0 or more.")
    chosen = known_algorithms(_names(algorithms) or ALGORITHMS)
    change = SyntheticShift(shift, strength, spread) if shift else None

    dataset, input_names = read_sites(data, ColumnChoice(_names(target), _names(inputs), group))
    cohort = prepare(dataset, sites)
    if change:
        cohort = change.apply(cohort, sites, seed)
    splits = draw_trials(cohort, sites, trials, seed)
    if out is not None:
        Path(out).mkdir(parents=True, exist_ok=True)  # before the work, so that a bad name costs no time
    with workers(jobs, cluster):
        scores = compare(cohort, splits, chosen, Search(configurations, steps, seed))
    result = GeneralizeResult(scores, sites, change, input_names, cohort.group, file_of(data))
    return result if out is None else result.saved_in(Path(out))


def _names(names: Names | None) -> tuple[str, ...]:
    items = names.split(",") if isinstance(names, str) else () if names is None else names
    return tuple(filter(None, (str(item).strip() for item in items)))
