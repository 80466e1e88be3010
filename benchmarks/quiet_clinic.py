"""What sealing early costs a clinic of five patients a day. Run: python -m benchmarks.quiet_clinic"""

import tempfile

import numpy as np

from nightround.engine.engine import Engine
from nightround.scoring.scorer import Scorer
from tests.support import bundles
from tests.support.clinic import feed, raised, sessions_of

A_DAY = 5
DAYS = {  # the pools that a day's patients are sealed in
    "never stops": (),
    "is shut down each night": (5,),
    "is cut at the wall after a regular day": (4, 1),
    "is cut at any time": (1, 1, 1, 1, 1),
}
FAULTS = {"every thermometer in Fahrenheit": 1, "one in two": 2, "one in three": 3, "one in five": 5}


def run_clinic(scorer, x, pools, seed):
    """Yields the engine at the end of each day."""
    engine = Engine(scorer.bundle, seed=seed)
    for number, day in enumerate(x.reshape(-1, A_DAY, x.shape[1])):
        for patients in np.split(day, np.cumsum(pools[:-1], dtype=int)):
            feed(engine, scorer, sessions_of(patients))
            if pools:
                engine.seal()
        yield engine
        if pools:
            engine = Engine(scorer.bundle, engine.snapshot(), seed=10_000 * seed + number)


def median_delay(scorer, one_in, pools, runs):
    def delay(seed):
        x, _ = bundles.patients(1000, seed)
        onset = 55 + 4 * seed % 11  # anywhere in a pool
        x[onset::one_in] = bundles.in_fahrenheit(x[onset::one_in])
        found = (raised(engine).get("harm") for engine in run_clinic(scorer, x, pools, seed))
        return next((harm.session - onset for harm in found if harm), np.inf)

    return float(np.median([delay(seed) for seed in range(runs)]))


def healthy_years(scorer, pools, years):
    """How many alarms they raise, and the share of days after the first month that end in OK."""
    alarms, ok = 0, []
    for year in range(years):
        x, _ = bundles.patients(250 * A_DAY, 100 + year)
        for engine in run_clinic(scorer, x, pools, year):
            if engine.counts.verified > 20 * A_DAY:
                ok.append(engine.summary().level(running=True) == "OK")
        alarms += len(engine.alarms)
    return alarms, float(np.mean(ok))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        scorer = Scorer(bundles.build(folder, reference=2000))
        print("| The daemon | " + " | ".join(FAULTS) + " | Alarms in 20 healthy years | Days OK |")
        for name, pools in DAYS.items():
            delays = " | ".join(
                f"{median_delay(scorer, one_in, pools, 31):.0f}" for one_in in FAULTS.values()
            )
            print(
                "| {} | {} | {} | {:.1%} |".format(name, delays, *healthy_years(scorer, pools, 20)),
                flush=True,
            )
