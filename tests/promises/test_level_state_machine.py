"""Sessions, faults, stops, cuts, acknowledgements, new bundles and restores, in any order."""

import math
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from nightround.scoring.scorer import Scorer
from tests.support import bundles
from tests.support.device import SimulatedDevice

POOL = 11
ENOUGH = 110  # healthy patients for "recent" to hold nothing else


class Clinic(RuleBasedStateMachine):
    """Its model is a few counters, which know nothing of pools or conditions."""

    def __init__(self, scorers):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(dir="/dev/shm"))
        self.scorers = scorers
        self.device = SimulatedDevice(scorers[0], self.folder / "state").start()
        self.seed = 0
        self.backed_up = math.inf  # sessions; a backup that lacks none of them is no step back
        self.vouching = 0  # patients since the last acknowledgement, new bundle or restore
        self.faulty_in_a_row = 0
        self.silent_starts = 1
        self.alert = False  # shown, and not acknowledged
        self.settled = False  # has been healthy for long, and nothing has happened that should end its OK

    def teardown(self):
        self.device.cut()
        shutil.rmtree(self.folder)

    def patients(self, count):
        self.seed += 1
        self.vouching += count
        self.silent_starts = 0
        return bundles.patients(count, self.seed)[0]

    def restart(self, cut=False, meanwhile=lambda: None):
        (self.device.cut if cut else self.device.stop)()
        assert self.device.level != "OK"
        meanwhile()
        self.device.start()
        self.silent_starts += 1
        self.faulty_in_a_row *= not cut  # a cut may take the open pool

    def start_afresh(self):
        self.vouching, self.faulty_in_a_row, self.settled = 0, 0, False

    @rule(count=st.sampled_from([1, 5, 11, 30]))
    def healthy_patients(self, count):
        self.device.see(self.patients(count))
        self.faulty_in_a_row = 0

    @rule(count=st.sampled_from([5, 22, 44]))
    def faulty_patients(self, count):
        self.device.see(bundles.in_fahrenheit(self.patients(count)))
        self.faulty_in_a_row += count
        self.settled = False

    @rule(cut=st.booleans())
    def switch_off_and_on(self, cut):
        self.restart(cut)

    @precondition(lambda self: self.device.summary.alarms)
    @rule()
    def acknowledge(self):
        self.device.acknowledge()
        self.start_afresh()
        self.alert = False

    @rule()
    def change_bundle(self):
        self.scorers = self.scorers[::-1]
        self.restart(meanwhile=lambda: setattr(self.device, "scorer", self.scorers[0]))
        self.start_afresh()

    @rule()
    def back_up(self):
        shutil.copytree(self.device.state, self.folder / "backup", dirs_exist_ok=True)
        self.backed_up = self.device.summary.totals.received

    @precondition(lambda self: self.backed_up < self.device.summary.totals.received)
    @rule(whole=st.booleans())
    def restore(self, whole):
        files = (self.folder / "backup").glob("*" if whole else "*.db")
        self.restart(meanwhile=lambda: [shutil.copy2(file, self.device.state) for file in files])
        self.start_afresh()
        self.alert &= not whole  # no trace of it is left anywhere

    @rule()
    def mend_and_work_for_a_while(self):
        self.device.see(self.patients(2 * POOL))
        while self.device.summary.alarms:
            self.acknowledge()
        self.device.see(self.patients(ENOUGH))
        self.faulty_in_a_row, self.settled = 0, True

    @invariant()
    def ok_is_earned(self):
        unearned = self.vouching < POOL or self.faulty_in_a_row >= 2 * POOL or self.silent_starts >= 3
        assert self.device.level != "OK" or not unearned

    @invariant()
    def an_alert_stays_until_it_is_acknowledged(self):
        assert self.device.level == "ALERT" or not self.alert
        self.alert = self.device.level == "ALERT"

    @invariant()
    def a_healthy_device_is_ok_and_stays_so(self):
        assert self.device.level == "OK" or not self.settled or self.silent_starts >= 3


@pytest.fixture(scope="module")
def scorers(scorer, tmp_path_factory):
    return [scorer, Scorer(bundles.build(tmp_path_factory.mktemp("newer"), seed=2))]


@pytest.mark.usefixtures("seeded_decoys")
def test_ok_never_shows_unearned_and_a_healthy_device_earns_it(scorers):
    run_state_machine_as_test(
        lambda: Clinic(scorers),
        settings=settings(phases=[Phase.generate], max_examples=25, stateful_step_count=25),
    )
