"""Each kind of bad input is counted under its cause, enters no tally, and leaves the daemon running."""

import os
import random
import socket
from collections import Counter
from contextlib import ExitStack, suppress

import numpy as np
import pytest

from nightround.engine.engine import Engine
from nightround.scoring.admission import ReceivedSession
from nightround.scoring.scorer import Scorer
from nightround.service.ingest.server import MAX_CONNECTIONS
from nightround_client import protocol
from tests.support import bundles
from tests.support.daemon import Daemon
from tests.support.traps import NAN_AT_PULSE, records

X, OUTPUT = (each[0] for each in records(1))
OPEN = protocol.encode_open()
BODY = b"".join(protocol.encode_record(X, OUTPUT))


def with_pulse(pulse):
    return np.float32([37, pulse, 120, 60])


BAD_SESSIONS = [
    ("wrong_input", None, [(X[:3], OUTPUT)]),
    ("wrong_input", None, [(np.ones((4, 4)), OUTPUT)]),
    ("wrong_input", None, [(["a", "b", "c", "d"], OUTPUT)]),
    ("wrong_input", None, [(object(), OUTPUT)]),
    ("wrong_input", None, [(X, OUTPUT), (X[:2], OUTPUT)]),
    ("sensor_fault", None, [(with_pulse(np.nan), OUTPUT)]),
    ("sensor_fault", None, [(with_pulse(np.inf), OUTPUT)]),
    ("sensor_fault", None, [([37, 1e300, 120, 60], OUTPUT)]),
    ("wrong_output", None, [(X, [1.5, -0.5])]),
    ("wrong_output", None, [(X, [0.2, 0.2])]),
    ("wrong_output", None, [(X, [np.nan, np.nan])]),
    ("wrong_output", None, [(X, [0.2, 0.3, 0.5])]),
    ("unknown_group", "Martian", [(X, OUTPUT)]),
    ("empty", None, []),
    ("model_failed", None, [(with_pulse(NAN_AT_PULSE), OUTPUT)]),
    ("too_large", None, [(np.zeros(1 << 20), OUTPUT)]),
]
BAD_PACKETS = [
    ("garbled", [b"GET / HTTP/1.1\r\n\r\n"]),
    ("garbled", [b"NRND\x63\x01\0\0"]),
    ("garbled", [OPEN, OPEN]),
    ("garbled", [OPEN, protocol.encode_end(len(BODY)) + BODY[:-8]]),
    ("garbled", [OPEN, protocol.encode_end(24) + bytes(24)]),
    ("too_large", [OPEN, protocol.encode_end(1 << 40)]),
    ("too_large", [OPEN, protocol.encode_end(100_000) + bytes(100_000)]),
    ("unfinished", [OPEN]),
]


@pytest.fixture(scope="module")
def daemon(ward, tmp_path_factory):
    with Daemon(ward.folder, tmp_path_factory.mktemp("bad"), memory_budget_mb=1) as running:
        yield running


def send_packets(daemon, packets, files=()):
    with daemon.connect() as connection, suppress(ConnectionError):
        for packet in packets[:-1]:
            connection.send(packet)
        socket.send_fds(connection, packets[-1:], files) if files else connection.send(packets[-1])
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(1) == b"", "the application's socket must never answer"


def outcome_of(daemon, action):
    """The sessions that it adds: verified, and dropped by cause."""
    before = daemon.settle()["sessions"]
    with daemon.monitor.busy():
        action()
    after = daemon.settle()["sessions"]
    dropped = Counter(after["dropped_by_cause"]) - Counter(before["dropped_by_cause"])
    return after["verified"] - before["verified"], dict(dropped)


