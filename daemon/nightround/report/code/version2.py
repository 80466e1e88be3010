"""Version 2 of the code: running totals in two lines, and the latest episodes in a third.

A list of names may grow at its end, while there is room. Nothing else here may change.
"""

from nightround.report.code import scales
from nightround.report.code.content import CodedEpisode, CodedTotals, Reading
from nightround.report.code.fields import (
    BitField,
    FieldTable,
    NameList,
    Numbers,
    Unpacker,
    pack_diagnostics,
    pack_errors,
    pack_state,
    pack_suspect,
)
from nightround.report.code.symbols import Payload
from nightround.vocabulary import Level

ALARMS = NameList(
    "mismatch", "harm", "calibration", "divergence", "novelty", "coverage", "predictions", room=9
)
METRICS = NameList("error", "sensitivity", "specificity", "ppv", "npv", "auroc", "dice", room=11)
DIRECTIONS = NameList(
    *("above", "below", "more variable", "flatter", "missing", "noisier", "smoother", "shifted"),
    *("another size", "another colour", "another rate", "longer", "shorter", "unknown code", "stuck"),
    room=16,
)
REASONS = NameList(
    *("stopped", "no_pool", "acknowledged", "restored", "above_limit", "untrusted", "backlog", "silent"),
    *("few_patients", "evidence"),
    room=15,
)
STATES = NameList("open", "acknowledged", "over")
EPISODES_CARRIED = 2
INSTALLATIONS, SERIALS, DAYS = 2**7, 2**10, 2**9
"""These three counters wrap around."""
_MINOR_RELEASES = 16
_FIRST_GROUP = 1 + len(scales.EPISODE_SUSPECT) * len(DIRECTIONS)

TABLE = FieldTable(
    BitField("version", 2, "The format of the code"),
    BitField("device", 20, "The maker's number for the device"),
    BitField("bundle_tag", 16, "Which bundle the device runs"),
    BitField("installation", 7, "A random mark, renewed with the device's database"),
    BitField("release", 6, "Which release of Nightround wrote it"),
    BitField("serial", 10, "Advances whenever the content changes"),
    BitField("level", 2, "OK, WATCH, ALERT or UNKNOWN"),
    BitField("reason", 4, "Why the level is not OK, where no alarm says so"),
    BitField("running", 1, "Whether the monitor was running"),
    BitField("alarms", 15, "For each alarm: quiet, raised, or acknowledged"),
    BitField("sessions", 13, "How many sessions were verified"),
    BitField("dropped", 7, "How many sessions were not"),
    BitField("days", 9, "On how many days the monitor has run"),
    BitField("blind_days", 7, "On how many of them it could not see"),
    BitField("rise_sum", 10, "The estimated rise in error, summed over all sealed pools"),
    BitField("measure", 3, "Which output, and which metric of it, is worst"),
    BitField("limit", 11, "The kind of that metric, and the most error that the risk file allows"),
    BitField("reference_error", 4, "The error on the maker's reference data"),
    BitField("estimated_error", 7, "The estimated error over recent pools"),
    BitField("reach", 3, "How far its interval reaches"),
    BitField("observed_error", 5, "The error that late outcomes show"),
    BitField("slope", 4, "The calibration slope"),
    BitField("intercept", 4, "The calibration intercept"),
)
THIRD_LINE = FieldTable(
    BitField("episode_count", 6, "How many episodes there have been"),
    BitField("latest", 47, "The latest episode"),
    BitField("earlier", 47, "The one before it or, while there is none, the diagnostics"),
)
EPISODE = FieldTable(
    BitField("sessions_ago", 10, "How many sessions ago an episode began, estimated from sealed pools"),
    BitField("episode_sessions", 8, "How many sessions it touched"),
    BitField("days_ago", 6, "How many running days ago it began"),
    BitField("peak_rise", 5, "Its highest estimated error"),
    BitField("status", 6, "Its alarm and level, and whether it is open, acknowledged or over"),
    BitField("suspect", 12, "Which input moved most and in which way, or else which subgroup it concerns"),
)
DIAGNOSTICS = FieldTable(
    BitField("divergence", 5, "How far the verifiers disagree, as a multiple of the reference"),
    BitField("unfamiliar_share", 4, "The share of recent inputs that are unlike the reference"),
    BitField("sudo", 16, "For ten ranges of probability: reliable, mixed, or not assessable"),
    BitField("group", 7, "Which subgroup is worst, and how far its error has risen"),
)


def pack(reading: Reading, totals: CodedTotals) -> Payload:
    errors = pack_errors(reading, METRICS)
    numbers = {
        "version": 2,
        "installation": totals.installation % INSTALLATIONS,
        "release": _release_number(totals.release),
        "serial": reading.serial % SERIALS,
        "reason": 1 + REASONS.number(reading.reason) if reading.reason else 0,
        "sessions": scales.VERIFIED.nearest(reading.sessions),
        "dropped": scales.UNVERIFIED.nearest(totals.dropped),
        "days": totals.days % DAYS,
        "blind_days": scales.BLIND_DAYS.nearest(totals.blind_days),
        "rise_sum": scales.RISE_SUM.nearest(totals.rise_sum),
        "reach": max(errors.get("error_low", 0), errors.get("error_high", 0)),
        **pack_state(reading, ALARMS),
        **errors,
    }
    if not reading.episodes:
        return Payload(TABLE.join(numbers))
    *earlier, latest = (
        _pack_episode(each, _anchor(numbers)) for each in reading.episodes[-EPISODES_CARRIED:]
    )
    third_line = {
        "episode_count": scales.EPISODE_COUNT.nearest(max(reading.episode_count, len(reading.episodes))),
        "latest": latest,
        "earlier": earlier[0] if earlier else DIAGNOSTICS.join(pack_diagnostics(reading)),
    }
    if not earlier and third_line["episode_count"] > 1:
        raise ValueError(f"A reading needs its latest {EPISODES_CARRIED} episodes.")
    return Payload(TABLE.join(numbers), THIRD_LINE.join(third_line))


