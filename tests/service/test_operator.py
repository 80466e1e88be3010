"""`acknowledge`, `outcomes` and `status`, against one running daemon."""

import json
import socket

import numpy as np
import pytest
from click.testing import CliRunner

from nightround.cli import cli
from nightround.report.code import decode
from nightround.service.control import server as desk
from nightround.service.control.requests import MAX_CASES
from tests.support import bundles
from tests.support.daemon import PATIENCE, Daemon
from tests.support.traps import faulty_records, records


@pytest.fixture(scope="module")
def daemon(ward, tmp_path_factory):
    with Daemon(ward.folder, tmp_path_factory.mktemp("operator")) as running:
        yield running


def run(daemon, command, *arguments, stdin=None):
    return CliRunner().invoke(cli, [command, "--state", str(daemon.state), *map(str, arguments)], input=stdin)


def table(count, seed):
    x, ill = bundles.patients(count, seed)
    rows = zip(bundles.certified_output(x)[:, 1], ill, strict=True)
    return ["patient,certified,outcome", *(f"MRN{7700 + n},{p:.6f},{y}" for n, (p, y) in enumerate(rows))]


def stored_outcomes(daemon):
    return daemon.snapshot().outcomes[0].cohorts[0].sessions


def test_an_alarm_stays_until_acknowledged_and_its_test_then_starts_afresh(daemon):
    assert "nothing to acknowledge" in run(daemon, "acknowledge", "--reason", "none").output
    with daemon.monitor.busy():
        daemon.send(*faulty_records(110))
        daemon.send(*records(110))
    before = daemon.settle()
    assert "harm" in before["alarms"]
    assert run(daemon, "status").exit_code == 2
    assert "Give a reason" in run(daemon, "acknowledge", "--reason", "  ").output
    assert "Not raised: mismatch" in run(daemon, "acknowledge", "harm", "mismatch", "--reason", "x").output

    assert run(daemon, "acknowledge", "HARM", stdin="Set back to Celsius\n").exit_code == 0
    assert daemon.status()["alarms"] == [name for name in before["alarms"] if name != "harm"]
    assert run(daemon, "status").exit_code == 1
    assert daemon.alerts[-1].endswith(": Set back to Celsius")
    lines = len(daemon.alerts)
    run(daemon, "acknowledge", "--reason", "Mended\n2031-01-01 ALERT forged \x1b[2J")
    assert len(daemon.alerts) == lines + 1
    assert "\x1b" not in daemon.alerts[-1] + daemon.journal

    daemon.send(*records(22, seed=1))
    after = decode(daemon.settle()["code"]).reading
    assert (after.level, set(after.acknowledged)) == ("OK", set(before["alarms"]))
    assert after.serial > decode(before["code"]).reading.serial
    daemon.send(*faulty_records(110))
    assert "harm" in daemon.settle()["alarms"]


def test_a_batch_of_outcomes_counts_once_in_any_order_and_across_a_power_cut(daemon, tmp_path):
    header, *rows = table(40, seed=3)
    (file := tmp_path / "march.csv").write_text("\n".join([header, *rows]))
    before = stored_outcomes(daemon)
    assert run(daemon, "outcomes", file).output == "Stored 40 outcomes.\n"
    daemon.kill()
    assert stored_outcomes(daemon) == before + 40
    assert "No daemon answers" in run(daemon, "outcomes", file).output

    daemon.start()
    again = run(daemon, "outcomes", "-", "--json", stdin="\n".join([header, *reversed(rows)]))
    assert json.loads(again.output)["repeated"]
    assert stored_outcomes(daemon) == before + 40
    assert run(daemon, "outcomes", "-", stdin="\n".join(table(11, seed=4))).exit_code == 0
    assert daemon.status()["calibration"]["outcomes"] == before + 51
    assert not any(b"MRN" in file.read_bytes() for file in daemon.state.iterdir())
    assert run(daemon, "audit").exit_code == 0