def test_bad_sessions_among_good_ones_are_counted_by_cause_and_change_no_pool(daemon, ward):
    x, outputs = records(33)

    def mixed():
        for number, (_, group, pairs) in enumerate(BAD_SESSIONS):
            daemon.send(x[number : number + 1], outputs[number : number + 1])
            with daemon.monitor.session(group) as session:
                for pair in pairs:
                    session.record(*pair)
        for _, packets in BAD_PACKETS:
            send_packets(daemon, packets)
        daemon.send(x[len(BAD_SESSIONS) :], outputs[len(BAD_SESSIONS) :])

    assert outcome_of(daemon, mixed) == (33, Counter(case[0] for case in BAD_SESSIONS + BAD_PACKETS))
    assert "coverage" in daemon.status()["alarms"]

    clean = Engine(ward)
    clean.add(
        Scorer(ward).score_sessions([ReceivedSession(None, [pair]) for pair in zip(x, outputs, strict=True)])
    )
    for found, (_, _, expected) in zip(daemon.pools(), clean.take_news().pools, strict=True):
        np.testing.assert_allclose(np.concatenate(list(found.sums.values())), expected.sums, atol=1e-4)


def test_an_attachment_that_could_block_or_is_cut_short_is_garbled(daemon):
    pipe, short = os.pipe(), os.memfd_create("short")

    def attach():
        for file in (pipe[0], short):
            send_packets(daemon, [OPEN, protocol.encode_end(len(BODY))], [file])

    assert outcome_of(daemon, attach) == (0, {"garbled": 2})
    for file in (*pipe, short):
        os.close(file)


def test_every_fuzzed_session_is_accounted_for(daemon):
    rng = random.Random(0)

    def fuzz():
        for _ in range(600):
            packet = bytearray(protocol.encode_end(len(BODY)) + BODY)
            start = len(packet) - len(BODY) - 8  # spares the count of sessions dropped earlier
            for _ in range(rng.randint(1, 3)):
                packet[rng.randrange(start, len(packet))] = rng.choice([0, 1, 127, 255, rng.randrange(256)])
            send_packets(daemon, [OPEN, packet])

    verified, dropped = outcome_of(daemon, fuzz)
    assert verified + sum(dropped.values()) == 600
    assert verified
    assert {"garbled", "wrong_output"} <= dropped.keys()
    assert "worker_failed" not in dropped


def test_a_one_class_batch_and_a_constant_input_are_verified(daemon):
    x, outputs = records(400)
    healthy = outputs[:, 1] < 0.1

    def send():
        daemon.send(x[healthy][:50], outputs[healthy][:50])
        daemon.send([X] * 110, [OUTPUT] * 110)

    assert outcome_of(daemon, send) == (160, {})
    assert np.isfinite(daemon.status()["estimated_error_interval"]).all()


def test_past_its_memory_budget_it_verifies_what_fits_and_counts_the_rest(daemon):
    verified, dropped = outcome_of(daemon, lambda: daemon.send(*records(2500)))
    assert 1500 < verified < 2000
    assert dropped == {"memory_full": 2500 - verified}


def test_a_flood_of_connections_is_cut_back_and_shown(daemon):
    daemon.ask("acknowledge", reason="to start clean")

    def flood():
        with ExitStack() as stack:
            for _ in range(MAX_CONNECTIONS + 100):
                stack.enter_context(daemon.connect())
            daemon.send(*records(5))

    assert outcome_of(daemon, flood) == (5, {})
    assert daemon.causes == ["too_many_connections"]


def test_an_input_that_turns_to_nan_is_reported_as_a_sensor_fault(daemon):
    daemon.ask("acknowledge", reason="to start clean")
    x, outputs = records(20)
    x[:, 1] = np.nan
    assert outcome_of(daemon, lambda: daemon.send(x, outputs)) == (0, {"sensor_fault": 20})
    assert (daemon.causes, daemon.status()["suspect"]) == (["sensor_fault"], "pulse")
    assert any("pulse" in line and "sensor" in line for line in daemon.alerts)


def test_a_verifier_identical_to_the_certified_model_gives_finite_figures(make_daemon, tmp_path):
    verifiers = [bundles.logistic_model()]
    daemon = make_daemon(bundle=bundles.build(tmp_path / "twin", verifiers=verifiers)).start()
    daemon.send(*records(55))
    status = daemon.settle()
    assert (status["level"], status["sessions"]["verified"]) == ("OK", 55)
    assert np.isfinite([status["recent"]["divergence"], *status["estimated_error_interval"]]).all()
