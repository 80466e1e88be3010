import random
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from pydantic import ValidationError

from nightround.engine.snapshot import StoredPool
from nightround.report import alert_log
from nightround.stats.tally import Tally
from nightround.store import database, migrations, rows, schema
from nightround.store.database import DATABASE_FILE, Store


def connect(state):
    db = sqlite3.connect(state / DATABASE_FILE, isolation_level=None)
    db.row_factory = sqlite3.Row
    return closing(db)


def load(state, ward):
    with closing(Store(state, ward.manifest)) as store:
        return store.load().snapshot, store.set_aside


def test_nothing_smaller_than_a_pool_can_be_stored(state):
    with pytest.raises(ValueError, match="at least 11"):
        Tally(1, 9, np.zeros(3))
    with pytest.raises(ValidationError):
        StoredPool(sessions=1, decoys=9, sums={"risk": [0.5]})
    with connect(state) as db, pytest.raises(sqlite3.IntegrityError):
        db.execute("INSERT INTO pools VALUES (1, 0, 99, 99, '2030-01-01', 1, 0, '{}')")


def test_old_pools_are_merged_so_that_ten_years_fit_in_20_mb(live, ward, tmp_path):
    settled, later = (live(name, days, 2750) for name, days in (("settled", 5), ("later", 11)))
    assert settled + (later - settled) / (6 * 2750) * 3653 * 50 < 20e6
    snapshot, _ = load(tmp_path / "later", ward)
    with connect(tmp_path / "later") as db:
        stored = db.execute("SELECT * FROM pools WHERE cohort = 0 ORDER BY first").fetchall()
    assert len(stored) < database.POOLS_KEPT_APART + database.POOLS_IN_A_MERGED_ROW + 30
    assert [number for row in stored for number in range(row["first"], row["last"] + 1)] == [*range(1, 2751)]
    for name, sums in rows.merged(map(rows.read_pool, stored)).sums.items():
        np.testing.assert_allclose(sums, snapshot.cohorts[0].total.sums[name])


def test_damage_anywhere_either_spares_the_state_or_sets_the_file_aside(state, ward):
    whole, rng = (state / DATABASE_FILE).read_bytes(), random.Random(0)
    expected, fates = load(state, ward)[0], set()
    digest = whole.index(ward.manifest.digest.encode() + b"ward")
    for place in [0, 18, 19, 47, 63, 68, digest, *rng.sample(range(len(whole)), 150)]:
        for file in state.glob("nightround.db*"):
            file.unlink()
        damaged = whole[:place] + bytes([whole[place] ^ (3 if place == 63 else 0x55)]) + whole[place + 1 :]
        (state / DATABASE_FILE).write_bytes(damaged)
        snapshot, set_aside = load(state, ward)
        fates.add(bool(set_aside))
        if set_aside:
            assert (snapshot, set_aside[0].read_bytes()) == (None, damaged)
        else:
            assert snapshot == expected, place
    assert fates == {True, False}


def test_an_earlier_damaged_file_is_never_overwritten(state, ward):
    for content in (b"first" * 99, b"second" * 99):
        (state / DATABASE_FILE).write_bytes(content)
        load(state, ward)
    assert [file.read_bytes()[:5] for file in sorted(state.glob("*.damaged-*"))] == [b"first", b"secon"]


def test_a_migration_runs_once_and_a_failed_one_leaves_no_trace(state, ward, monkeypatch):
    failing = ["CREATE TABLE half (way)", "INSERT INTO nowhere VALUES (1)"]
    first = schema.MIGRATIONS
    monkeypatch.setattr(schema, "MIGRATIONS", [*first, failing])
    with connect(state) as db, pytest.raises(sqlite3.OperationalError):
        migrations.migrate(db, schema.MIGRATIONS)
    monkeypatch.setattr(schema, "MIGRATIONS", [*first, failing[:1]])
    for _ in range(2):
        snapshot, set_aside = load(state, ward)
        assert (snapshot.counts.verified, set_aside) == (60, [])


def test_the_alert_log_is_bounded_and_keeps_the_latest_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(alert_log, "MAX_LOG_BYTES", 500)
    log = alert_log.AlertLog(tmp_path)
    for number in range(60):
        log.write(f"Acknowledged number {number}")
    older, newer = (tmp_path / name for name in ("alerts.log.1", "alerts.log"))
    assert set(tmp_path.iterdir()) == {older, newer}
    assert max(older.stat().st_size, newer.stat().st_size) <= 500
    numbers = [int(line.split()[-1]) for line in (older.read_text() + newer.read_text()).splitlines()]
    assert numbers == list(range(numbers[0], 60))
