"""`doctor` against a real daemon. Swap, hibernation and disk are this machine's: see test_machine.py."""

import json
import os
import shutil
import signal

import numpy as np
import pytest

from nightround.bundle import known_answers
from nightround.bundle.ensemble import Ensemble
from nightround.doctor import daemon as daemon_checks
from nightround.doctor import examine
from nightround.service.settings import Settings
from tests.support import bundles
from tests.support.daemon import Daemon


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return bundles.build(tmp_path_factory.mktemp("office"))


@pytest.fixture
def daemon(bundle, tmp_path):
    with Daemon(shutil.copytree(bundle.folder, tmp_path / "bundle"), tmp_path) as running:
        yield running


def findings(daemon):
    settings = Settings(state=daemon.state, bundle=daemon.bundle, socket=daemon.socket)
    return {finding.check: finding for finding in examine(settings)}


def test_a_sound_installation_passes_and_its_test_session_counts_nowhere(daemon):
    result = daemon.cli("doctor", "--json")
    report = json.loads(result.stdout)
    verdicts = {check["check"]: check["verdict"] for check in report["checks"]}
    for check in [
        "daemon",
        "bundle",
        "known answers",
        "application socket",
        "operator socket",
        "test session",
    ]:
        assert verdicts[check] == "ok"
    assert (verdicts["memory locking"] == "ok") == daemon.published.memory_locked
    assert verdicts["application"] == "warning"
    assert report["ok"] == (result.returncode == 0) == ("failed" not in verdicts.values())
    assert all(check["mend"] for check in report["checks"] if check["verdict"] != "ok")
    assert daemon.status()["sessions"]["received"] == 0


def test_an_application_is_judged_by_what_became_of_its_sessions(daemon):
    x, _ = bundles.patients(3)
    daemon.send(x[:1, :3], bundles.certified_output(x[:1]))
    daemon.settle(1)
    assert "float32 [4], but got float32 [3]" in daemon_checks.check_application(daemon.published).detail
    daemon.send(x, bundles.certified_output(x))
    daemon.settle(4)
    finding = daemon_checks.check_application(daemon.published)
    assert finding.verdict == "ok"
    assert "3 verified, 1 dropped: inputs have the wrong shape" in finding.detail


def test_with_no_daemon_nothing_that_needs_one_passes(daemon):
    daemon.signal(signal.SIGSTOP)
    daemon.wait_until(lambda: not daemon.status()["running"])
    assert "Frozen" in findings(daemon)["daemon"].detail
    daemon.kill()
    result = daemon.cli("doctor")
    assert result.returncode == 1
    assert "FAILED  daemon              Not running." in result.stdout
    assert "ok      known answers" in result.stdout
    assert "/run/nightround" not in result.stdout
    assert "skipped test session" in result.stdout
    assert max(map(len, result.stdout.splitlines())) < 80


def test_a_changed_model_is_named(daemon):
    model = next(daemon.bundle.rglob("certified.onnx"))
    model.write_bytes(model.read_bytes() + b"\0")
    found = findings(daemon)
    assert found["bundle"].verdict == "failed"
    assert "certified.onnx" in found["bundle"].mend
    assert found["known answers"].verdict == found["test session"].verdict == "skipped"


def test_a_model_that_computes_otherwise_on_this_hardware_is_named(daemon, bundle, monkeypatch):
    first, second = (verifier.file for verifier in bundle.manifest.verifiers)

    def other_hardware(manifest, read):
        return Ensemble(manifest, lambda name: read(first if name == second else name))

    monkeypatch.setattr(known_answers, "Ensemble", other_hardware)
    answers = findings(daemon)["known answers"]
    assert (answers.verdict, answers.detail) == ("failed", f"Other answers than at the maker's: {second}.")


def test_a_crash_in_the_runtime_is_a_finding_and_the_other_checks_go_on(daemon, monkeypatch):
    monkeypatch.setattr(known_answers, "Ensemble", lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    found = findings(daemon)
    assert (found["known answers"].verdict, found["application socket"].verdict) == ("failed", "ok")
    assert "crashes" in found["known answers"].detail


def test_a_test_session_that_is_dropped_or_held_up_says_why(daemon, monkeypatch):
    def check(record):
        return daemon_checks.check_test_session(daemon.state, daemon.published, record)

    assert "wrong shape" in check((np.ones(9), [0.5, 0.5])).detail
    monkeypatch.setattr(daemon_checks, "SECONDS_TO_VERIFY", 0.3)
    with daemon.monitor.busy():
        assert "left a session open" in check((bundles.MEAN, [0.5, 0.5])).mend
