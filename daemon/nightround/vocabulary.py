"""The words that every layer shares. Their values are stored, so they never change."""

from enum import StrEnum

DOCTORS_GROUP = "nightround doctor"  # marks the test sessions that are not the application's


class Level(StrEnum):
    OK = "OK"
    WATCH = "WATCH"
    ALERT = "ALERT"
    UNKNOWN = "UNKNOWN"


class Restart(StrEnum):
    """Why what the monitor had seen no longer vouches for the device."""

    ACKNOWLEDGED = "acknowledged"
    RESTORED = "restored"


class Direction(StrEnum):
    """How an input has moved from the reference."""

    ABOVE = "above"
    BELOW = "below"
    MORE_VARIABLE = "more variable"
    FLATTER = "flatter"
    MISSING = "missing"
    NOISIER = "noisier"
    SMOOTHER = "smoother"
    SHIFTED = "shifted"
    RESIZED = "another size"
    RECOLOURED = "another colour"
    RETIMED = "another rate"
    LONGER = "longer"
    SHORTER = "shorter"
    UNKNOWN_CODE = "unknown code"
    STUCK = "stuck"


class Cause(StrEnum):
    """Why a session went unverified, or why the monitor cannot see."""

    CLIENT_DROPPED = "client_dropped"
    UNFINISHED = "unfinished"
    GARBLED = "garbled"
    TOO_LARGE = "too_large"
    TOO_MANY_CONNECTIONS = "too_many_connections"
    MEMORY_FULL = "memory_full"
    SHUT_DOWN = "shut_down"
    EMPTY = "empty"
    UNKNOWN_GROUP = "unknown_group"
    WRONG_INPUT = "wrong_input"
    WRONG_OUTPUT = "wrong_output"
    SENSOR_FAULT = "sensor_fault"
    MODEL_FAILED = "model_failed"
    WORKER_FAILED = "worker_failed"
    NEVER_IDLE = "never_idle"
    SILENT = "silent"
    SELF_TEST_FAILED = "self_test_failed"
    CANNOT_SAVE = "cannot_save"
    HISTORY_LOST = "history_lost"