def unpack(payload: Payload) -> Unpacker:
    numbers, read = TABLE.split(payload.main), Unpacker()
    numbers["error_low"] = numbers["error_high"] = numbers["reach"]
    read.take_state(numbers, ALARMS)
    read.take_errors(numbers, METRICS)
    sessions = read.read("sessions", scales.VERIFIED, numbers["sessions"])
    dropped = read.read("dropped", scales.UNVERIFIED, numbers["dropped"])
    read.values.update(
        serial=numbers["serial"],
        reason=REASONS.names[numbers["reason"] - 1] if numbers["reason"] else None,
        sessions=sessions,
        dropped_share=dropped and dropped / (sessions + dropped),
        totals=CodedTotals(
            numbers["installation"],
            "{}.{}".format(*divmod(numbers["release"], _MINOR_RELEASES)),
            dropped,
            numbers["days"],
            read.read("blind_days", scales.BLIND_DAYS, numbers["blind_days"]),
            read.read("rise_sum", scales.RISE_SUM, numbers["rise_sum"]),
        ),
    )
    if payload.third_line is not None:
        _take_episodes(read, THIRD_LINE.split(payload.third_line), _anchor(numbers))
    return read


def _release_number(release: str) -> int:
    major, minor = map(int, release.split(".")[:2])
    if minor >= _MINOR_RELEASES:
        raise ValueError(f"The code has no number for release {release}.")
    return major * _MINOR_RELEASES + minor


def _anchor(numbers: Numbers) -> int:
    """Where episodes are counted back from. The next rungs up lie past every session, however they round."""
    counts = (scales.VERIFIED, numbers["sessions"]), (scales.UNVERIFIED, numbers["dropped"])
    return int(sum(scale.rungs[min(rung + 1, len(scale) - 1)] for scale, rung in counts))


def _pack_episode(episode: CodedEpisode, anchor: int) -> int:
    suspect = pack_suspect(episode.suspect, episode.direction, scales.EPISODE_SUSPECT, DIRECTIONS)
    if not suspect and episode.group is not None:
        suspect = _FIRST_GROUP + scales.EPISODE_GROUP.nearest(episode.group)
    kind = ALARMS.number(episode.alarm) * len(STATES) + STATES.number(episode.state)
    numbers = {
        "sessions_ago": scales.SESSIONS_AGO.nearest(anchor - episode.first_session),
        "episode_sessions": scales.EPISODE_SESSIONS.nearest(episode.sessions),
        "days_ago": scales.DAYS_AGO.nearest(episode.days_ago),
        "peak_rise": scales.PEAK.nearest(episode.peak_rise),
        "status": 2 * kind + (episode.level == Level.ALERT),
        "suspect": suspect,
    }
    return EPISODE.join(numbers)


def _take_episodes(read: Unpacker, numbers: Numbers, anchor: int) -> None:
    read.take("episode_count", scales.EPISODE_COUNT, numbers["episode_count"])
    slots = [numbers["latest"]]
    if numbers["episode_count"] > 1:
        slots.insert(0, numbers["earlier"])
    else:
        read.take_diagnostics(DIAGNOSTICS.split(numbers["earlier"]))
    episodes = []
    for place, slot in enumerate(slots):
        each = _unpack_episode(EPISODE.split(slot), anchor)
        episodes.append(CodedEpisode(**each.values))
        read.saturated |= {f"episodes.{place}.{name}": bound for name, bound in each.saturated.items()}
    read.values["episodes"] = tuple(episodes)
    if episodes[-1].alarm in read.values["alarms"] and episodes[-1].direction:
        read.take_suspect(EPISODE.split(numbers["latest"])["suspect"], scales.EPISODE_SUSPECT, DIRECTIONS)


def _unpack_episode(numbers: Numbers, anchor: int) -> Unpacker:
    read = Unpacker()
    kind, is_alert = divmod(numbers["status"], 2)
    alarm, state = divmod(kind, len(STATES))
    read.values.update(
        first_session=max(1, anchor - int(scales.SESSIONS_AGO.rungs[numbers["sessions_ago"]])),
        alarm=ALARMS.names[alarm],
        level=Level.ALERT if is_alert else Level.WATCH,
        state=STATES.names[state],
    )
    if numbers["sessions_ago"] in scales.SESSIONS_AGO.bounds:
        read.saturated["first_session"] = "at most"
    read.take("sessions", scales.EPISODE_SESSIONS, numbers["episode_sessions"])
    read.take("days_ago", scales.DAYS_AGO, numbers["days_ago"])
    read.take("peak_rise", scales.PEAK, numbers["peak_rise"])
    if numbers["suspect"] >= _FIRST_GROUP:
        read.take("group", scales.EPISODE_GROUP, numbers["suspect"] - _FIRST_GROUP)
    else:
        read.take_suspect(numbers["suspect"], scales.EPISODE_SUSPECT, DIRECTIONS)
    return read
