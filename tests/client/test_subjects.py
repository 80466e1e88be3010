"""`subject`, in both clients."""

import pytest

from nightround_client import Monitor
from nightround_client.subjects import MAX_SUBJECTS
from tests.client.driver import MEMORY_LIMIT, Application

pytestmark = pytest.mark.timeout(120)


def visits(application, *patients):
    for patient in patients:
        application.do(f"patient {patient}", "record 1 20", "close")


def repeats(daemon):
    return [event.repeats for event in daemon.read().ended]


def test_only_later_visits_carry_a_number_and_each_patient_has_their_own(application, listen):
    daemon = listen()
    visits(application, 1, 2, 1, 2, 1, 3)
    application.do("sessions 2 1 20")
    _, _, one, two, *_ = numbers = repeats(daemon)
    assert numbers == [0, 0, one, two, one, 0, 0, 0]
    assert len({0, one, two}) == 3


def test_the_number_owes_nothing_to_the_subject(program, listen, path, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "0")
    daemon = listen()
    for _ in range(2):
        application = Application([*program, path, str(MEMORY_LIMIT)])
        with application.process:
            visits(application, 7, 7)
    first, second, third, fourth = daemon.read().ended
    assert first == third == second._replace(repeats=0) == fourth._replace(repeats=0)
    assert second.repeats != fourth.repeats


def test_a_visit_that_never_reached_a_daemon_does_not_use_up_being_first(application, listen):
    visits(application, 1)
    healthy = listen()
    visits(application, 99)
    healthy.read()
    visits(application, *range(2, 14), 2, 99)  # unread, and more than there are descriptors to watch
    healthy.die()
    daemon = listen()
    application.do(
        "patient 14", "nonsense", "close", "patient 15", "close", "patient 16 1", "record 1 20", "close"
    )
    visits(application, *range(1, 17), 99)
    *firsts, known = repeats(daemon)
    assert (firsts, bool(known)) == ([0] * 19, True)


def test_of_two_visits_open_together_the_first_to_end_is_first(path, listen):
    daemon = listen()
    with Monitor(path).session(subject=7) as outer, Monitor(path).session(subject="7") as inner:
        outer.record(1, 1)
        inner.record(2, 2)
    assert [bool(number) for number in repeats(daemon)] == [True, False]


def test_a_full_table_forgets_the_longest_absent(application, listen):
    daemon = listen()
    visits(application, 0, 1, 0)
    for start in range(2, MAX_SUBJECTS + 1, 1024):
        application.do(f"patients {start} {min(start + 1024, MAX_SUBJECTS + 1)}")
        assert not any(repeats(daemon)[3:])
    visits(application, 0, 1)
    assert repeats(daemon)[-2:] == [daemon.ended[2].repeats, 0]
