"""Write workloads with other data, models and faults than make.py's: python make_others.py FOLDER [SEED]

Nothing was tuned on seed 10, the default.
"""

import sys
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from make import DATA, by_site, network, on_some_columns
from scipy.ndimage import rotate
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from workload import Fault, Workload, records, write

TABLE_FAULTS: dict[str, Fault] = {
    "logarithm": on_some_columns(lambda x, r: np.log1p(np.abs(x))),
    "reversed": on_some_columns(lambda x, r: np.nanmax(x, axis=0) + np.nanmin(x, axis=0) - x),
    "decimal": on_some_columns(lambda x, r: x * np.where(r.random(x.shape) < r.uniform(0.1, 0.5), 10, 1)),
    "creep": on_some_columns(
        lambda x, r: x + np.linspace(0, r.uniform(-5, 5), len(x))[:, np.newaxis] * np.nanstd(x, axis=0)
    ),
    "fahrenheit": on_some_columns(lambda x, r: 1.8 * x + 32),
}


def stripes(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    x[:, :: rng.integers(2, 7)] *= rng.uniform(0.3, 0.9)
    return x


def pixelate(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    step = rng.choice([2, 4, 7])
    return x[:, ::step, ::step].repeat(step, axis=1).repeat(step, axis=2)


IMAGE_FAULTS: dict[str, Fault] = {
    "rotated": lambda x, r: rotate(x, r.uniform(-30, 30), (1, 2), reshape=False, order=1, mode="nearest"),
    "flipped": lambda x, r: np.flip(x, r.integers(1, 3)),
    "stripes": stripes,
    "pixelated": pixelate,
    "ghost": lambda x, r: x + r.uniform(0.2, 0.6) * (np.roll(x, r.integers(2, 8), axis=2) - x),
}


def tables() -> Iterator[Workload]:
    sepsis = pd.read_csv(DATA / "sepsis2019/sepsis2019.csv.gz")
    data = records(sepsis.filter(regex="^age$|_(mean|min|max)$"), sepsis.sepsis)
    yield by_site("sepsis", data, sepsis.site, ["A"], ["B"], network())

    heart = pd.read_csv(DATA / "heart4/heart4.csv.gz").assign(sex=lambda table: table.sex == "M")
    data = records(heart.loc[:, "age":"oldpeak"], heart.disease)
    forest = RandomForestClassifier(50, min_samples_leaf=3, random_state=0)
    yield by_site("heart", data, heart.site, ["cleveland", "hungarian"], ["va", "switzerland"], forest)

    eicu = pd.read_csv(DATA / "eicu_demo/eicu_demo.csv.gz").dropna(subset="apache_score")
    inputs, home = eicu.loc[:, "eyes":"fio2"].join(eicu.age), ["Midwest", "South", "Missing"]
    data = records(inputs, eicu.died, subject=eicu.subject)
    yield by_site("eicu", data, eicu.site, home, ["West", "Northeast"], LogisticRegression(C=0.1))
    data = records(inputs, eicu.apache_score, subject=eicu.subject)
    yield by_site("apache", data, eicu.site, home, ["West", "Northeast"], Ridge(10))


def workloads() -> Iterator[Workload]:
    for work in tables():
        yield replace(work, faults=TABLE_FAULTS)
    xray = np.load(DATA / "pneumonia28/pneumonia28.npz")
    data, home = records(xray["x"], xray["y"].ravel()), xray["site"] == "source_train"
    yield Workload("xray", data[home], LogisticRegression(C=0.01), IMAGE_FAULTS, {"test": data[~home]})


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    for work in workloads():
        write(work, Path(sys.argv[1]), seed=int(sys.argv[2]) if sys.argv[2:] else 10)
        print(work.name)
