"""Version 1 of the code, which release 0.1 wrote. Nothing here may change."""

from nightround.report.code import scales
from nightround.report.code.content import Reading
from nightround.report.code.fields import (
    BitField,
    FieldTable,
    NameList,
    Unpacker,
    pack_diagnostics,
    pack_errors,
    pack_state,
    pack_suspect,
)
from nightround.report.code.symbols import Payload

MAX_SERIAL = len(scales.SERIAL) - 1
ALARMS = NameList("mismatch", "harm", "calibration", "divergence", "novelty", "coverage")
METRICS = NameList("error", "sensitivity", "specificity")
DIRECTIONS = NameList("above", "below", "more variable", "flatter", "missing")

TABLE = FieldTable(
    BitField("version", 2, "The format of the code"),
    BitField("device", 20, "The maker's number for the device"),
    BitField("bundle_tag", 16, "Which bundle the device runs"),
    BitField("serial", 18, "Advances whenever the content changes"),
    BitField("level", 2, "OK, WATCH, ALERT or UNKNOWN"),
    BitField("running", 1, "Whether the monitor was running"),
    BitField("alarms", 10, "For each alarm: quiet, raised, or acknowledged"),
    BitField("sessions", 12, "How many sessions were verified"),
    BitField("dropped_share", 3, "The share of sessions that were dropped"),
    BitField("measure", 3, "Which output, and which metric of it, is worst"),
    BitField("limit", 10, "The kind of that metric, and the most error that the risk file allows"),
    BitField("reference_error", 4, "The error on the maker's reference data"),
    BitField("estimated_error", 7, "The estimated error over recent pools"),
    BitField("error_low", 3, "The lower end of its interval"),
    BitField("error_high", 3, "The upper end of its interval"),
    BitField("observed_error", 5, "The error that late outcomes show"),
    BitField("divergence", 5, "How far the verifiers disagree, as a multiple of the reference"),
    BitField("unfamiliar_share", 4, "The share of recent inputs that are unlike the reference"),
    BitField("suspect", 11, "Which input moved most, and in which way"),
    BitField("sudo", 16, "For ten ranges of probability: reliable, mixed, or not assessable"),
    BitField("slope", 4, "The calibration slope"),
    BitField("intercept", 4, "The calibration intercept"),
    BitField("group", 7, "Which subgroup is worst, and how far its error has risen"),
)


def pack(reading: Reading) -> Payload:
    if reading.episodes or reading.reason:
        raise ValueError("A reading needs totals with its episodes or its reason.")
    numbers = {
        "version": 1,
        "serial": scales.SERIAL.nearest(reading.serial),
        "sessions": scales.SESSIONS.nearest(reading.sessions),
        "dropped_share": scales.DROPPED.rounded_up(reading.dropped_share),
        "suspect": pack_suspect(reading.suspect, reading.direction, scales.SUSPECT, DIRECTIONS),
        **pack_state(reading, ALARMS),
        **pack_errors(reading, METRICS),
        **pack_diagnostics(reading),
    }
    return Payload(TABLE.join(numbers))


def unpack(payload: Payload) -> Unpacker:
    if payload.third_line is not None:
        raise IndexError
    numbers, read = TABLE.split(payload.main), Unpacker()
    read.take_state(numbers, ALARMS)
    read.take("serial", scales.SERIAL, numbers["serial"])
    read.take("sessions", scales.SESSIONS, numbers["sessions"])
    read.take("dropped_share", scales.DROPPED, numbers["dropped_share"])
    read.take_suspect(numbers["suspect"], scales.SUSPECT, DIRECTIONS)
    read.take_diagnostics(numbers)
    read.take_errors(numbers, METRICS)
    return read
