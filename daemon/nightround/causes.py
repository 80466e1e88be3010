"""Why the monitor could not see, in words for a technician."""

from nightround.vocabulary import Cause

CAUSE_IN_WORDS = {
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
    Cause.HISTORY_LOST: "some of its history is lost",
}
