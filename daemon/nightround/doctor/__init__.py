"""Checks what the promises rest on, and says how to mend what fails."""

from collections.abc import Iterator

from nightround.bundle.load import Bundle
from nightround.doctor import daemon, machine, models
from nightround.doctor.finding import Finding, Verdict
from nightround.errors import NightroundError
from nightround.report.lease import Liveness, liveness
from nightround.report.published import read_if_whole
from nightround.service.settings import Settings
from nightround_client.protocol import OPERATOR_SUFFIX, OUTCOMES_SUFFIX


def examine(settings: Settings) -> Iterator[Finding]:
    """A check that cannot be made says so, and never counts as passed."""
    life = liveness(settings.state)
    last = read_if_whole(settings.state)
    published = last if life is Liveness.RUNNING else None
    yield daemon.check_running(life, published)
    # A running daemon may differ from the settings, and one that was started by hand has none.
    if last and (published or not settings.bundle):
        settings = settings.model_copy(update={"bundle": last.bundle, "socket": last.socket})

    record = None
    try:
        if not settings.bundle:
            raise NightroundError("No bundle is set. Set `bundle` in the settings, or install the kit again.")
        bundle = Bundle.load(settings.bundle, settings.maker_key)
    except (NightroundError, OSError) as error:
        yield Finding("bundle", Verdict.FAILED, "Its files cannot be trusted.", str(error))
        yield Finding.skipped("known answers", "a whole bundle")
    else:
        yield Finding("bundle", Verdict.OK, f"All {len(bundle.manifest.files)} files match their hashes.")
        answers, record = models.check_known_answers(bundle)
        yield answers

    operator_socket = settings.socket.with_name(settings.socket.name + OPERATOR_SUFFIX)
    yield machine.check_socket(
        "application socket", settings.socket, settings.application_group, needs_member=True
    )
    yield machine.check_socket(
        "operator socket", operator_socket, settings.operator_group, needs_member=False
    )
    outcomes_socket = settings.socket.with_name(settings.socket.name + OUTCOMES_SUFFIX)
    yield machine.check_socket(
        "outcomes socket", outcomes_socket, settings.application_group, needs_member=False
    )
    yield daemon.check_memory(published) if published else Finding.skipped("memory locking", "the daemon")
    yield machine.check_swap(locked=bool(published and published.memory_locked))
    yield machine.check_hibernation()
    yield machine.check_disk(settings.state)
    if published and record:
        yield daemon.check_test_session(settings.state, published, record)
    else:
        yield Finding.skipped("test session", "the daemon and working models")
    yield daemon.check_application(published) if published else Finding.skipped("application", "the daemon")
    if published:
        yield daemon.check_test_inputs(published)
