"""What each alarm means and what to do about it, in words for someone who knows no machine learning."""

from collections.abc import Collection

from nightround.engine.summary import RaisedAlarm
from nightround.stored import Named
from nightround.vocabulary import AlarmName, Cause, Direction, MeasureKind

CALL = "Call the maker and read out the code."
CHECK_SENSOR = "Check that sensor and its units, then call the maker and read out the code."
CHECK_CAMERA = "Check the camera or scanner, then call the maker and read out the code."
RUN_DOCTOR = "Run `sudo nightround doctor`, then call the maker and read out the code."

HARM = {
    MeasureKind.ERROR: "is probably wrong more often",
    MeasureKind.SENSITIVITY: "probably misses more true cases",
    MeasureKind.SPECIFICITY: "probably gives more false positives",
}
MOVED = {
    Direction.ABOVE: "is above its usual range",
    Direction.BELOW: "is below its usual range",
    Direction.MORE_VARIABLE: "varies more than usual",
    Direction.FLATTER: "varies less than usual, as if stuck",
    Direction.MISSING: "is missing, which points to a sensor fault",
}
IMAGES_MOVED = {
    Direction.ABOVE: "are brighter than usual",
    Direction.BELOW: "are darker than usual",
    Direction.MORE_VARIABLE: "have more contrast or noise than usual",
    Direction.FLATTER: "have less contrast than usual",
    Direction.MISSING: "have missing pixels",
}
CAUSES = {
    Cause.CLIENT_DROPPED: "the application could not reach the monitor",
    Cause.UNFINISHED: "the application left sessions unfinished",
    Cause.GARBLED: "the application sends messages that cannot be read",
    Cause.TOO_LARGE: "sessions are too large to hold",
    Cause.TOO_MANY_CONNECTIONS: "too many sessions are open at once",
    Cause.MEMORY_FULL: "more sessions are waiting than fit in memory",
    Cause.SHUT_DOWN: "the device is switched off before sessions are checked",
    Cause.EMPTY: "sessions arrive with no records",
    Cause.UNKNOWN_GROUP: "sessions name a group that the bundle does not know",
    Cause.WRONG_INPUT: "inputs have the wrong shape or type for this model",
    Cause.WRONG_OUTPUT: "outputs have the wrong form for this model",
    Cause.SENSOR_FAULT: "inputs have missing or infinite values",
    Cause.MODEL_FAILED: "a verifier or the certified model fails on the inputs",
    Cause.WORKER_FAILED: "the process that runs the verifiers keeps failing",
    Cause.NEVER_IDLE: "the device is never idle for long enough",
    Cause.SILENT: "the application has finished no session for a long time",
    Cause.SELF_TEST_FAILED: "a model has failed its self-test on this hardware",
    Cause.CANNOT_SAVE: "results cannot be saved; the disk may be full or read-only",
    Cause.HISTORY_LOST: "its database was damaged and has been set aside",
}


def alert_sentence(alarm: RaisedAlarm) -> str:
    """One line for the log."""
    return f"{alarm.level} {alarm.name}: {finding(alarm)} {remedy(alarm)} {contact(alarm)}".rstrip()


def finding(alarm: RaisedAlarm, raised: Collection[AlarmName] = ()) -> str:
    model = f'The model\'s output "{alarm.output}"' if alarm.output else "The model"
    match alarm.name:
        case AlarmName.MISMATCH:
            return "The application's results are not those of the certified model."
        case AlarmName.HARM:
            who = f' for group "{alarm.group.name}"' if alarm.group else ""
            return f"{model} {HARM[alarm.kind or MeasureKind.ERROR]}{who} than its risk file allows."
        case AlarmName.CALIBRATION:
            return f"{model} has been off in the outcomes that came in later."
        case AlarmName.DIVERGENCE if alarm.drift or AlarmName.NOVELTY in raised:
            return f"{model} and its verifiers disagree because the inputs have drifted."
        case AlarmName.DIVERGENCE:
            return f"{model} and its verifiers disagree on familiar inputs: it may be weak or overfitted."
        case AlarmName.NOVELTY if alarm.image and alarm.direction:
            return f"The images, or parts of them, {IMAGES_MOVED[alarm.direction]}."
        case AlarmName.NOVELTY if alarm.suspect and alarm.direction:
            return f"{input_name(alarm.suspect)} {MOVED[alarm.direction]}."
        case AlarmName.NOVELTY:
            return "The inputs are unlike those that the model was validated on."
        case AlarmName.COVERAGE:
            why = f": {CAUSES[alarm.cause]}" if alarm.cause else ""
            return f"The monitor cannot see all of the device's work{why}."


def remedy(alarm: RaisedAlarm, suspicious: RaisedAlarm | None = None) -> str:
    """`suspicious` is another alarm that names an input."""
    if alarm.action:
        return alarm.action
    if (named := suspicious or alarm).suspect:
        return CHECK_CAMERA if named.image else CHECK_SENSOR
    return RUN_DOCTOR if alarm.name in (AlarmName.COVERAGE, AlarmName.MISMATCH) else CALL


def contact(alarm: RaisedAlarm) -> str:
    return f"Contact: {alarm.contact}" if alarm.contact else ""


def input_name(suspect: Named) -> str:
    name = suspect.name
    return f'Input "{name}"' if isinstance(name, str) else f"Input {name} (counting from 0)"
