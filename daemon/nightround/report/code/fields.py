"""A reading as 170 bits, and back."""

from collections.abc import Iterable, Sequence
from math import isnan
from typing import Any, NamedTuple, TypeGuard

from nightround.errors import NightroundError
from nightround.report.code import scales
from nightround.report.code.reading import (
    ALARMS,
    DIRECTIONS,
    LEVELS,
    RATE_KINDS,
    SUDO_RANGES,
    VERDICTS,
    Bound,
    Reading,
)
from nightround.report.code.repair import UnreadableCodeError
from nightround.report.code.scales import Scale

VERSION = 1
MAX_DEVICE = 2**20 - 1
MAX_SERIAL = len(scales.SERIAL) - 1


class Field(NamedTuple):
    name: str
    bits: int
    meaning: str


FIELDS = (
    Field("version", 2, "The format of the code"),
    Field("device", 20, "The maker's number for the device"),
    Field("bundle_tag", 16, "Which bundle the device runs"),
    Field("serial", 18, "Advances whenever the content changes"),
    Field("level", 2, "OK, WATCH, ALERT or UNKNOWN"),
    Field("running", 1, "Whether the monitor was running"),
    Field("alarms", 10, "For each alarm: quiet, raised, or acknowledged"),
    Field("sessions", 12, "How many sessions were verified"),
    Field("dropped_share", 3, "The share of sessions that were dropped"),
    Field("measure", 3, "Which output, and which measure of it, is worst"),
    Field("limit", 10, "The kind of that measure, and the most error that the risk file allows"),
    Field("reference_error", 4, "The error on the maker's reference data"),
    Field("estimated_error", 7, "The estimated error over recent pools"),
    Field("error_low", 3, "The lower end of its interval"),
    Field("error_high", 3, "The upper end of its interval"),
    Field("observed_error", 5, "The error that late outcomes show"),
    Field("divergence", 5, "How far the verifiers disagree, as a multiple of the reference"),
    Field("unfamiliar_share", 4, "The share of recent inputs that are unlike the reference"),
    Field("suspect", 11, "Which input moved most, and in which way"),
    Field("sudo", 16, "For ten ranges of probability: reliable, mixed, or not assessable"),
    Field("slope", 4, "The calibration slope"),
    Field("intercept", 4, "The calibration intercept"),
    Field("group", 7, "Which subgroup is worst, and how far its error has risen"),
)

_PLAIN_SCALES = {
    "divergence": scales.DIVERGENCE,
    "unfamiliar_share": scales.UNFAMILIAR,
    "slope": scales.SLOPE,
    "intercept": scales.INTERCEPT,
}
_RAISED, _ACKNOWLEDGED = 1, 2
_LIMITS_PER_RATE_KIND = len(scales.RATE_LIMIT)


def pack(reading: Reading) -> int:
    _check(reading)
    stored = {
        "version": VERSION,
        "device": reading.device,
        "bundle_tag": int(reading.bundle_tag, 16),
        "serial": scales.SERIAL.nearest(reading.serial),
        "level": LEVELS.index(reading.level),
        "running": reading.running,
        "alarms": _from_ternary(
            _RAISED if alarm in reading.alarms else _ACKNOWLEDGED * (alarm in reading.acknowledged)
            for alarm in ALARMS
        ),
        "sessions": scales.SESSIONS.nearest(reading.sessions),
        "dropped_share": scales.DROPPED.rounded_up(reading.dropped_share),
        "measure": scales.MEASURE.nearest(reading.measure),
        "sudo": _from_ternary(map(VERDICTS.index, reading.sudo)),
        **{name: _optional(scale, getattr(reading, name)) for name, scale in _PLAIN_SCALES.items()},
        **_pack_errors(reading),
    }
    if reading.suspect is not None and reading.direction is not None:
        first = 1 + scales.SUSPECT.nearest(reading.suspect) * len(DIRECTIONS)
        stored["suspect"] = first + DIRECTIONS.index(reading.direction)
    if reading.group is not None and _known(reading.group_rise):
        first = 1 + scales.GROUP.nearest(reading.group) * len(scales.GROUP_RISE)
        stored["group"] = first + scales.GROUP_RISE.nearest(reading.group_rise)
    payload = 0
    for field in FIELDS:
        payload = payload << field.bits | int(stored.get(field.name, 0))
    return payload


