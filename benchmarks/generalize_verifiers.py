"""The yardstick with and without `generalize`: python benchmarks/generalize_verifiers.py WORK FOLDER

WORK is what yardstick/make.py wrote, and is only read. Its training files name no sites, so copies in FOLDER
get them back from the source data. The X-rays come from one site and are left out.
"""

import argparse
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from yardstick.score import PRODUCT, collect, figures

from nightround_models.generalization.objectives import ALGORITHMS

DATA = Path(os.environ["NIGHTROUND_DATA"], "data")
SHOWN = ["miss", "miss, no fault", "harmful caught", "benign alarmed"]


def sites_by_subject() -> dict[str, np.ndarray]:
    """For each workload, the site of each subject, as the yardstick numbers them."""

    def of_subjects(table: pd.DataFrame) -> np.ndarray:
        return table.groupby("subject").site.first().to_numpy(str)

    gait = pd.concat(pd.read_csv(DATA / f"{name}/{name}_features.csv.gz") for name in ("gaitpdb", "gaitndd"))
    stroke = pd.read_csv(DATA / "ist/ist.csv.gz").dropna(subset="dead_or_dependent_6m")
    return {
        "icu": pd.read_csv(DATA / "icu2012/icu2012.csv.gz").site.to_numpy(str),
        "stroke": stroke.hospital.to_numpy(str),
        "fetal": of_subjects(pd.read_csv(DATA / "ctg/ctg.csv.gz")),
        "gait": of_subjects(gait.query("subject != 'hunt20'").dropna(subset="speed_m_s")),
    }


def copy_with_sites(work: Path, copy: Path, key: str) -> None:
    for name, sites in sites_by_subject().items():
        for part in (name, f"{name}.truth"):
            shutil.copytree(work / part, copy / part, ignore=shutil.ignore_patterns("bundle"))
        train = dict(np.load(work / name / "train.npz"))
        np.savez(copy / name / "train.npz", **train, site=sites[train["subject"]])
        with (copy / name / "recipe.toml").open("a") as recipe:
            recipe.write(key)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    for variant, key in {"without": "", "with": f"generalize = {list(ALGORITHMS)}\n"}.items():
        copy = arguments.folder / variant
        if not copy.exists():
            copy_with_sites(arguments.work, copy, key)
        rows = collect(copy, [sys.executable, "-m", "nightround"], reuse=True)
        rows = rows[rows.tool == PRODUCT]
        table = rows.groupby("workload").apply(figures)[SHOWN]
        table["verifiers"] = [
            " ".join(sorted(file.stem for file in (copy / name).glob("bundle/verifiers/*")))
            for name in table.index
        ]
        table.loc["all"] = figures(rows)[SHOWN]
        print(variant, table.to_string(float_format="{:.3f}".format, na_rep=""), sep="\n", flush=True)


if __name__ == "__main__":
    main()
