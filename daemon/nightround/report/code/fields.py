"""From values to numbered fields and back: what every version of the code shares."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from math import inf, isnan
from operator import itemgetter
from typing import Any, NamedTuple, TypeGuard

from nightround.report.code import scales
from nightround.report.code.content import OTHER, SUDO_RANGES, VERDICTS, Bound, Reading
from nightround.report.code.scales import Scale
from nightround.vocabulary import Level

MAX_DEVICE = 2**20 - 1
LEVELS = tuple(map(Level, ("OK", "WATCH", "ALERT", "UNKNOWN")))  # the order is part of the format
_RAISED, _ACKNOWLEDGED = 1, 2
_RATE_LIMITS = len(scales.RATE_LIMIT)
_ERROR_FIELDS = (
    *("measure", "limit", "reference_error", "estimated_error", "error_low", "error_high"),
    *("observed_error", "slope", "intercept"),
)
_error_numbers = itemgetter(*_ERROR_FIELDS)

Numbers = dict[str, int]


class BitField(NamedTuple):
    name: str
    bits: int
    meaning: str


class FieldTable:
    """Fields in their order, the most significant first."""

    def __init__(self, *fields: BitField) -> None:
        self.fields = fields
        self.bits = sum(field.bits for field in fields)
        self._places = [
            (field.name, sum(later.bits for later in fields[at:]), (1 << field.bits) - 1)
            for at, field in enumerate(fields, 1)
        ]

    def join(self, numbers: Mapping[str, int]) -> int:
        """A field that is not given holds 0."""
        joined = 0
        for name, shift, most in self._places:
            if not 0 <= (number := numbers.get(name, 0)) <= most:
                raise ValueError(f"The code's field {name!r} holds 0 to {most}, not {number}.")
            joined |= number << shift
        return joined

    def split(self, joined: int) -> Numbers:
        return {name: joined >> shift & most for name, shift, most in self._places}


class NameList:
    """A format's numbers for names. With `room`, the last number is "other", and names may be appended."""

    def __init__(self, *names: str, room: int = 0) -> None:
        self.names = (*names, *[OTHER] * (room - len(names)))
        self._numbers = {name: number for number, name in enumerate(self.names)}

    def __len__(self) -> int:
        return len(self.names)

    def number(self, name: str) -> int:
        if (number := self._numbers.get(name, self._numbers.get(OTHER))) is None:
            raise ValueError(f"This version of the code has no number for {name!r}. Give the reading totals.")
        return number


def known(value: float | None) -> TypeGuard[float]:
    return value is not None and not isnan(value)


def optional(scale: Scale, value: float | None, unit: float = 1.0) -> int:
    return 1 + scale.nearest(value / unit) if known(value) else 0


def pack_state(reading: Reading, alarms: NameList) -> Numbers:
    digits = dict.fromkeys(map(alarms.number, reading.acknowledged), _ACKNOWLEDGED)
    digits |= dict.fromkeys(map(alarms.number, reading.alarms), _RAISED)
    return {
        "device": reading.device,
        "bundle_tag": int(reading.bundle_tag, 16),
        "level": LEVELS.index(reading.level),
        "running": reading.running,
        "alarms": _from_ternary(digits.get(place, 0) for place in range(len(alarms))),
    }


def pack_errors(reading: Reading, metrics: NameList) -> Numbers:
    """Each value is measured from the rounded ones before it, so that roundings do not add up."""
    numbers = {
        "measure": scales.MEASURE.nearest(reading.measure),
        "slope": optional(scales.SLOPE, reading.slope),
        "intercept": optional(scales.INTERCEPT, reading.intercept),
    }
    if not (known(reading.limit) and known(reading.reference_error)):
        if any(map(known, (reading.limit, reading.reference_error, reading.estimated_error))):
            raise ValueError("A reading needs a limit and a reference with its estimate.")
        return numbers
    is_rate = not reading.absolute
    kind = metrics.number(reading.kind) if is_rate else len(metrics)
    limits = scales.RATE_LIMIT if is_rate else scales.ABSOLUTE_LIMIT
    rung = limits.nearest(reading.limit)
    limit = limits.rungs[rung]
    estimates, unit = (scales.RATE, 1.0) if is_rate else (scales.ABSOLUTE_ESTIMATE, limit)
    numbers |= {
        "limit": 1 + kind * _RATE_LIMITS + rung,
        "reference_error": scales.REFERENCE.nearest(reading.reference_error / limit),
        "estimated_error": optional(estimates, reading.estimated_error, unit),
        "observed_error": optional(scales.OBSERVED, reading.observed_error, limit),
    }
    if numbers["estimated_error"]:
        estimate = estimates.rungs[numbers["estimated_error"] - 1] * unit
        for name, end, sign in (("error_low", reading.error_low, -1), ("error_high", reading.error_high, 1)):
            reach = sign * (end - estimate) / max(estimate, limit) if known(end) else inf
            numbers[name] = scales.REACH.rounded_up(reach)
    return numbers


def pack_diagnostics(reading: Reading) -> Numbers:
    if len(reading.sudo) != SUDO_RANGES:
        raise ValueError("A reading needs ten SUDO verdicts.")
    numbers = {
        "divergence": optional(scales.DIVERGENCE, reading.divergence),
        "unfamiliar_share": optional(scales.UNFAMILIAR, reading.unfamiliar_share),
        "sudo": _from_ternary(map(VERDICTS.index, reading.sudo)),
    }
    if reading.group is not None and known(reading.group_rise):
        first = 1 + scales.GROUP.nearest(reading.group) * len(scales.GROUP_RISE)
        numbers["group"] = first + scales.GROUP_RISE.nearest(reading.group_rise)
    return numbers