def _check(reading: Reading) -> None:
    """Refuses what would otherwise read back as something else."""
    if not 0 <= reading.device <= MAX_DEVICE:
        raise NightroundError(f"The device number must lie between 0 and {MAX_DEVICE}. Choose another.")
    errors = (reading.limit, reading.reference_error, reading.estimated_error)
    rules = {
        "a tag of 16 bits": 0 <= int(reading.bundle_tag, 16) <= 0xFFFF,
        "known alarms": {*reading.alarms, *reading.acknowledged} <= set(ALARMS),
        "ten SUDO verdicts": len(reading.sudo) == SUDO_RANGES,
        "a direction with its suspect": reading.suspect is None or reading.direction is not None,
        "a limit and a reference with its estimate": all(map(_known, errors[:2]))
        or not any(map(_known, errors)),
    }
    if broken := [rule for rule, holds in rules.items() if not holds]:
        raise ValueError(f"A reading needs {' and '.join(broken)}.")


def _pack_errors(reading: Reading) -> dict[str, int]:
    """Each value is measured from the rounded ones before it, so that roundings do not add up."""
    if not (_known(reading.limit) and _known(reading.reference_error)):
        return {}
    is_rate = not reading.absolute
    kind = RATE_KINDS.index(reading.kind) if is_rate else len(RATE_KINDS)
    limits = scales.RATE_LIMIT if is_rate else scales.ABSOLUTE_LIMIT
    rung = limits.nearest(reading.limit)
    limit = limits.rungs[rung]
    estimates, unit = (scales.RATE, 1.0) if is_rate else (scales.ABSOLUTE_ESTIMATE, limit)
    stored = {
        "limit": 1 + kind * _LIMITS_PER_RATE_KIND + rung,
        "reference_error": scales.REFERENCE.nearest(reading.reference_error / limit),
        "estimated_error": _optional(estimates, reading.estimated_error, unit),
        "observed_error": _optional(scales.OBSERVED, reading.observed_error, limit),
    }
    if stored["estimated_error"]:
        estimate = estimates.rungs[stored["estimated_error"] - 1] * unit
        for name, end, sign in (("error_low", reading.error_low, -1), ("error_high", reading.error_high, 1)):
            reach = sign * (end - estimate) / max(estimate, limit) if _known(end) else float("inf")
            stored[name] = scales.REACH.rounded_up(reach)
    return stored


def unpack(payload: int) -> tuple[Reading, dict[str, Bound]]:
    """The reading, and which of its attributes ran off their scale."""
    stored = {}
    for field in reversed(FIELDS):
        payload, stored[field.name] = divmod(payload, 1 << field.bits)
    if stored["version"] != VERSION:
        raise UnreadableCodeError("This code is in a newer format. Read it with a newer Nightround.")
    try:
        read = _Unpacker(stored)
    except IndexError:
        raise UnreadableCodeError("No Nightround device makes this code. Check where it came from.") from None
    return Reading(**read.values), read.saturated


