"""How often `novelty` names the one faulty input, and how often it is raised with no fault at all.

Run: python benchmarks/suspect.py [SEED ...]. No verifiers are trained, so none gives an embedding.
"""

import sys
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

sys.path.extend([str(Path(__file__).parent / "yardstick"), str(Path(__file__).parents[1])])

import make
import numpy as np
import pandas as pd
import workload
from sklearn.linear_model import LogisticRegression

from nightround.scoring.scorer import Scorer
from nightround_models import intake
from nightround_models.building.assemble import build_bundle
from nightround_models.building.familiarity import Familiarity
from nightround_models.dataset import Dataset
from nightround_models.recipe import VerifierKeys, read_recipe
from nightround_models.replaying import Replayed, replay_dataset
from nightround_models.stressing.bench import Bench
from nightround_models.stressing.plan import make_plan
from tests.support import walks

FAULTS_PER_FILE = 50  # drawn from those that `stress` has for every input


def scorer_for(recipe_file: Path, out: Path) -> Scorer:
    """As `build` would have it, but with the certified model as the only verifier."""
    recipe = read_recipe(recipe_file)
    cheap = recipe.model_copy(update={"train": None, "verifiers": (VerifierKeys(path=recipe.certified),)})
    train, fit = intake.prepare(recipe).train, Familiarity.fit
    with patch.object(Familiarity, "fit", lambda specs, reference, *_: fit(specs, reference, train)):
        return Scorer(build_bundle(cheap, out).bundle)


def read(scorer: Scorer, file: Path) -> Dataset:
    return intake.DataReader.of(scorer.bundle.manifest).read(file, labelled=None)


def row(data: str, streams: str, result: Replayed, faulty: list, fault: str = "") -> dict:
    raised = "novelty" in result.alarms
    right = result.as_json()["suspect"] in faulty if raised and faulty else None
    return {"data": data, "streams": streams, "fault": fault, "raised": raised, "right": right}


def yardstick_streams(scorer: Scorer, work: workload.Workload, folder: Path, seed: int) -> Iterator[dict]:
    """The files do not say which columns are faulty, so the streams are drawn again with a witness."""
    changed: list[int] = []

    def witnessed(fault: workload.Fault) -> workload.Fault:
        def apply(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
            after = fault(x.copy(), rng)
            same = (after == x) | (np.isnan(after) & np.isnan(x))
            changed[:] = np.flatnonzero(~same.all(axis=0)).tolist()
            return after

        return apply

    rng = np.random.default_rng(seed)
    field = workload.split(work.home, rng)[2]
    watched = replace(work, faults={name: witnessed(fault) for name, fault in work.faults.items()})
    for kind, name, stream in workload.streams(watched, field, rng):
        data = read(scorer, folder / "streams" / f"{name}.npz")
        if kind != "fault":
            yield row(work.name, kind, replay_dataset(scorer, data), [])
        elif stream.x.ndim == 2 and changed:
            streams = "one faulty input" if len(changed) == 1 else "several faulty inputs"
            yield row(work.name, streams, replay_dataset(scorer, data), changed, name.split("-")[0])


def stress_faults(scorer: Scorer, name: str, file: Path, streams: str, seed: int) -> Iterator[dict]:
    bench, rng = Bench(scorer, read(scorer, file), scorer.ensemble.certified), np.random.default_rng(seed)
    shifts = [shift for shift in make_plan(bench, targets=64).shifts if shift.culprit is not None]
    for index in rng.permutation(len(shifts))[:FAULTS_PER_FILE]:
        shift = shifts[index]
        faulty = replace(bench.data, inputs=dict(shift.alter(bench.data.inputs, rng)), answers={})
        yield row(name, streams, replay_dataset(scorer, faulty), [shift.culprit], shift.kind.title)


def other_workloads() -> Iterator[workload.Workload]:
    """Data sets that the yardstick does not use."""
    heart = pd.read_csv(make.DATA / "heart4/heart4.csv.gz")
    data = workload.records(heart.loc[:, "cp":"thal"].join(heart.age), heart.disease)
    yield make.by_site("heart", data, heart.site, ["cleveland", "hungarian"], [], LogisticRegression())

    eicu = pd.read_csv(make.DATA / "eicu_demo/eicu_demo.csv.gz").dropna(subset="died")
    data = workload.records(eicu.loc[:, "intubated":"fio2"], eicu.died.astype(int), subject=eicu.subject)
    yield make.by_site("eicu", data, eicu.site, ["Midwest", "South"], ["West"], LogisticRegression())

    sepsis = pd.read_csv(make.DATA / "sepsis2019/sepsis2019.csv.gz").sample(8000, random_state=0)
    data = workload.records(sepsis.loc[:, "HR_mean":"pH_last"].drop(columns="EtCO2_last"), sepsis.sepsis)
    yield make.by_site("sepsis", data, sepsis.site, ["A"], ["B"], LogisticRegression())


def table_rows(work: workload.Workload, seed: int, root: Path) -> Iterator[dict]:
    scorer = scorer_for(root / work.name / "recipe.toml", root / "bundle")
    yield from yardstick_streams(scorer, work, root / work.name, seed)
    if work.home.x.ndim == 2:
        labelled = root / f"{work.name}.truth" / "labelled"
        yield from stress_faults(scorer, work.name, labelled / "clean-0.npz", "one stress fault", seed)
        for file in sorted(labelled.glob("site-*.npz"))[:1]:
            yield from stress_faults(scorer, work.name, file, "the same at another site", seed)


def pose_rows(seed: int, scratch: Path) -> Iterator[dict]:
    scorer = Scorer(walks.build(scratch / "walks", seed=10 + seed))
    walks.walks(300, seed=20 + seed).save(file := scratch / "walks.npz")
    yield row("walks", "clean", replay_dataset(scorer, read(scorer, file)), [])
    yield from stress_faults(scorer, "walks", file, "one stress fault", seed)


def measure(seeds: list[int], scratch: Path) -> pd.DataFrame:
    sets, rows = {"yardstick": list(make.workloads()), "other data": list(other_workloads())}, []
    for seed in seeds:
        for name, works in sets.items():
            for work in works:
                workload.write(work, scratch, seed)
                rows += [{"set": name, **each} for each in table_rows(work, seed, scratch)]
        rows += [{"set": "poses", **each} for each in pose_rows(seed, scratch)]
    return pd.DataFrame(rows).astype({"right": float})


def figures(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    return rows.groupby(by).agg(
        count=("raised", "size"),
        raised=("raised", "sum"),
        share_raised=("raised", "mean"),
        right=("right", "sum"),
        share_right=("right", "mean"),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        table = measure([int(seed) for seed in sys.argv[1:]] or [0], Path(folder))
    single = table[table.streams.str.startswith("one")]
    for part, by in ((table, ["streams", "data"]), (single, ["fault"]), (table, ["set", "streams"])):
        print(figures(part, by).to_string(float_format="{:.3g}".format), end="\n\n")
