"""Carries out an operator's requests. A reply says `ok` only once the result is on disk."""

import hashlib
import math

import numpy as np

from nightround.alarms import ALARMS
from nightround.errors import NightroundError
from nightround.outcomes.pairs import OutcomePairs, read_pairs
from nightround.service.control.requests import Acknowledgement, Outcomes, read_request
from nightround.service.state.writer import StateWriter
from nightround.stats.tasks import Task
from nightround_client.operator_socket import Reply

CHECK_DISK = "Check that the daemon's disk has room and can be written to"


class RequestHandlers:
    def __init__(self, writer: StateWriter) -> None:
        self._writer = writer
        self._engine = writer.counters.engine

    def carry_out(self, line: bytes, account: str | None) -> Reply:
        """`account` is None on the socket that takes only outcomes."""
        try:
            request = read_request(line)
            if isinstance(request, Acknowledgement):
                refusal = Reply(False, "Only an operator may acknowledge. Use sudo.")
                return self._acknowledge(request, account) if account else refusal
            return self._add_outcomes(request)
        except NightroundError as error:
            return Reply(False, str(error))
        except Exception as error:  # no request may stop the daemon, and the text could quote a value
            return Reply(
                False, f"The daemon failed on this request ({type(error).__name__}). Tell the maker."
            )

    def _acknowledge(self, request: Acknowledgement, account: str) -> Reply:
        raised = [alarm.name for alarm in self._engine.alarms]
        if not raised:
            return Reply(False, "No alarm is raised, so there is nothing to acknowledge.")
        if not set(request.alarms) <= {*ALARMS.by_name, *raised}:
            return Reply(False, f"An alarm is not one of {', '.join(ALARMS.by_name)}.")
        if quiet := [name for name in dict.fromkeys(request.alarms) if name not in raised]:
            return Reply(False, f"Not raised: {', '.join(quiet)}. Choose from: {', '.join(raised)}.")
        lowered = ", ".join(self._writer.acknowledge(request.alarms or raised))
        self._writer.announce(f"Acknowledged {lowered}, from the account {account}: {request.reason}")
        if not self._writer.save():
            return Reply(False, f"Acknowledged {lowered}, but that could not be saved. {CHECK_DISK}.")
        return Reply(True, f"Acknowledged {lowered}. If the cause remains, the alarm will come back.")

    def _add_outcomes(self, request: Outcomes) -> Reply:
        manifest = self._engine.bundle.manifest
        groups = [None if group is None else str(group) for group in request.groups or ()] or None
        pairs = read_pairs(manifest, request.output, request.certified, request.observed, groups)
        batch = fingerprint(pairs, manifest.outputs[pairs.output].task)
        if not (repeated := self._writer.has_batch(batch)):
            self._engine.add_outcomes(pairs)
            self._writer.remember_batch(batch)
        if not self._writer.save():
            return Reply(False, f"The outcomes could not be saved. {CHECK_DISK}, then send them again.")
        count = f"{len(pairs.labels):,} outcomes"
        return Reply(
            True,
            f"These {count} were stored before, and count once." if repeated else f"Stored {count}.",
            repeated,
        )


def fingerprint(pairs: OutcomePairs, task: Task) -> str:
    """Tells batches apart, in whatever order their cases come.

    Only sums over the batch go in. From a hash of the cases themselves, someone who knew the certified
    outputs could find each outcome by trying them all.
    """
    with np.errstate(all="ignore"):
        loss = task.loss(pairs.predictions, pairs.labels)
        columns = np.column_stack([pairs.predictions, pairs.predictions**2, pairs.labels, loss])
    sums = [f"{math.fsum(column):.7g}" for column in np.nan_to_num(columns, posinf=0, neginf=0).T]
    return hashlib.sha256(f"{pairs.output} {len(columns)} {sums}".encode()).hexdigest()[:32]
