"""The full protocol on the stroke trial, timed three ways: python benchmarks/generalize_speed.py

Takes about two minutes on two quiet cores. NIGHTROUND_DATA names the folder that holds `data/`.
"""

import os
import time
from collections.abc import Callable
from pathlib import Path

from joblib.externals.loky import get_reusable_executor

from nightround_models.generalize.columns import Columns
from nightround_models.generalize.comparison import compare, draw_trials
from nightround_models.generalize.objectives import ALGORITHMS
from nightround_models.generalize.preparation import make_cohort, read_sites
from nightround_models.generalize.search import Search
from nightround_models.generalize.splits import Sites
from nightround_models.generalize.workers import workers

SITES = Sites(("UK", "SWIT", "NETH"), "POLA", "ITAL")
TRIALS, CONFIGURATIONS = 5, 10


def quiet(_: str) -> None:
    pass


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock and of CPU, the worker processes' included."""
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    work()
    wall = time.perf_counter() - wall
    get_reusable_executor().shutdown()
    return wall, sum(os.times()[:4]) - cpu


def main() -> None:
    import jax  # after our package, which configures it

    file = Path(os.environ["NIGHTROUND_DATA"], "data/ist/ist.csv.gz")
    cohort = make_cohort(read_sites(file, Columns(["dead_6m"], ["sex..stroke_type"]), quiet)[0], SITES, quiet)

    def protocol(jobs: int, trials: int, settings: Search) -> None:
        jax.clear_caches()
        with workers(jobs, None):
            compare(cohort, draw_trials(cohort, SITES, trials, 0), list(ALGORITHMS), settings, quiet)

    together = timed(lambda: protocol(2, TRIALS, Search(CONFIGURATIONS)))
    in_turn = timed(lambda: protocol(1, TRIALS, Search(CONFIGURATIONS, lanes=1)))
    sample = timed(lambda: protocol(1, 1, Search(1)))
    apart = tuple(TRIALS * CONFIGURATIONS * seconds for seconds in sample)
    for name, (wall, cpu) in {
        "Side by side, on two processes": together,
        "One at a time, compiled once for each algorithm": in_turn,
        "One at a time, each compiled (10 runs, times 50)": apart,
    }.items():
        print(f"{name:<50}{wall:6.0f} s  {cpu:6.0f} s of CPU  {wall / together[0]:5.1f}x")


if __name__ == "__main__":
    main()
