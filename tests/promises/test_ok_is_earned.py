"""Each way in which a real daemon could be blind, and must then not say OK."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from nightround.doctor.daemon import check_test_inputs
from nightround.report.code import decode
from nightround_models import build
from tests.support import bundles
from tests.support.daemon import PATIENCE, Daemon
from tests.support.device import SimulatedDevice
from tests.support.traps import faulty_records, records


@pytest.fixture
def daemon(scorer, tmp_path):
    """One that has earned its OK."""
    with Daemon(scorer.bundle.folder, tmp_path) as running:
        running.send(*records(99))
        assert running.settle()["level"] == "OK"
        yield running


def shown(daemon):
    """The level and its reason, on which the JSON and the paper code must agree."""
    status = daemon.status()
    reading = decode(status["code"]).reading
    assert reading.level == status["level"]
    assert status["alarms"] or reading.reason == status["reason"]
    return status["level"], None if status["alarms"] else status["reason"]


def after(daemon, sessions):
    daemon.send(*sessions)
    daemon.settle()
    return shown(daemon)


def test_an_acknowledgement_earns_nothing_and_a_repair_shows_in_one_pool(daemon):
    assert after(daemon, faulty_records(11, seed=1))[0] != "OK"
    assert after(daemon, faulty_records(38, seed=2)) == ("ALERT", None)
    assert daemon.ask("acknowledge", reason="looked at it")["ok"]
    assert (shown(daemon), daemon.cli("status").returncode) == (("UNKNOWN", "acknowledged"), 3)

    assert after(daemon, faulty_records(11, seed=3))[0] != "OK"
    assert after(daemon, faulty_records(33, seed=4)) == ("ALERT", None)
    daemon.ask("acknowledge", reason="set back to Celsius")
    assert after(daemon, records(11, seed=5)) == ("OK", None)
    assert daemon.status()["recent"]["sessions"] == 11

    (episode,) = json.loads(daemon.cli("history", "--json").stdout)["episodes"]
    assert (episode["first_session"], episode["sessions"], episode["state"]) == (100, 93, "over")
    assert 'Suspect: input "temp" (above)' in " ".join(daemon.cli("history").stdout.split())


def test_an_estimate_past_its_limit_is_not_ok_before_any_alarm(scorer, tmp_path):
    x, _ = bundles.patients(2000, seed=1)
    doubtful = x[np.abs(bundles.certified_output(x)[:, 1] - 0.5) < 0.15][:11]
    with Daemon(scorer.bundle.folder, tmp_path) as daemon:
        assert after(daemon, (doubtful, bundles.certified_output(doubtful))) == ("UNKNOWN", "above_limit")


def test_more_sessions_waiting_than_recent_covers_are_not_ok(daemon):
    with daemon.monitor.session():
        daemon.send(*faulty_records(100))
        daemon.wait_until(lambda: daemon.status()["sessions"]["waiting"] == 100)
        assert shown(daemon) == ("UNKNOWN", "backlog")


def test_a_disconnected_application_shows_at_the_third_start_however_short_the_runs(daemon):
    levels = []
    for _ in range(3):
        daemon.kill()
        levels.append(shown(daemon.start()))
    assert levels == [("OK", None), ("OK", None), ("UNKNOWN", "silent")]
    assert after(daemon, records(1, seed=1)) == ("OK", None)


@pytest.mark.parametrize(("pause", "silent_after"), [(16, 49), (64, 81), (160, 201)])
def test_a_device_that_is_left_on_is_judged_by_its_usual_pauses(scorer, fast_disk, pause, silent_after):
    device, (x, _) = SimulatedDevice(scorer, fast_disk).start(), bundles.patients(22 * 14)
    for clinic in x.reshape(14, 22, -1):
        device.see(clinic)
        device.wait(pause - 0.5)
        assert device.summary.reason(running=True) != "silent"
    device.wait(silent_after - pause)
    assert (device.level, device.summary.reason(running=True)) == ("UNKNOWN", "silent")


def test_an_old_database_put_back_takes_away_no_alarm_and_is_logged(daemon, tmp_path):
    shutil.copy(database := daemon.state / "nightround.db", tmp_path / "backup")
    assert after(daemon, faulty_records(66)) == ("ALERT", None)
    daemon.stop()
    shutil.copy(tmp_path / "backup", database)
    assert shown(daemon.start()) == ("ALERT", None)
    status = daemon.status()
    assert (status["sessions"]["verified"], status["sessions"]["dropped"]) == (99, 66)
    assert len(status["episodes"]) == 1
    assert "is older than" in " ".join(daemon.alerts)


def test_a_whole_folder_put_back_must_earn_its_ok_again(daemon, tmp_path):
    mark = daemon.status()["installation"]
    shutil.copytree(daemon.state, tmp_path / "backup")
    after(daemon, faulty_records(66))
    daemon.stop()
    shutil.copytree(tmp_path / "backup", daemon.state, dirs_exist_ok=True)
    assert shown(daemon.start()) == ("UNKNOWN", "restored")
    assert "copied or restored" in daemon.alerts[-1]
    assert daemon.status()["installation"] != mark
    assert after(daemon, records(22, seed=1)) == ("OK", None)


def test_a_clone_under_another_number_must_earn_its_own_ok(daemon):
    daemon.stop()
    daemon.settings["device"] = 7
    assert shown(daemon.start()) == ("UNKNOWN", "restored")


def test_a_new_bundle_keeps_an_alert_until_it_is_acknowledged(daemon, scorer, tmp_path):
    after(daemon, faulty_records(66))
    daemon.stop()
    daemon.bundle = bundles.build(tmp_path / "newer", seed=2).folder
    assert shown(daemon.start()) == ("ALERT", None)
    assert f"Under bundle {scorer.bundle.manifest.tag}" in daemon.cli("status").stdout
    daemon.ask("acknowledge", reason="set back to Celsius")
    assert after(daemon, records(22, seed=1)) == ("OK", None)
    assert [episode["state"] for episode in daemon.status()["episodes"]] == ["over"]


@pytest.mark.parametrize("stuck", [slice(0, 3), slice(None)], ids=["three inputs", "the whole record"])
def test_inputs_that_stick_at_normal_values_are_named(daemon, stuck):
    x, _ = bundles.patients(55, seed=1)
    x[:, stuck] = bundles.MEAN[stuck]
    assert after(daemon, (x, bundles.certified_output(x)))[0] in ("WATCH", "ALERT")
    assert daemon.status()["suspect"] in bundles.CHANNELS[stuck]


def test_a_model_that_stops_finding_anyone_is_noticed(daemon):
    x, outputs = records(600, seed=1)
    healthy = outputs[:, 1] < 0.5
    assert after(daemon, (x[healthy], outputs[healthy]))[0] != "OK"
    assert "predictions" in daemon.status()["alarms"]


def test_a_category_code_that_the_reference_never_had_is_named(tmp_path):
    recipe, (x, y) = bundles.write_recipe(tmp_path), bundles.patients(455, seed=1)
    x[:, 3] = np.random.default_rng(0).choice([1, 2, 4], len(x))
    np.savez(tmp_path / "reference.npz", x=x[:400], y=y[:400])
    x[400:, 3] = 3
    with Daemon(build(recipe, out=tmp_path / "bundle").folder, tmp_path) as daemon:
        assert after(daemon, (x[400:], bundles.certified_output(x[400:])))[0] != "OK"
        assert daemon.status()["suspect"] == "age"


def test_an_estimate_from_unfamiliar_inputs_says_that_it_is_unsure(daemon):
    after(daemon, faulty_records(44))
    assert not daemon.status()["recent"]["trusted"]
    assert "the truth may be much worse" in daemon.cli("status").stdout


def test_doctor_says_whether_a_phantoms_inputs_were_familiar(daemon):
    def check(x):
        tests = daemon.published.tests
        with daemon.monitor.session(test=True) as session:
            session.record(x, bundles.certified_output(x))
        daemon.wait_until(lambda: daemon.published.tests != tests)
        return check_test_inputs(daemon.published)

    assert check(bundles.MEAN * np.float32([1, 10, 1, 1])).verdict == "failed"
    for _ in range(2):  # its own test session does not count
        assert 'Input "pulse" is above its usual range' in " ".join(daemon.cli("doctor").stdout.split())
    assert check(bundles.MEAN).verdict == "ok"


def test_status_can_wait_for_the_level_to_change(daemon):
    command = [sys.executable, "-m", "nightround", "status", "--state", daemon.state, "--wait", "ok"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as lamp:
        with pytest.raises(subprocess.TimeoutExpired):
            lamp.wait(1.5)
        with daemon.monitor.busy():
            daemon.send(*faulty_records(44))
        assert lamp.wait(PATIENCE) != 0
