"""The daemon's long trials: 200 kills, a million sessions, and ten years on disk. Each takes some minutes.

    python -m benchmarks.endurance [kills] [million] [years] [--bundle FOLDER --stream FILE.npz]

Without a bundle it uses the tests' made-up ward, with two subgroups. A broken promise ends it with an error.
"""

import numpy as np

from benchmarks.daemon_workload import run_trials
from tests.support import endurance
from tests.support.daemon import Daemon

KILLS = 200
ROUNDS, SESSIONS_A_ROUND = 50, 20_000
DAYS, SESSIONS_A_DAY = 3653, 50


def kills(bundle, records, folder):
    daemon = Daemon(bundle.folder, folder, idle_after=0)
    try:
        print(f"{KILLS} kills, files sound after each:", endurance.survive_kills(daemon, *records, KILLS))
    finally:
        daemon.close()


def million(bundle, records, folder):
    rows = np.resize(np.arange(len(records[0])), SESSIONS_A_ROUND)
    with Daemon(bundle.folder, folder, idle_after=0.5) as daemon:
        print("  verified  resident MB  open files")
        rounds = []
        for figures in endurance.footprint_over(daemon, *(each[rows] for each in records), ROUNDS):
            rounds.append(figures)
            print("{:>10,} {:>12.1f} {:>11}".format(*figures), flush=True)
    verified, resident, files = np.transpose(rounds)
    assert verified[-1] == ROUNDS * SESSIONS_A_ROUND
    assert np.ptp(files) == 0
    assert np.median(resident[-10:]) - np.median(resident[5:15]) < 1


def years(bundle, records, folder):
    size = endurance.live_through(bundle, folder, *records, days=DAYS, sessions_a_day=SESSIONS_A_DAY)
    print(f"{DAYS:,} days of {SESSIONS_A_DAY} sessions: {size / 1e6:.1f} MB in the state folder")
    assert size <= 20e6


if __name__ == "__main__":
    run_trials([kills, million, years], __doc__)