def test_a_batch_smaller_than_a_pool_is_refused_with_the_reason(daemon):
    before = daemon.snapshot().outcomes
    refused = run(daemon, "outcomes", "-", stdin="\n".join(table(10, seed=5)))
    assert refused.exit_code == 1
    assert "at least 11 sessions" in refused.output
    assert daemon.snapshot().outcomes == before


def test_the_application_may_send_outcomes_that_raise_calibration(daemon):
    _, outputs = records(300, seed=6)
    assert daemon.monitor.send_outcomes(outputs, outputs.argmin(axis=1)).result().ok
    assert "calibration" in daemon.status()["alarms"]
    assert "ALERT calibration" in daemon.alerts[-1]


def outcomes_request(**fields):
    usual = {"version": 1, "command": "outcomes", "certified": [0.5] * 11, "observed": [1] * 11}
    return json.dumps(usual | fields).encode()


BAD_REQUESTS = {
    "not JSON": (b"SECRET \xff", "cannot be read"),
    "nested": (b"[" * 100_000, "cannot be read"),
    "unknown": (b'{"version": 1, "command": "SECRET"}', "cannot be read"),
    "newer": (outcomes_request(version=2), "another release"),
    "identifiers": (outcomes_request(SECRET=[1] * 11), "cannot be read"),
    "text": (outcomes_request(certified=["SECRET"] * 11), "certified outputs"),
    "NaN": (outcomes_request(certified=[np.nan] * 11), "certified output"),
    "class": (outcomes_request(observed=["SECRET"] * 11), "An outcome cannot be read"),
    "group": (outcomes_request(groups=["SECRET"] * 11), "not one of the bundle's"),
    "uneven": (outcomes_request(observed=[1] * 12), "for each case"),
    "many": (outcomes_request(certified=[0] * (MAX_CASES + 1)), "at most 100,000"),
}


def operator_connection(daemon):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(f"{daemon.socket}.operator")
    connection.settimeout(PATIENCE)
    return connection


def answer_to(daemon, line):
    with operator_connection(daemon) as connection, connection.makefile("rb") as stream:
        connection.sendall(line + b"\n")
        return json.loads(stream.readline())


@pytest.mark.parametrize(("line", "words"), BAD_REQUESTS.values(), ids=BAD_REQUESTS)
def test_a_bad_request_is_refused_without_being_quoted(daemon, line, words):
    reply = answer_to(daemon, line)
    assert not reply["ok"]
    assert words in reply["message"]
    assert "SECRET" not in reply["message"] + daemon.journal


def test_silent_and_endless_callers_keep_nobody_else_waiting(daemon):
    silent = [operator_connection(daemon) for _ in range(desk.MAX_CALLERS * 2)]
    assert "larger than" in answer_to(daemon, bytes(desk.MAX_REQUEST_BYTES + 1))["message"]
    assert daemon.settle()["running"]
    for connection in silent:
        connection.close()


@pytest.mark.parametrize("summary", [None, b"", b'{"format": 2}', "a folder"])
def test_status_exits_3_on_any_failure(tmp_path, summary):
    if isinstance(summary, bytes):
        (tmp_path / "summary.json").write_bytes(summary)
    elif summary:
        (tmp_path / "summary.json").mkdir()
    result = CliRunner().invoke(cli, ["status", "--state", str(tmp_path), "--json"])
    assert (result.exit_code, json.loads(result.stdout)["level"]) == (3, "UNKNOWN")
    assert str(tmp_path) in result.stderr
    assert CliRunner().invoke(cli, ["status", "--stat"]).exit_code == 3


def test_status_needs_no_arguments_on_an_installed_device(daemon, monkeypatch):
    monkeypatch.setattr("nightround.service.settings.INSTALLED_SETTINGS", daemon.folder / "nightround.toml")
    assert "device 1042" in CliRunner().invoke(cli, ["status"]).output


def test_status_loads_no_numpy(daemon, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imports = daemon.cli("status").stderr
    assert "pydantic" in imports
    assert "numpy" not in imports
