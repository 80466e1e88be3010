"""Files as users stored them with the first format must open whole. Never remake those in `1/`."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from nightround.cli import cli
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