class _Unpacker:
    def __init__(self, stored: dict[str, int]) -> None:
        alarms = dict(zip(ALARMS, _to_ternary(stored["alarms"], len(ALARMS)), strict=True))
        self.saturated: dict[str, Bound] = {}
        self.values: dict[str, Any] = {
            "device": stored["device"],
            "bundle_tag": f"{stored['bundle_tag']:04X}",
            "level": LEVELS[stored["level"]],
            "running": bool(stored["running"]),
            "alarms": tuple(alarm for alarm, state in alarms.items() if state == _RAISED),
            "acknowledged": tuple(alarm for alarm, state in alarms.items() if state == _ACKNOWLEDGED),
            "sudo": tuple(VERDICTS[digit] for digit in _to_ternary(stored["sudo"], SUDO_RANGES)),
        }
        self._take("serial", scales.SERIAL, stored["serial"])
        self._take("sessions", scales.SESSIONS, stored["sessions"])
        self._take("dropped_share", scales.DROPPED, stored["dropped_share"])
        self._take("measure", scales.MEASURE, stored["measure"])
        for name, scale in _PLAIN_SCALES.items():
            if stored[name]:
                self._take(name, scale, stored[name] - 1)
        if stored["suspect"]:
            suspect, direction = divmod(stored["suspect"] - 1, len(DIRECTIONS))
            self._take("suspect", scales.SUSPECT, suspect)
            self.values["direction"] = DIRECTIONS[direction]
        if stored["group"]:
            group, rise = divmod(stored["group"] - 1, len(scales.GROUP_RISE))
            self._take("group", scales.GROUP, group)
            self._take("group_rise", scales.GROUP_RISE, rise)
        if stored["limit"]:
            self._take_errors(stored)

    def _take(self, name: str, scale: Scale, rung: int, unit: float | None = None) -> float:
        if bound := scale.bound(rung):
            self.saturated[name] = bound
        if unit is None:
            self.values[name] = scale.rungs[rung]
            return scale.rungs[rung]
        return self._set_error(name, scale.rungs[rung] * unit)

    def _set_error(self, name: str, error: float) -> float:
        if not self.values["absolute"] and error >= 1:
            error = 1.0
            self.saturated.pop(name, None)
        self.values[name] = float(f"{max(error, 0):.12g}")  # 0.3 rather than 0.30000000000000004
        return error

    def _take_errors(self, stored: dict[str, int]) -> None:
        kind = min((stored["limit"] - 1) // _LIMITS_PER_RATE_KIND, len(RATE_KINDS))
        is_rate = kind < len(RATE_KINDS)
        self.values.update(kind=RATE_KINDS[kind if is_rate else 0], absolute=not is_rate)
        limits = scales.RATE_LIMIT if is_rate else scales.ABSOLUTE_LIMIT
        limit = self._take("limit", limits, stored["limit"] - 1 - kind * _LIMITS_PER_RATE_KIND)
        self._take("reference_error", scales.REFERENCE, stored["reference_error"], limit)
        if stored["observed_error"]:
            self._take("observed_error", scales.OBSERVED, stored["observed_error"] - 1, limit)
        if stored["estimated_error"]:
            estimates, unit = (scales.RATE, 1.0) if is_rate else (scales.ABSOLUTE_ESTIMATE, limit)
            estimate = self._take("estimated_error", estimates, stored["estimated_error"] - 1, unit)
            below, above = stored["error_low"], stored["error_high"]
            if above == len(scales.REACH) - 1:  # wider than the rung before it, by who knows how much
                above -= 1
                self.saturated["error_high"] = "at least"
            self._set_error("error_low", estimate - scales.REACH.rungs[below] * max(estimate, limit))
            self._set_error("error_high", estimate + scales.REACH.rungs[above] * max(estimate, limit))


def _known(value: float | None) -> TypeGuard[float]:
    return value is not None and not isnan(value)


def _optional(scale: Scale, value: float | None, unit: float = 1.0) -> int:
    return 1 + scale.nearest(value / unit) if _known(value) else 0


def _from_ternary(digits: Iterable[int]) -> int:
    return sum(digit * 3**place for place, digit in enumerate(digits))


def _to_ternary(number: int, places: int) -> Sequence[int]:
    if number >= 3**places:
        raise IndexError
    return [number // 3**place % 3 for place in range(places)]
