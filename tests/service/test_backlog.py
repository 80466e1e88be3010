import random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from nightround.service.ingest.backlog import Backlog, Waiting


def test_a_full_backlog_keeps_a_sample_that_favours_neither_the_early_nor_the_small():
    rng, kept = random.Random(0), np.zeros(40)
    sessions = [Waiting(str(number), False, bytes(1000 * (number % 2))) for number in range(40)]
    for _ in range(1500):
        backlog = Backlog(20_000, rng)
        for session in sessions:
            backlog.add(session)
        kept[[int(session.group) for session in backlog.clear()]] += 1
    assert stats.chisquare(kept).pvalue > 0.01


@given(st.lists(st.one_of(st.integers(0, 4000), st.sampled_from(["finish", "fail"])), max_size=80))
def test_every_session_leaves_exactly_once_and_the_budget_holds(steps):
    backlog, added, left = Backlog(10_000, random.Random(0)), [], []
    for step in steps:
        if isinstance(step, int):
            added.append(Waiting(None, step % 7 == 0, bytes(step)))
            left += backlog.add(added[-1])
        elif backlog:
            batch = backlog.start_batch(3, 5000)
            assert len(batch) == 1 or not any(session.test or session.suspected for session in batch)
            left += backlog.finish_batch() if step == "finish" else backlog.fail_batch()
        assert sum(session.size for session in added if session not in left) <= 10_000
        assert len(backlog) == len(added) - len(left)
    assert sorted(map(id, left + backlog.clear())) == sorted(map(id, added))
