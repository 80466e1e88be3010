"""Long trials of the daemon. The tests run them briefly, and benchmarks/endurance.py in full."""

import os
import random
import sqlite3
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from nightround.scoring.admission import ReceivedSession
from nightround.scoring.scorer import Scorer
from nightround.service.settings import Settings
from nightround.service.state.writer import StateWriter
from nightround.store.database import DATABASE_FILE, JOURNAL_SUFFIX
from nightround.store.rows import merged
from tests.support.daemon import megabytes, wait_until


def survive_kills(daemon, x, outputs, groups, kills, seed=0):
    """Kills a daemon at work and checks its files each time. Returns counts of what happened.

    A third of the kills come at any moment from its launch on, a third while it serves, and a third are
    aimed into a save.
    """
    rng, seen = random.Random(seed), Counter()
    journal = daemon.state / (DATABASE_FILE + JOURNAL_SUFFIX)
    began = time.monotonic()
    daemon.start().send(x[:30], outputs[:30], groups[:30])
    seen["sent"] = daemon.settle()["sessions"]["received"]
    cycle = time.monotonic() - began  # so that the moments cover a start and an idle pass on any machine
    daemon.kill()
    stored = _check_files(daemon, None)
    for number in range(kills):
        (daemon.start if number % 3 else daemon.launch)()
        with _clinic_at_work(daemon.monitor, x, outputs, groups, random.Random(rng.random()), seen):
            time.sleep(rng.uniform(0, cycle * 1.5))
            if number % 3 == 2:
                while not journal.exists():
                    assert daemon.process.poll() is None, daemon.journal
                time.sleep(rng.uniform(0, 0.001))
            daemon.kill()
        seen["kills inside a save"] += journal.exists()
        stored = _check_files(daemon, stored)
        assert stored[0].counts.received <= seen["sent"]

    daemon.start().send(x[:1], outputs[:1])  # brings the client's report of what it could not deliver
    sessions = daemon.settle()["sessions"]
    assert daemon.stop() == 0
    snapshot, pools = _check_files(daemon, stored)
    assert sessions["received"] == sessions["verified"] + sessions["dropped"] <= seen["sent"] + 1
    assert snapshot.counts.verified == sessions["verified"]
    assert "history_lost" not in str(daemon.status())
    return {**seen, "sent": seen["sent"] + 1, "pools": len(pools), **sessions}


@contextmanager
def _clinic_at_work(monitor, x, outputs, groups, rng, seen):
    over = threading.Event()

    def work():
        while not over.wait(rng.uniform(0, 0.3)):
            for row in rng.choices(range(len(x)), k=rng.randint(1, 8)):
                with monitor.session(groups[row]) as session:
                    session.record(x[row], outputs[row])
                seen["sent"] += 1

    (clinic := threading.Thread(target=work)).start()
    try:
        yield
    finally:
        over.set()
        clinic.join()


def _check_files(daemon, earlier):
    with closing(sqlite3.connect(daemon.state / DATABASE_FILE)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    snapshot, pools = daemon.snapshot(), daemon.rows("pools")
    counts, everyone = snapshot.counts, snapshot.cohorts[0]
    for index, cohort in enumerate(snapshot.cohorts):
        if sealed := daemon.pools(index):
            assert merged(sealed).sessions == cohort.total.sessions
            for name, sums in merged(sealed).sums.items():
                np.testing.assert_allclose(sums, cohort.total.sums[name], rtol=1e-9, atol=1e-6)
        assert bool(sealed) == bool(cohort.pools)
    assert counts.verified - snapshot.unsealed >= (everyone.total.sessions if everyone.total else 0)
    assert counts.waiting >= 0
    shown = daemon.status()
    assert not shown["running"]
    assert shown["level"] != "OK"
    assert shown["sessions"]["received"] <= counts.received
    if earlier:
        assert counts.verified >= earlier[0].counts.verified - earlier[0].unsealed
        assert counts.received >= earlier[0].counts.received
        joined = [row for row in pools if row["first"] < row["last"]]
        for row in earlier[1]:
            assert row in pools or any(_covers(each, row) for each in joined)
    return snapshot, pools


def _covers(merged, row):
    return merged["cohort"] == row["cohort"] and merged["first"] <= row["first"] <= merged["last"]


def footprint_over(daemon, x, outputs, groups, rounds):
    """Sends all of `x` in each round. Yields the sessions verified, the resident MB and the open files."""
    for _ in range(rounds):
        daemon.send(x, outputs, groups)
        verified = daemon.settle()["sessions"]["verified"]
        wait_until(lambda: daemon.worker is None)
        daemon.catch_up()
        status = Path(f"/proc/{daemon.pid}/fd")
        # Only root may list the files of an undumpable process. Since Linux 6.2 the size is their count.
        files = len(list(status.iterdir())) if os.access(status, os.R_OK) else status.stat().st_size
        yield verified, megabytes(daemon.pid), files


def live_through(bundle, state, x, outputs, groups, *, days, sessions_a_day):
    """Drives the daemon's own engine and store, with a save each day. Returns the folder's size in bytes."""
    state.mkdir()
    scorer, rng = Scorer(bundle), np.random.default_rng(0)
    with closing(StateWriter(Settings(state=state), bundle, memory_locked=False)) as writer:
        for _ in range(days):
            rows = rng.integers(len(x), size=sessions_a_day)
            writer.counters.engine.receive(sessions_a_day)
            scored = scorer.score_sessions(
                [ReceivedSession(groups[row], [(x[row], outputs[row])]) for row in rows]
            )
            writer.counters.engine.add(scored)
            assert writer.save()
            writer.merge_old_pools()
    return sum(file.stat().st_size for file in state.iterdir())