def pack_suspect(suspect: int | None, direction: str | None, inputs: Scale, directions: NameList) -> int:
    if suspect is None:
        return 0
    if direction is None:
        raise ValueError("A reading needs a direction with its suspect.")
    return 1 + inputs.nearest(suspect) * len(directions) + directions.number(direction)


class Unpacker:
    """Collects values by name, and those that ran off their scale. A meaningless number is an IndexError."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self.saturated: dict[str, Bound] = {}

    def read(self, name: str, scale: Scale, rung: int) -> Any:
        if bound := scale.bounds.get(rung):
            self.saturated[name] = bound
        return scale.rungs[rung]

    def take(self, name: str, scale: Scale, rung: int) -> None:
        self.values[name] = self.read(name, scale, rung)

    def take_state(self, numbers: Numbers, alarms: NameList) -> None:
        values = self.values
        values["device"], values["bundle_tag"] = numbers["device"], f"{numbers['bundle_tag']:04X}"
        values["level"], values["running"] = LEVELS[numbers["level"]], bool(numbers["running"])
        values["alarms"], values["acknowledged"] = _alarms(numbers["alarms"], alarms)

    def take_diagnostics(self, numbers: Numbers) -> None:
        self._take_optional(numbers, divergence=scales.DIVERGENCE, unfamiliar_share=scales.UNFAMILIAR)
        self.values["sudo"] = tuple(VERDICTS[digit] for digit in _to_ternary(numbers["sudo"], SUDO_RANGES))
        if numbers["group"]:
            group, rise = divmod(numbers["group"] - 1, len(scales.GROUP_RISE))
            self.take("group", scales.GROUP, group)
            self.take("group_rise", scales.GROUP_RISE, rise)

    def take_suspect(self, number: int, inputs: Scale, directions: NameList) -> None:
        if number:
            suspect, direction = divmod(number - 1, len(directions))
            self.take("suspect", inputs, suspect)
            self.values["direction"] = directions.names[direction]

    def take_errors(self, numbers: Numbers, metrics: NameList) -> None:
        values, saturated = self._errors(_error_numbers(numbers), metrics)
        self.values |= values
        self.saturated |= saturated

    @staticmethod
    @lru_cache(maxsize=4096)  # a fleet has few bundles, so its codes repeat these fields
    def _errors(numbers: tuple[int, ...], metrics: NameList) -> tuple[dict[str, Any], dict[str, Bound]]:
        read = Unpacker()
        read._read_errors(dict(zip(_ERROR_FIELDS, numbers, strict=True)), metrics)
        return read.values, read.saturated

    def _read_errors(self, numbers: Numbers, metrics: NameList) -> None:
        self.take("measure", scales.MEASURE, numbers["measure"])
        self._take_optional(numbers, slope=scales.SLOPE, intercept=scales.INTERCEPT)
        if not numbers["limit"]:
            return
        kind = min((numbers["limit"] - 1) // _RATE_LIMITS, len(metrics))
        is_rate = kind < len(metrics)
        self.values.update(kind=metrics.names[kind if is_rate else 0], absolute=not is_rate)
        limits = scales.RATE_LIMIT if is_rate else scales.ABSOLUTE_LIMIT
        self.take("limit", limits, numbers["limit"] - 1 - kind * _RATE_LIMITS)
        limit = self.values["limit"]
        self._take_error("reference_error", scales.REFERENCE, numbers["reference_error"], limit)
        if numbers["observed_error"]:
            self._take_error("observed_error", scales.OBSERVED, numbers["observed_error"] - 1, limit)
        if numbers["estimated_error"]:
            estimates, unit = (scales.RATE, 1.0) if is_rate else (scales.ABSOLUTE_ESTIMATE, limit)
            estimate = self._take_error("estimated_error", estimates, numbers["estimated_error"] - 1, unit)
            below, above = numbers["error_low"], numbers["error_high"]
            if above == len(scales.REACH) - 1:  # wider than the rung before it, by who knows how much
                above -= 1
                self.saturated["error_high"] = "at least"
            self._set_error("error_low", estimate - scales.REACH.rungs[below] * max(estimate, limit))
            self._set_error("error_high", estimate + scales.REACH.rungs[above] * max(estimate, limit))

    def _take_optional(self, numbers: Numbers, **wanted: Scale) -> None:
        for name, scale in wanted.items():
            if numbers[name]:
                self.take(name, scale, numbers[name] - 1)

    def _take_error(self, name: str, scale: Scale, rung: int, unit: float) -> float:
        return self._set_error(name, self.read(name, scale, rung) * unit)

    def _set_error(self, name: str, error: float) -> float:
        if not self.values["absolute"] and error >= 1:
            error = 1.0
            self.saturated.pop(name, None)
        self.values[name] = float(f"{max(error, 0):.12g}")  # 0.3 rather than 0.30000000000000004
        return error


@cache
def _alarms(number: int, alarms: NameList) -> tuple[Collection[str], ...]:
    states = list(zip(alarms.names, _to_ternary(number, len(alarms)), strict=True))
    return tuple(
        tuple(dict.fromkeys(name for name, state in states if state == wanted))
        for wanted in (_RAISED, _ACKNOWLEDGED)
    )


def _from_ternary(digits: Iterable[int]) -> int:
    return sum(digit * 3**place for place, digit in enumerate(digits))


def _to_ternary(number: int, places: int) -> Sequence[int]:
    if number >= 3**places:
        raise IndexError
    return [number // 3**place % 3 for place in range(places)]
