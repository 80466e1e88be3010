"""What sealing early costs a clinic of five patients a day. Run: python -m benchmarks.quiet_clinic"""

import tempfile

import numpy as np

from nightround.engine.engine import Engine
from nightround.scoring.scorer import Scorer
from tests.support import bundles
from tests.support.clinic import feed, raised, sessions_of

A_DAY = 5
HEALTHY = 60  # sessions before the fault
SEALED_EVERY = {"never stops": None, "shut down each night": A_DAY, "cut at the wall each night": 1}
FAULTS = {"every thermometer in Fahrenheit": 1, "one in two": 2, "one in three": 3, "one in five": 5}


def run_clinic(scorer, x, sealed_every, seed):
    """Yields the engine after each step. It is restarted each night unless it never stops."""
    engine, step = Engine(scorer.bundle, seed=seed), sealed_every or A_DAY
    for start in range(0, len(x), step):
        feed(engine, scorer, sessions_of(x[start : start + step]))
        if sealed_every:
            engine.seal()
            if (start + step) % A_DAY == 0:
                engine = Engine(scorer.bundle, engine.snapshot(), seed=10_000 * seed + start)
        yield engine


def median_delay(scorer, one_in, sealed_every, runs):
    def delay(seed):
        x, _ = bundles.patients(1000, seed)
        x[HEALTHY::one_in] = bundles.in_fahrenheit(x[HEALTHY::one_in])
        found = (raised(engine).get("harm") for engine in run_clinic(scorer, x, sealed_every, seed))
        return next((harm.session - HEALTHY for harm in found if harm), np.inf)

    return float(np.median([delay(seed) for seed in range(runs)]))


def healthy_years(scorer, sealed_every, years):
    """How many alarms they raise, and the share of days after the first month that end in OK."""
    alarms, ok = 0, []
    for year in range(years):
        x, _ = bundles.patients(250 * A_DAY, 100 + year)
        for engine in run_clinic(scorer, x, sealed_every, year):
            if engine.counts.verified % A_DAY == 0 and engine.counts.verified > 20 * A_DAY:
                ok.append(engine.summary().level(running=True) == "OK")
        alarms += len(engine.alarms)
    return alarms, float(np.mean(ok))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        scorer = Scorer(bundles.build(folder, reference=2000))
        print("| The daemon | " + " | ".join(FAULTS) + " | Alarms in 20 healthy years | Days OK |")
        for name, every in SEALED_EVERY.items():
            delays = " | ".join(
                f"{median_delay(scorer, one_in, every, 31):.0f}" for one_in in FAULTS.values()
            )
            print(
                "| {} | {} | {} | {:.1%} |".format(name, delays, *healthy_years(scorer, every, 20)),
                flush=True,
            )
