"""Both clients against the real daemon. A client that waited for it would never answer."""

import signal
from pathlib import Path

import pytest

from tests.client import video
from tests.client.driver import LARGE
from tests.support import bundles
from tests.support.daemon import Daemon


@pytest.fixture
def daemon(tmp_path):
    with Daemon(bundles.build(tmp_path).folder, tmp_path) as running:
        yield running


@pytest.fixture
def path(daemon):
    return daemon.socket


def test_under_sigstop_the_client_stays_small_and_every_session_is_counted_later(daemon, application):
    daemon.signal(signal.SIGSTOP)
    application.do(f"sessions 2 1 {LARGE}")
    memory, descriptors = application.footprint()
    assert application.do("sessions 500 1 4", f"sessions 200 1 {LARGE}") > 150
    assert application.footprint()[0] < memory + (2 << 20)
    assert application.footprint()[1] <= descriptors + 8

    daemon.signal(signal.SIGCONT)
    daemon.catch_up()
    application.do("sessions 1 1 4")
    assert daemon.settle()["sessions"]["received"] == 703


def test_the_daemon_leaves_nothing_of_a_patient_in_the_clients_memory_file(daemon, application):
    application.do(f"sessions 1 100 {LARGE}")
    descriptors = Path(f"/proc/{application.process.pid}/fd").iterdir()
    file = next(each for each in descriptors if "memfd:nightround" in str(each.readlink()))
    daemon.catch_up()
    assert set(file.read_bytes()) == {0}


@pytest.mark.parametrize(("task", "dtype"), [("classification", "uint8"), ("segmentation", "float32")])
def test_an_hour_of_video_is_verified_in_bounded_memory(tmp_path, task, dtype):
    assert max(video.growth_in_megabytes(tmp_path, task, dtype, video.FRAMES_IN_AN_HOUR)) < 256
