"""The summary that the daemon publishes for every user of the device, and how a reader is to take it."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field, ValidationError

from nightround.engine.summary import Summary
from nightround.errors import NightroundError
from nightround.report import screen
from nightround.report.code import Reading, encode
from nightround.report.lease import READABLE_BY_ALL, Liveness, liveness
from nightround.stored import Part
from nightround.vocabulary import Cause, Level

SUMMARY_FILE = "summary.json"
DRAFT_FILE = "summary.json.new"


class TestSessions(Part):
    verified: int = Field(0, description="How many test sessions were verified since the daemon started.")
    dropped: dict[Cause, int] = Field({}, description="How many test sessions were not, by cause.")
    familiar: bool | None = Field(
        None, description="Whether the inputs of the application's last were familiar."
    )
    finding: str | None = Field(None, description="The same, as a sentence.")


class Published(Part):
    format: Literal[2] = Field(2, description="The version of this file's layout.")
    device: int = Field(description="The number that the maker gave this device.")
    serial: int = Field(description="Advances whenever the paper code's content changes.")
    code: str = Field(description="The paper code, while the daemon runs.")
    code_when_down: str = Field(description="The paper code, once it has stopped.")
    bundle: Path = Field(description="Where the model and its verifiers are.")
    socket: Path = Field(description="Where the application sends sessions.")
    idle_after: float = Field(description="Seconds of quiet before verifying starts.")
    memory_locked: bool = Field(description="Whether the daemon's memory is locked against swapping.")
    application_seen: bool = Field(description="Whether the application has ever held a session.")
    wrong_form: str | None = Field(
        description="What form was expected and what came, if a session had another."
    )
    tests: TestSessions = Field(description="Test sessions, which enter no pool.")
    summary: Summary = Field(description="What the screen shows: sealed pools, session counts and alarms.")


def read_published(state: Path) -> Published | None:
    """None where no daemon has ever published."""
    path = state / SUMMARY_FILE
    try:
        return Published.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError:
        raise NightroundError(
            f"{path} is damaged, or from another release of Nightround. Restart the daemon to renew it."
        ) from None


def read_if_whole(state: Path) -> Published | None:
    """For a reader that can do without it: None also if it is damaged."""
    with suppress(NightroundError):
        return read_published(state)
    return None


def write_published(state: Path, published: Published) -> None:
    """A reader, or a power cut, finds either the old file or the new one."""
    draft = state / DRAFT_FILE
    try:
        with draft.open("w", encoding="utf-8") as file:
            os.fchmod(file.fileno(), READABLE_BY_ALL)
            file.write(published.model_dump_json())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(state / SUMMARY_FILE)
    finally:
        draft.unlink(missing_ok=True)


class View(NamedTuple):
    """What `status` shows."""

    summary: Summary | None
    device: int
    running: bool
    code: str

    @classmethod
    def of(cls, state: Path) -> "View":
        # Asked first: a daemon publishes before it takes a lease.
        running = liveness(state) is Liveness.RUNNING
        if not (published := read_published(state)):
            return cls.of_nothing()
        code = published.code if running else published.code_when_down
        return cls(published.summary, published.device, running, code)

    @classmethod
    def of_nothing(cls) -> "View":
        return cls(None, 0, False, encode(Reading()))

    @property
    def level(self) -> Level:
        return self.summary.level(self.running) if self.summary else Level.UNKNOWN

    def screen(self) -> str:
        return screen.render(self.summary, device=self.device, running=self.running, code=self.code)

    def as_json(self) -> dict[str, Any]:
        return screen.as_json(self.summary, device=self.device, running=self.running, code=self.code)
