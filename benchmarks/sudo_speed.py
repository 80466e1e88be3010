"""Times a default SUDO run beside a loop over scikit-learn probes.

Run on a quiet machine: OPENBLAS_NUM_THREADS=1 python -m benchmarks.sudo_speed
"""

import time
import timeit
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from nightround.stats.sudo import Labelled, Sudo
from nightround.stats.sudo.profile import interval_of
from tests.support.clouds import clouds

CASES = [(2, 400, 2000), (64, 400, 2000), (512, 400, 2000), (64, 2500, 100_000)]  # features, held out, field


def vectorised(train, heldout, field, probabilities):
    return Sudo(train, heldout).profile(field, probabilities).discrepancy


def looped(train, heldout, field, probabilities):
    rng, labels = np.random.default_rng(0), np.arange(20) // 10
    interval = interval_of(probabilities)
    classes = [np.flatnonzero(train.labels == label) for label in (0, 1)]
    partners = [[train.features[rng.choice(rows, 10, replace=False)] for rows in classes] for _ in range(5)]

    def auc(first, second):
        probe = LogisticRegression(max_iter=1000).fit(np.vstack([first, second]), labels)
        return roc_auc_score(heldout.labels, probe.decision_function(heldout.features))

    def discrepancy(rows):
        draws = [field[rng.choice(rows, 10, replace=False)] for _ in partners]
        return np.mean([auc(w, b) - auc(a, w) for w, (a, b) in zip(draws, partners, strict=True)])

    return np.array([discrepancy(np.flatnonzero(interval == index)) for index in range(10)])


def problem(features, held_out, records):
    rng, centre = np.random.default_rng(0), np.full(features, 1.5 / features**0.5)
    train, heldout, (field, _) = (
        Labelled(*clouds([(0 * centre, rows // 2, 0), (centre, rows // 2, 1)], 1, rng))
        for rows in (1000, held_out, records)
    )
    return train, heldout, field, LogisticRegression().fit(*train).predict_proba(field)


def main():
    print("features  held out  field rows  scikit-learn ms  Nightround ms  ratio  correlation of the two")
    for case in CASES:
        runs = [partial(method, *problem(*case)) for method in (looped, vectorised)]
        slow, fast = (
            1000 * min(timeit.repeat(run, timer=time.process_time, number=1, repeat=repeat))
            for run, repeat in zip(runs, (5, 50), strict=True)
        )
        agreement = np.corrcoef([run() for run in runs])[0, 1]
        print("{:8}{:10}{:12}".format(*case) + f"{slow:17.0f}{fast:15.1f}{slow / fast:7.0f}{agreement:8.2f}")


if __name__ == "__main__":
    main()
