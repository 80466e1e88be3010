"""Carries out an operator's requests. A reply says `ok` only once the result is on disk."""

from nightround.alarms import ALARMS
from nightround.errors import NightroundError
from nightround.outcomes.pairs import read_pairs
from nightround.outcomes.repeats import Repeats
from nightround.service.control.requests import Acknowledgement, Outcomes, read_request
from nightround.service.state.writer import StateWriter
from nightround_client.operator_socket import Reply

CHECK_DISK = "Check that the daemon's disk has room and can be written to"


class RequestHandlers:
    def __init__(self, writer: StateWriter) -> None:
        self._writer = writer
        self._engine = writer.counters.engine
        self._repeats = Repeats(self._engine.bundle.manifest.pool, writer.has_batch, writer.remember_batch)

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
        batch = self._engine.fingerprints(pairs)
        if not (repeated := self._repeats.is_repeat(batch)):
            self._engine.add_outcomes(pairs)
            self._repeats.remember(batch)
        if not self._writer.save():
            return Reply(False, f"The outcomes could not be saved. {CHECK_DISK}, then send them again.")
        count = f"{len(pairs.labels):,} outcomes"
        return Reply(
            True,
            f"These {count} were stored before, and count once." if repeated else f"Stored {count}.",
            repeated,
        )
