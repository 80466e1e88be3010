"""A whole stress test, from a recipe and its bundle to the findings."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median_high
from typing import Any

import numpy as np

from nightround.bundle.load import Bundle
from nightround.bundle.manifest import Manifest, sha256
from nightround.errors import NightroundError
from nightround.scoring.scorer import Scorer
from nightround_models import intake
from nightround_models.dataset import Dataset
from nightround_models.recipe import Recipe
from nightround_models.stressing.bench import Bench
from nightround_models.stressing.false_alarms import FalseAlarms, measure_false_alarms
from nightround_models.stressing.forms import Form
from nightround_models.stressing.mixes import FEWEST_SESSIONS
from nightround_models.stressing.plan import Plan, make_plan
from nightround_models.stressing.provenance import check_belongs
from nightround_models.stressing.trial import RUNS, Result, Verdict, stream_length, try_shift


@dataclass(frozen=True)
class Options:
    data: Path | None = None
    """Labelled data to use in place of the reference."""
    inputs: int = 3
    sessions: int = 2000
    form: Form | None = None


@dataclass(frozen=True)
class Source:
    """The labelled data that the shifts were put into."""

    file: str
    sha256: str
    is_reference: bool
    sessions: int
    subjects: int
    sessions_in_file: int


@dataclass(frozen=True)
class Study:
    manifest: Manifest
    source: Source
    plan: Plan
    seed: int
    stream_length: int
    unchanged: Result
    results: list[Result]
    false_alarms: list[FalseAlarms]

    def with_verdict(self, *verdicts: Verdict) -> list[Result]:
        return [result for result in self.results if result.verdict in verdicts]

    @property
    def harmful(self) -> list[Result]:
        return [result for result in self.results if result.harmful]

    @property
    def not_caught(self) -> list[Result]:
        """Those without even a warning first, and then the most harmful."""

        def gravity(result: Result) -> tuple[bool, float]:
            return result.verdict is Verdict.MISSED, result.figures[0].rise or np.inf

        return sorted(self.with_verdict(Verdict.MISSED, Verdict.WARNED), key=gravity, reverse=True)

    @property
    def median_delay(self) -> int | None:
        delays = [result.alert.sessions for result in self.with_verdict(Verdict.CAUGHT) if result.alert]
        return median_high(delays) if delays else None

    def as_json(self) -> dict[str, Any]:
        manifest = self.manifest
        return {
            "name": manifest.name,
            "tag": manifest.tag,
            "digest": manifest.digest,
            "data": asdict(self.source),
            "forms": self.plan.forms,
            "seed": self.seed,
            "runs": RUNS,
            "sessions_per_run": self.stream_length,
            "measures": [measure.model_dump(mode="json") for measure in manifest.metrics],
            "verdicts": {verdict: len(self.with_verdict(verdict)) for verdict in Verdict},
            "median_sessions_to_alert": self.median_delay,
            "not_caught": [result.name for result in self.not_caught],
            "false_alarms": list(map(asdict, self.false_alarms)),
            "not_tried": self.plan.gaps,
            "shifts": [
                {**asdict(result), "kind": result.kind.title, "family": result.kind.family}
                for result in (self.unchanged, *self.results)
            ],
        }


def run_study(
    recipe: Recipe, folder: Path, options: Options, progress: Callable[[str], None] = lambda _: None
) -> Study:
    progress("Checking the recipe against the bundle")
    scorer = Scorer(Bundle.load(folder))
    manifest, materials = scorer.bundle.manifest, intake.prepare(recipe)
    check_belongs(recipe, materials, scorer)
    path, whole = options.data or recipe.reference, materials.reference
    if options.data:
        whole = intake.read_dataset(path, manifest.inputs, manifest.outputs, manifest.columns, labelled=True)
    if whole.sessions < FEWEST_SESSIONS:
        raise NightroundError(f"{path} has {whole.sessions} sessions. Use at least {FEWEST_SESSIONS}.")
    bench = Bench(scorer, _at_most(whole, options.sessions, recipe.seed), recipe.seed)
    if bench.unaltered[0] is None:
        raise NightroundError(f"The certified model fails on {path} as it is. `nightround replay` says why.")

    plan = make_plan(bench, options.inputs, options.form)
    results: list[Result] = []
    for shift in plan.shifts:
        if not results or results[-1].kind != shift.kind:
            progress(f"{len(results):>{len(str(len(plan.shifts)))}}/{len(plan.shifts)}  {shift.kind.title}")
        results.append(try_shift(bench, shift))
    progress("Counting false alarms")
    digest = sha256(path.read_bytes())
    source = Source(
        file=path.name,
        sha256=digest,
        is_reference=digest == sha256(recipe.reference.read_bytes()),
        sessions=bench.data.sessions,
        subjects=len(np.unique(bench.data.subject)),
        sessions_in_file=whole.sessions,
    )
    unchanged, *shifted = results
    false_alarms = measure_false_alarms(bench)
    return Study(manifest, source, plan, recipe.seed, stream_length(bench), unchanged, shifted, false_alarms)


def _at_most(data: Dataset, sessions: int, seed: int) -> Dataset:
    if data.sessions <= sessions:
        return data
    return data[(np.random.default_rng(seed).permutation(data.sessions) < sessions)[data.session]]
