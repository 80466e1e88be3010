"""What an operator may ask of the daemon, and the commands' way of asking."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, TypeAdapter, ValidationError

from nightround.errors import NightroundError
from nightround_client.operator_socket import Reply, ask

MAX_CASES = 100_000  # five years at 50 sessions a day
MAX_REASON = 200
SECONDS_TO_ANSWER = 30

Name = Annotated[str, StringConstraints(max_length=255)]
Value = bool | int | float | Name
Numbers = list[float] | list[list[float]] | list[list[list[float]]] | list[list[list[list[float]]]]  # masks
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_REASON)]

WHAT_IS_WANTED: dict[object, str] = {
    "version": "The request is from another release of Nightround. Use the one that the daemon runs.",
    "reason": f"Give a reason of 1 to {MAX_REASON} characters.",
    "alarms": "Give a list of the names of alarms.",
    "certified": f"Give a list of at most {MAX_CASES:,} certified outputs, none of them missing.",
    "observed": f"Give a list of at most {MAX_CASES:,} outcomes, none of them missing.",
    "groups": "Give a list with the name of each case's group, or no groups.",
}


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, defer_build=True)

    version: Literal[1]


class Acknowledgement(Request):
    command: Literal["acknowledge"]
    alarms: list[Name] = Field([], fail_fast=True)
    """Empty for all that are raised."""
    reason: Text


class Outcomes(Request):
    command: Literal["outcomes"]
    certified: list[float | Numbers | dict[Name, float]] = Field(max_length=MAX_CASES, fail_fast=True)
    observed: list[Value | list[Value] | Numbers] = Field(max_length=MAX_CASES, fail_fast=True)
    groups: Annotated[list[Value | None], Field(max_length=MAX_CASES, fail_fast=True)] | None = None
    output: Name | None = None


def read_request(line: bytes) -> Acknowledgement | Outcomes:
    """No message quotes the request."""
    either: Any = Annotated[Acknowledgement | Outcomes, Field(discriminator="command")]
    try:
        request: Acknowledgement | Outcomes = TypeAdapter(either).validate_json(line)
    except ValidationError as error:
        place = error.errors(include_input=False)[0]["loc"]
        unreadable = "The request cannot be read. Send one line of JSON, as the client library does."
        raise NightroundError(WHAT_IS_WANTED.get(place[1] if place[1:] else None, unreadable)) from None
    return request


def send(socket: Path, command: str, **fields: object) -> Reply:
    """`socket` is the application's. Raises NightroundError unless the daemon has done what was asked."""
    try:
        reply = Reply(**ask(socket, {"command": command, **fields}, SECONDS_TO_ANSWER))
    except PermissionError:
        raise NightroundError(
            "This account may not give the daemon orders. Use sudo, or join the operator's group "
            "(nightround-operator on an installed device)."
        ) from None
    except OSError:
        raise NightroundError(
            f"No daemon answers on {socket}. Run `sudo nightround doctor` to find out why, then try again."
        ) from None
    if not reply.ok:
        raise NightroundError(reply.message)
    return reply
