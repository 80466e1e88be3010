"""The worker process: the only one on the device that loads a model. It opens no file for writing.

Its standard input is a socket to the daemon. Its output goes nowhere, since an error could quote a patient.
"""

import socket
import sys
from pathlib import Path

from nightround.bundle.load import Bundle
from nightround.errors import NightroundError
from nightround.scoring.admission import ReceivedSession
from nightround.scoring.scored import CAUSES, Scored
from nightround.scoring.scorer import Scorer
from nightround.service.host import memory
from nightround.service.ingest import wire
from nightround_client import protocol


def serve(folder: Path, checksum: str, *, self_test: bool, public_data: bool) -> None:
    memory.forbid_dumps()  # neither this nor the lock is inherited from the daemon
    daemon = socket.socket(fileno=sys.stdin.fileno())

    def say(payload: bytes) -> None:
        daemon.sendall(b"".join(wire.frame(payload)))

    try:
        memory.refuse_swap(locked=memory.lock_memory(), public_data=public_data)
        bundle = Bundle.load(folder)
        if bundle.checksum != checksum:
            raise NightroundError(f"{folder} now holds another bundle. Restart the daemon to use it.")
        scorer = Scorer(bundle)
        if self_test and not scorer.self_test():
            say(wire.WRONG_ANSWERS)
            return
    except Exception as error:  # it has seen no session yet, so the text is safe
        say((str(error) or type(error).__name__).encode(errors="replace"))
        return
    say(wire.READY)
    with daemon.makefile("rb") as stream:
        while stream.peek(1):
            say(score(scorer, wire.read_batch(stream)).to_bytes())


def score(scorer: Scorer, batch: list[tuple[str | None, bytes]]) -> Scored:
    sessions, unreadable = [], {}
    for place, (group, body) in enumerate(batch):
        try:
            sessions.append(ReceivedSession(group, protocol.decode_records(body)))
        except protocol.RemoteProtocolError as error:
            sessions.append(ReceivedSession(None, []))
            unreadable[place] = wire.CAUSE_OF[error.cause]
    scored = scorer.score_sessions(sessions)
    for place, cause in unreadable.items():
        scored.fate[place] = CAUSES.index(cause)
    return scored


if __name__ == "__main__":
    folder, checksum, *flags = sys.argv[1:]
    serve(Path(folder), checksum, self_test="self-test" in flags, public_data="public-data" in flags)
