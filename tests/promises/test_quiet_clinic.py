"""Five patients a day, and a device that is switched off every night."""

import pytest

from benchmarks.quiet_clinic import A_DAY, DAYS, median_delay
from tests.support import bundles
from tests.support.daemon import Daemon
from tests.support.device import SimulatedDevice
from tests.support.traps import records

pytestmark = pytest.mark.usefixtures("seeded_decoys")

POOL = 11


def live(device, x, switch_off):
    for day in x.reshape(-1, A_DAY, x.shape[1]):
        device.start()
        for patient in day:
            device.wait(hours=1.5)
            device.see(patient[None])
        switch_off()
    return device.start().summary


def test_shut_down_each_night_it_loses_nothing(scorer, fast_disk):
    device = SimulatedDevice(scorer, fast_disk)
    summary = live(device, bundles.patients(200)[0], device.stop)
    assert (summary.sessions.verified, summary.totals.pooled, summary.alarms) == (200, 200, [])


def test_cut_at_the_wall_it_learns_when_to_seal_and_counts_what_it_lost(scorer, fast_disk):
    device = SimulatedDevice(scorer, fast_disk)
    summary = live(device, bundles.patients(200)[0], device.cut)
    assert (summary.sessions.verified, summary.sessions.dropped_by_cause) == (190, {"shut_down": 10})
    assert summary.alarms == []
    assert device.writer.counters.engine.everyone.pools == 2 * 38, (
        "four patients together, and the fifth alone"
    )


def test_rare_cuts_leave_pools_time_to_fill(scorer, fast_disk):
    device = SimulatedDevice(scorer, fast_disk)
    for _ in range(3):
        device.start().wait(hours=30 * 24)
        device.cut()
    assert device.start().writer.counters.usage.hours_to_seal(waited=0) == pytest.approx(
        0.02 * 30 * 24, rel=1e-3
    )


@pytest.mark.parametrize("one_in", [1, 2])
def test_sealing_early_delays_harm_within_bounds(scorer, one_in):
    never_stopped, shut_down, cut = (
        median_delay(scorer, one_in, pools, runs=11) for pools in [*DAYS.values()][:3]
    )
    assert POOL < never_stopped < 100
    assert shut_down <= 1.5 * never_stopped + POOL
    assert cut <= 3 * never_stopped


@pytest.mark.xfail(reason="With ten decoys to a patient, it takes over three times as long.", strict=True)
def test_so_does_sealing_each_patient_alone_on_a_gross_fault(scorer):
    never_stopped, *_, alone = DAYS.values()
    assert median_delay(scorer, 1, alone, runs=11) <= 3 * median_delay(scorer, 1, never_stopped, runs=11)


def test_the_real_daemon_seals_when_it_stops_and_after_two_cuts(scorer, tmp_path):
    with Daemon(scorer.bundle.folder, tmp_path, idle_after=0) as daemon:
        for day, switch_off in enumerate([daemon.stop, daemon.kill, daemon.kill, daemon.kill]):
            with daemon.monitor.busy():
                daemon.send(*records(A_DAY, seed=day))
            daemon.settle((day + 1) * A_DAY)
            switch_off()
            daemon.start()
        status, pools = daemon.status(), daemon.pools()
    assert [(pool.sessions, pool.decoys) for pool in pools] == [(5, 6), (5, 6)]
    assert (status["sessions"]["verified"], status["sessions"]["dropped"], status["alarms"]) == (10, 10, [])
