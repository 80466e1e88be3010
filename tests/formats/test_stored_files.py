"""Files as users stored them must open whole. Never remake those in the numbered folders."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from nightround.bundle.load import Bundle
from nightround.cli import cli
from nightround.engine.engine import Engine
from nightround.report.code import decode
from nightround.scoring.scorer import Scorer
from nightround.store.database import Store
from tests.support.daemon import Daemon
from tests.support.traps import records

STORED = Path(__file__).with_name("1")


def test_a_device_goes_on_from_its_bundle_and_database(tmp_path):
    (tmp_path / "state").mkdir()
    shutil.copy(STORED / "nightround.db", tmp_path / "state")
    (tmp_path / "state/nightround.db").chmod(0o600)
    with Daemon(STORED / "bundle", tmp_path, device=1042) as daemon:
        shown = daemon.settle()
        assert (shown["alarms"], shown["suspect"]) == (["harm", "divergence", "novelty"], "temp")
        assert shown["estimated_error"] == pytest.approx(0.37422, abs=1e-5)
        assert [group["group"]["name"] for group in shown["recent"]["subgroups"]] == ["F", "M"]
        assert (shown["calibration"]["outcomes"], shown["calibration"]["observed_error"]) == (44, 0.25)

        daemon.send(*records(8))
        assert daemon.settle()["sessions"]["verified"] == 157 + 8
        assert len(daemon.pools()) == 15
        assert daemon.cli("audit").returncode == 0


def test_a_ledger_keeps_its_entries_remarks_and_register(tmp_path):
    ledger = shutil.copy(STORED / "fleet.db", tmp_path)
    log = json.loads(CliRunner().invoke(cli, ["fleet", "log", "--json", "--ledger", ledger]).stdout)
    assert [(each["site"], each["level"], each["void"]) for each in log["entries"]] == [
        ("St Marty", "OK", True),
        ("St Mary", "OK", False),
        ("St Mary", "ALERT", False),
    ]
    assert log["entries"][2]["remarks"][0]["why"] == "Thermometer replaced"
    assert [each["device"] for each in log["register"]] == [1042]


def test_the_second_formats_bundle_database_and_code(tmp_path):
    bundle = Bundle.load(STORED.with_name("2") / "bundle")
    assert Scorer(bundle).self_test()
    shutil.copy(STORED.with_name("2") / "nightround.db", tmp_path)
    with closing(Store(tmp_path, bundle.manifest)) as store:
        saved = store.load()
    summary, (episode,) = Engine(bundle, saved.snapshot).summary(), saved.device.history.episodes
    assert [alarm.name for alarm in summary.alarms] == ["harm", "divergence", "novelty", "predictions"]
    assert {each.kind: each.value for each in summary.recent.estimates}["error"] == pytest.approx(
        0.35510, abs=1e-5
    )
    assert (summary.sessions.verified, summary.calibration.outcomes) == (147, 44)
    assert (episode.first_session, episode.sessions, episode.suspect.name) == (100, 48, "temp")

    reading = decode(
        "37Z6 EZ66 Y5T8 YMVR 3X5R T7D2 D6MB 7EXE PWXF FZBF Z354 E5RE E7ZP DBS1 ZY7X M5XA BFJC E3X2"
    ).reading
    assert (reading.device, reading.level, reading.sessions, len(reading.episodes)) == (1042, "ALERT", 147, 1)
