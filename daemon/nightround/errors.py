"""The one kind of error that is meant for a person to read."""


class NightroundError(Exception):
    """Names a cause and the next step. The command line prints it without a traceback.

    Its text may be logged, so on the device it must never quote a value from a session.
    """
