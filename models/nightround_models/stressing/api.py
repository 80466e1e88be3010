"""`stress`, for Python and the command line."""

import hashlib
import os
import tempfile
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np

from nightround.bundle.load import Bundle
from nightround.errors import NightroundError
from nightround.scoring.scorer import Scorer
from nightround_models import intake, progress
from nightround_models.building import models
from nightround_models.building.api import BuildResult
from nightround_models.dataset import Dataset
from nightround_models.recipe import Recipe, read_recipe
from nightround_models.results import file_of
from nightround_models.stressing import page
from nightround_models.stressing.bench import Bench
from nightround_models.stressing.false_alarms import measure_false_alarms
from nightround_models.stressing.plan import make_plan
from nightround_models.stressing.provenance import check_provenance
from nightround_models.stressing.result import StressedData, StressResult
from nightround_models.stressing.runs import stream_length, try_shift
from nightround_models.stressing.shift import FEWEST_SESSIONS
from nightround_models.stressing.targets import MOST_PROBED


def stress(
    recipe: str | os.PathLike[str] | Recipe | BuildResult,
    bundle: str | os.PathLike[str] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    data: intake.Data | None = None,
    inputs: int = 3,
    sessions: int = 2000,
    form: str | None = None,
) -> StressResult:
    """Show which faults and shifts a bundle catches, and write the report to `out` if that is given.

    Give a recipe and its bundle, or just what `build` returned. The keywords are the command's options.
    """
    if isinstance(recipe, BuildResult):
        bundle, recipe = bundle or recipe.folder, recipe.recipe
    if bundle is None:
        raise NightroundError("Give the recipe and its bundle, or the result of `build`.")
    if not 1 <= inputs <= MOST_PROBED or sessions < FEWEST_SESSIONS:
        raise NightroundError(
            f"`inputs` must be 1 to {MOST_PROBED}, and `sessions` at least {FEWEST_SESSIONS}."
        )
    settled = recipe if isinstance(recipe, Recipe) else read_recipe(Path(recipe))
    if out is None:
        return _stress(settled, Path(bundle), data, inputs, sessions, form)

    report = Path(out)
    if report.suffix.casefold() not in (".html", ".htm") or report.is_dir():
        raise NightroundError(f"`out` is the report to write. Name an .html file, not {report}.")
    report.parent.mkdir(parents=True, exist_ok=True)
    # Made first, so that an unwritable folder fails before the work. An earlier report stays whole.
    with tempfile.TemporaryDirectory(dir=report.parent, prefix=f".{report.name}-") as scratch:
        result = _stress(settled, Path(bundle), data, inputs, sessions, form)
        (draft := Path(scratch, report.name)).write_text(page.render(result, date.today()), encoding="utf-8")
        draft.replace(report)
    return replace(result, report=report)


def _stress(
    recipe: Recipe, folder: Path, data: intake.Data | None, inputs: int, sessions: int, form: str | None
) -> StressResult:
    scorer = Scorer(Bundle.load(folder))
    manifest, materials = scorer.bundle.manifest, intake.prepare(recipe)
    check_provenance(recipe, materials, scorer)
    whole = materials.reference if data is None else intake.DataReader.of(manifest).read(data, labelled=True)
    if whole.sessions < FEWEST_SESSIONS:
        raise NightroundError(f"The data have {whole.sessions} sessions. Use at least {FEWEST_SESSIONS}.")
    model = materials.predict or models.stand_in(materials, recipe.seed)
    bench = Bench(scorer, _at_most(whole, sessions, recipe.seed), model, recipe.seed, not materials.predict)
    if not bench.answered(bench.unaltered[0]).all():
        raise NightroundError(
            "The certified model fails on the data as they are. `nightround replay` says why."
        )

    plan = make_plan(bench, inputs, form)
    unchanged, *shifts = (
        try_shift(bench, each) for each in progress.track(plan.shifts, "Stressing", unit="shift")
    )
    source = recipe.reference if data is None else data
    file = file_of(source)
    stressed = StressedData(
        file=file and Path(file).name,
        sha256=_digest(source, whole),
        is_reference=data is None or _digest(None, whole) == _digest(None, materials.reference),
        sessions=bench.data.sessions,
        subjects=len(np.unique(bench.data.subject)),
        sessions_in_file=whole.sessions,
    )
    return StressResult(
        manifest=manifest,
        data=stressed,
        plan=plan,
        seed=recipe.seed,
        stream_length=stream_length(bench),
        unchanged=unchanged,
        shifts=shifts,
        false_alarms=measure_false_alarms(bench),
        stand_in=bench.is_stand_in,
    )


def _at_most(data: Dataset, sessions: int, seed: int) -> Dataset:
    if data.sessions <= sessions:
        return data
    return data[(np.random.default_rng(seed).permutation(data.sessions) < sessions)[data.session]]


def _digest(source: object, data: Dataset) -> str:
    """Of the file or, where there is no single file, of the values that were read."""
    if (file := file_of(source)) and Path(file).is_file():
        with Path(file).open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    digest = hashlib.sha256()
    for column in (*data.inputs.values(), *data.labels.values()):
        for part in column if column.dtype == object else [column]:
            digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()
