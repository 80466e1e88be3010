"""The mean of each figure over seeds that score.py has scored: python average.py FOLDER..."""

import sys
from pathlib import Path

import pandas as pd
from score import figures

if __name__ == "__main__":
    rows = pd.concat(pd.read_csv(Path(folder) / "streams.csv").assign(seed=folder) for folder in sys.argv[1:])
    by_seed = rows.groupby(["tool", "seed"]).apply(figures)
    misses = rows.groupby(["workload", "tool", "seed"]).apply(figures).filter(like="miss")
    with pd.option_context("display.width", 240, "display.max_columns", None, "display.precision", 3):
        print(
            by_seed, misses.groupby(["workload", "tool"]).mean(), by_seed.groupby("tool").mean(), sep="\n\n"
        )
