"""Five patients a day, and a device that is switched off at the wall every night."""

import numpy as np

from nightround.engine.engine import Engine
from nightround.scoring.scorer import Scorer
from tests.support import bundles
from tests.support.clinic import feed, raised, sessions_of
from tests.support.daemon import Daemon

A_DAY, DAYS, POOL = 5, 60, 11
FAULT_BEGINS = 45 * A_DAY
DAYS_CUT_SHORT = (7, 20, 33)  # the last patient has just left when the power goes


def test_sixty_days_of_power_cuts_lose_nothing_that_was_verified(tmp_path):
    bundle = bundles.build(tmp_path, reference=2000)
    x, _ = bundles.patients(A_DAY * DAYS)
    x[FAULT_BEGINS:] = bundles.in_fahrenheit(x[FAULT_BEGINS:])
    outputs = bundles.certified_output(x)
    caught = [(day + 1) * A_DAY - 1 for day in DAYS_CUT_SHORT]

    with Daemon(bundle.folder, tmp_path, idle_after=0) as daemon:
        for day in range(DAYS):
            first, end = day * A_DAY, (day + 1) * A_DAY
            in_time = end - (day in DAYS_CUT_SHORT)
            with daemon.monitor.busy():
                daemon.send(x[first:in_time], outputs[first:in_time])
            daemon.settle(in_time)
            if in_time < end:
                with daemon.monitor.busy():
                    daemon.send(x[in_time:end], outputs[in_time:end])
                    daemon.wait_until(lambda: daemon.status()["sessions"]["waiting"])
                    daemon.kill()
            daemon.kill()
            daemon.start()
        status, pools = daemon.status(), daemon.pools()

    assert status["sessions"]["verified"] == len(x) - len(caught)
    assert status["sessions"]["dropped_by_cause"] == {"shut_down": len(caught)}
    assert [pool.sessions for pool in pools] == [POOL] * (status["sessions"]["verified"] // POOL)
    assert any(value is not None for value in status["recent"]["sudo"]["discrepancies"])

    never_stopped = (
        raised(feed(Engine(bundle), Scorer(bundle), sessions_of(x)))["harm"].session - FAULT_BEGINS
    )
    (harm,) = (alarm for alarm in status["alarm_details"] if alarm["name"] == "harm")
    assert 0 < harm["session"] - FAULT_BEGINS <= 1.5 * never_stopped + POOL


def test_nightly_cuts_hardly_delay_the_alarm_for_a_fault_that_takes_several_pools(tmp_path):
    scorer = Scorer(bundles.build(tmp_path, reference=2000))

    def delay(seed, cut):
        x, _ = bundles.patients(600, seed)
        x[::3] = bundles.in_fahrenheit(x[::3])  # one thermometer in three: three tolerances more error
        engine = Engine(scorer.bundle, seed=seed)
        for day in range(0, len(x), A_DAY):
            feed(engine, scorer, sessions_of(x[day : day + A_DAY]))
            if harm := raised(engine).get("harm"):
                return harm.session
            if cut:
                engine = Engine(scorer.bundle, engine.snapshot(), seed=1000 * seed + day)
        return np.inf

    never_stopped, cut_nightly = (
        np.median([delay(seed, cut) for seed in range(15)]) for cut in (False, True)
    )
    assert 2 * POOL < never_stopped < 200
    assert cut_nightly <= 1.5 * never_stopped + POOL
