"""Checks of the running daemon, through what it publishes and through the application's socket."""

import os
import time
from collections.abc import Iterable
from pathlib import Path

from nightround.causes import CAUSE_IN_WORDS
from nightround.doctor.finding import Finding, Verdict
from nightround.report.lease import Liveness
from nightround.report.published import Published, read_published
from nightround.vocabulary import DOCTORS_GROUP, Cause, Restart
from nightround_client import Monitor

SECONDS_TO_VERIFY = 60  # after the quiet period: enough to load large models on a small processor
RESTART = "sudo systemctl restart nightround"
JOURNAL = "sudo journalctl -u nightround"


def check_running(life: Liveness, published: Published | None) -> Finding:
    if published:
        model = f"{published.summary.model} {published.summary.tag}"
        return Finding("daemon", Verdict.OK, f"Running on device {published.device}, with model {model}.")
    detail = "Not running." if life is Liveness.DOWN else "Frozen, or unable to write its summary."
    mend = f"Start it again. If that fails, its journal says why:\n{RESTART}\n{JOURNAL}"
    return Finding("daemon", Verdict.FAILED, detail, mend)


def check_memory(published: Published) -> Finding:
    if published.memory_locked:
        return Finding("memory locking", Verdict.OK, "The daemon's memory is locked in RAM.")
    mend = (
        "Tell the maker. The service needs LimitMEMLOCK=infinity, which the kit sets, and which a container "
        "or a local change can lower."
    )
    return Finding("memory locking", Verdict.WARNING, "Not locked, which is safe only without swap.", mend)


def check_test_session(state: Path, published: Published, record: tuple[object, object]) -> Finding:
    """Sends one session, which enters no pool, and waits for the daemon to publish what became of it."""

    def failed(detail: str, mend: str) -> Finding:
        return Finding("test session", Verdict.FAILED, detail, mend)

    if published.socket.exists() and not os.access(published.socket, os.W_OK):
        mend = "To make this check too, type:\nsudo nightround doctor"
        return Finding("test session", Verdict.SKIPPED, "This account may not send sessions.", mend)
    before = (read_published(state) or published).tests
    monitor = Monitor(published.socket)
    dropped_before = monitor.dropped
    with monitor.session(DOCTORS_GROUP, test=True) as session:
        session.record(*record)
    deadline = time.monotonic() + published.idle_after + SECONDS_TO_VERIFY
    while time.monotonic() < deadline:
        now = (read_published(state) or published).tests
        if now.verified > before.verified:
            return Finding("test session", Verdict.OK, "Sent through the socket, and verified.")
        if causes := [cause for cause, count in now.dropped.items() if count > before.dropped.get(cause, 0)]:
            return failed(
                f"Dropped: {_in_words(causes)}.", f"Tell the maker, with what this shows:\n{JOURNAL}"
            )
        if monitor.dropped > dropped_before:
            return failed("The socket did not take it.", f"Restart the daemon:\n{RESTART}")
        time.sleep(0.1)
    return failed(
        "Not verified in time.",
        "Nothing is verified during a visit, so try again when the device is idle. If it was idle, the "
        "application may have left a session open: close the application and try again.",
    )


def check_application(published: Published) -> Finding:
    sessions = published.summary.sessions
    if not published.application_seen:
        mend = "That is normal just after installing. Restart the device, do one visit, and check again."
        return Finding("application", Verdict.WARNING, "It has never connected.", mend)
    why = f": {_in_words(sessions.dropped_by_cause)}" if sessions.dropped else ""
    why += f". {published.wrong_form}" if published.wrong_form else "."
    if sessions.dropped > sessions.verified:
        return Finding(
            "application", Verdict.WARNING, f"Most of its sessions were dropped{why}", "Tell the maker."
        )
    for alarm in published.summary.alarms:
        if alarm.cause:
            return Finding(
                "application",
                Verdict.WARNING,
                f"{alarm.finding} {published.wrong_form or ''}",
                "Tell the maker.",
            )
    if published.summary.silent:
        mend = "Restart the application, do one visit, and check again. If it stays so, tell the maker."
        return Finding("application", Verdict.WARNING, "It has sent no session lately.", mend)
    detail = f"It has connected. Sessions: {sessions.verified:,} verified, {sessions.dropped:,} dropped{why}"
    return Finding("application", Verdict.OK, detail)


def check_test_inputs(published: Published) -> Finding:
    """Lets a repair be checked on a phantom, before any patient comes."""
    check, tests = "test inputs", published.tests
    again = "Run the application's test mode on a phantom, never a patient, and check again."
    if tests.familiar is False:
        return Finding(
            check, Verdict.FAILED, f"In the last test session: {tests.finding}.", f"Mend it. {again}"
        )
    if tests.familiar:
        return Finding(check, Verdict.OK, "The last test session's inputs were familiar.")
    if published.summary.alarm_with_suspect or published.summary.reason(True) == Restart.ACKNOWLEDGED:
        return Finding(check, Verdict.WARNING, "No test session has shown that the inputs are sound.", again)
    return Finding(check, Verdict.OK, "No test session since the monitor started, and no input is suspect.")


def _in_words(causes: Iterable[Cause]) -> str:
    return "; ".join(CAUSE_IN_WORDS[cause] for cause in causes)
