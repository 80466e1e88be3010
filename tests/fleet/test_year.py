"""The report for a year of real daemons, held to the truth device by device."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date
from types import SimpleNamespace

import numpy as np
import pytest

from tests.fleet import year
from tests.fleet.conftest import Office
from tests.support import bundles

POOL = 11


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    folder = tmp_path_factory.mktemp("year")
    old, new = bundles.build(folder / "old"), bundles.build(folder / "new", seed=2)
    with ThreadPoolExecutor(4) as pool:
        stories = pool.map(lambda name: year.play(name, old, new, folder), year.STORIES)
    wards, office = dict(zip(year.STORIES, stories, strict=True)), Office()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.delenv("NIGHTROUND_LEDGER", raising=False)
        office.run("bundle", old.folder, new.folder, "--by=Ann")
        office.add(*(visit for ward in wards.values() for visit in ward.visits))
        report = office.report("--from", year.FIRST_DAY, "--to", year.LAST_DAY, day="2026-02-01")
    return SimpleNamespace(wards=wards, report=report, old=old.manifest, new=new.manifest)


def about(played, story, part="devices"):
    rows = [row for row in played.report[part] if row["device"] == played.wards[story].number]
    return rows[0] if part == "devices" else rows


@pytest.mark.parametrize(
    ("story", "concerns", "others"),
    [
        ("healthy", ["OK"], []),
        ("twice", ["EPISODE"], []),
        ("disconnected", ["UNKNOWN", "FLAGGED"], ["unmonitored"]),
        ("replaced", ["WATCH", "FLAGGED"], ["replaced"]),
        ("restored", ["ALERT", "FLAGGED"], ["replaced"]),
        ("twin in trouble", ["ALERT", "FLAGGED"], ["shared"]),
        ("cuff", ["ALERT"], []),
        ("calibration", ["ALERT"], []),
    ],
)
def test_each_device_stands_as_its_story_left_it(played, story, concerns, others):
    assert about(played, story)["concerns"] == concerns
    assert [finding["kind"] for finding in about(played, story, "other_findings")] == others


@pytest.mark.parametrize(
    ("story", "suspects"),
    [
        ("healthy", []),
        ("disconnected", []),
        ("twice", [("temp", "above"), ("pulse", "above")]),
        ("restored", [("temp", "above")]),
        ("twin in trouble", [("temp", "above")]),
        ("cuff", [("pressure", "below")]),
    ],
)
def test_each_fault_is_an_episode_with_its_onset_patients_and_suspect(played, story, suspects):
    episodes = about(played, story, "episodes")
    assert [(episode["suspect"], episode["direction"]) for episode in episodes] == suspects
    for episode, fault in zip(episodes, played.wards[story].faults, strict=True):
        assert episode["first_session"] == pytest.approx(fault.first_session, abs=2 * POOL)
        assert episode["sessions"] == pytest.approx(len(fault.wrong), abs=3 * POOL)
        assert abs((date.fromisoformat(episode["began"]) - fault.day).days) <= 7
        assert episode["peak_error"] == pytest.approx(np.mean(fault.wrong), abs=0.15)


def test_sessions_and_unmonitored_time_are_true(played):
    for story in ("healthy", "twice", "disconnected", "cuff", "calibration", "creep 1"):
        device = about(played, story)
        assert device["period_sessions"] == pytest.approx(played.wards[story].sessions, rel=0.005)
        assert device["period_blind_days"] == pytest.approx(182 * (story == "disconnected"), abs=5)
        assert device["days_overdue"] == 0
    assert about(played, "twin in trouble")["period_sessions"] == pytest.approx(2 * 52 * 22, rel=0.005)
    assert about(played, "replaced")["period_blind_days"] == pytest.approx(28, abs=2)


def test_a_watch_outlives_the_disk_that_held_it(played):
    (episode,) = about(played, "replaced", "episodes")
    assert (episode["level"], episode["suspect"], episode["disposition"]) == ("WATCH", "age", "open")


def test_outcomes_better_than_the_reference_are_no_rise(played):
    device = about(played, "calibration")
    assert (device["alarms"], device["rise_belongs_to"]) == (["calibration"], None)
    assert "no higher than the reference" in " ".join(device["reasons"])


def test_retraining_is_advised_for_the_creep_alone(played):
    advice = {(each["action"], each["bundle"]): set() for each in played.report["findings"]}
    for each in played.report["findings"]:
        advice[each["action"], each["bundle"]] |= set(each["devices"])
    assert advice[("Plan retraining", played.new.tag)] == {1009, 1010, 1011}
    assert advice[("Send a technician", played.old.tag)] == {1005, 1006, 1007}
    assert ("Plan retraining", played.old.tag) not in advice


def test_the_creep_shows_over_time_and_against_the_old_bundle(played):
    (history,) = (each for each in played.report["bundles"] if each["bundle"] == played.new.tag)
    wards, metric = [played.wards[f"creep {number}"] for number in (1, 2, 3)], played.new.metrics[0]
    rises = [step["value"] for step in history["mean_rise"]]
    sums = np.mean([[totals.rise_sum for totals in ward.totals[1:]] for ward in wards], axis=0)
    assert rises == pytest.approx(list(np.diff(sums) / (13 * 22)), abs=0.07)  # what the devices estimated
    errors = np.reshape([ward.wrong for ward in wards], (3, 4, -1)).mean(axis=(0, 2))[1:]
    assert [rise > 1 for rise in rises] == [error > metric.reference + metric.tolerance for error in errors]
    assert history["trend"]["slope"] > 0
    assert history["trend"]["p"] < 0.05
    (change,) = played.report["bundle_changes"]
    assert change["after"]["low"] > change["before"]["high"]
