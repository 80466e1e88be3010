"""Totals, episodes and findings between visits, from codes that are made to measure."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from nightround.vocabulary import Level
from nightround_fleet.trends import mean_of, regional_kendall
from tests.support.paper import EPISODE, EVENTFUL, QUIET, code_of

QUARTERS = ["2024-12-31", "2025-03-31", "2025-06-30", "2025-09-30", "2025-12-31"]
OVER = EPISODE._replace(state="over")


def code(sessions, days, episodes=(), *, base=QUIET, tag="3F9A", device=1042, count=0, **totals):
    totals = base.totals._replace(days=days, **totals)
    fields = {"episodes": episodes, "episode_count": count, "bundle_tag": tag, "device": device}
    return code_of(base, sessions=sessions, serial=days, totals=totals, **fields)


def enter(office, *codes, site="St Mary"):
    return office.add(*((day, site, each) for day, each in zip(QUARTERS, codes, strict=False)))


def report(office, *options):
    return office.report("--visit-every=400", *options, day="2025-12-31")


def test_two_codes_give_the_sessions_mean_and_blind_time_between_them(office):
    enter(office, code(400, 30, rise_sum=40), code(1000, 110, rise_sum=340, blind_days=5, dropped=12))
    between = report(office)["devices"][0]["history"][1]["interval"]
    assert between == {
        "start": "2024-12-31",
        "sessions": 600,
        "dropped": 12,
        "blind_days": 5,
        "off_days": 10,
        "mean_rise": pytest.approx(0.5, abs=0.01),
    }


@pytest.mark.parametrize(("more", "flags"), [(3, 0), (300, 1)])
def test_the_rounding_of_a_large_total_is_no_finding(office, more, flags):
    enter(office, code(9000, 400, dropped=1086), code(9100, 490, dropped=1086 + more))
    assert len(report(office)["other_findings"]) == flags


def test_a_period_takes_its_share_of_a_later_visit_but_not_its_status(office):
    later = code(1000, 120, [EPISODE._replace(first_session=950, days_ago=5)], base=EVENTFUL)
    enter(office, code(100, 30), later)
    january = report(office, "--from=2025-01-01", "--to=2025-01-31")
    (device,) = january["devices"]
    assert (device["period_sessions"], device["concerns"], january["episodes"]) == (310, ["OK"], [])
    assert [each["began"] for each in report(office, "--from=2025-03-01")["episodes"]] == ["2025-03-26"]
    assert (
        "ends before it begins"
        in office.run("report", "--from=2025-02-01", "--to=2025-01-01", status=1).output
    )


def test_an_episode_is_one_however_many_codes_carry_it_and_those_left_out_are_counted(office):
    later = [OVER._replace(first_session=at) for at in (700, 850)]
    enter(office, code(412, 30, [OVER]), code(500, 120, [OVER]), code(1000, 211, later, count=4))
    found = report(office)
    assert [each["first_session"] for each in found["episodes"]] == pytest.approx([303, 700, 850], abs=3)
    assert [each["text"].split(" between")[0] for each in found["other_findings"]] == ["1 more episode"]
    assert found["devices"][0]["concerns"] == ["EPISODE"]


def test_an_episode_that_a_restored_database_still_holds_is_not_told_twice(office):
    enter(office, code(412, 200, [OVER]), code(520, 260, [OVER], installation=5))
    found = report(office)
    assert (len(found["episodes"]), found["devices"][0]["period_sessions"]) == (1, 520)


@pytest.mark.parametrize(
    ("change", "disposition"),
    [
        ({"state": "over", "sessions": 120}, "investigated"),
        ({"sessions": 220}, "worse"),
        ({"peak_rise": 4}, "worse"),
        ({"level": Level.ALERT}, "worse"),
    ],
)
def test_a_finding_stays_investigated_until_it_gets_worse(office, change, disposition):
    watch = EPISODE._replace(level=Level.WATCH)
    enter(office, code(412, 30, [watch]))
    office.run("investigated", "1-episode1", "--cause", "Loose cable", "--action", "Replaced")
    assert report(office)["devices"][0]["concerns"] == ["OK"]
    office.type_in(code(700, 120, [watch._replace(**change)]), QUARTERS[1])
    found = report(office)
    assert (found["episodes"][0]["disposition"], found["episodes"][0]["cause"]) == (
        disposition,
        "Loose cable",
    )
    assert found["devices"][0]["concerns"] == ["OK" if disposition == "investigated" else "EPISODE"]


def test_a_raised_alarm_keeps_its_level_once_investigated(office):
    enter(office, code_of(EVENTFUL))
    said = office.run("investigated", "1-episode2", "--cause=x", "--action=y", status=1).output
    assert "Those of device 1042 are: 1-episode1" in said
    office.run("investigated", "1-episode1", "--cause=x", "--action=y")
    (device,) = report(office)["devices"]
    assert (device["concerns"], device["next_step"]) == (["ALERT"], "Follow up")


@pytest.mark.parametrize("same", [code(400, 30), code_of()])
def test_an_unchanged_code_is_a_visit_and_a_finding(office, same):
    assert enter(office, *[same] * 5).endswith("5 codes added, 4 flagged.\n")
    found = report(office)
    (device,), (finding,) = found["devices"], found["other_findings"]
    assert (device["concerns"], device["days_overdue"], device["period_blind_days"]) == (["FLAGGED"], 0, 365)
    assert "No session at all was verified from 31 Dec 2024 to 31 Dec 2025" in finding["text"]


@pytest.mark.parametrize(("installation", "kind"), [(5, "replaced"), (QUIET.totals.installation, "stale")])
def test_a_lost_alarm_shows_until_the_loss_is_investigated(office, installation, kind):
    watch = replace(QUIET, level=Level.WATCH, alarms=("coverage",))
    enter(
        office, code(900, 90, base=watch), *(code(n, n // 2, installation=installation) for n in (100, 280))
    )
    assert report(office)["devices"][0]["concerns"] == ["WATCH", "FLAGGED"]
    office.run("investigated", f"2-{kind}", "--cause=New disk", "--action=None needed")
    assert report(office)["devices"][0]["concerns"] == ["OK"]


def test_an_upgrade_is_no_loss_and_an_alarm_that_version_1_acknowledged_unseen_is_told(office):
    enter(office, code_of(), code_of(serial=20, sessions=300, acknowledged=("harm",)), code(500, 20))
    found = report(office)
    assert [each["text"] for each in found["other_findings"]] == [
        "Raised and acknowledged between 31 Dec 2024 and 31 Mar 2025: harm."
    ]
    assert (found["devices"][0]["concerns"], found["devices"][0]["period_sessions"]) == (["EPISODE"], 500)


def test_the_level_and_reason_are_the_devices_own(office):
    enter(office, code_of(QUIET, level=Level.UNKNOWN, reason="backlog"))
    (device,) = report(office)["devices"]
    assert (device["status"], device["reasons"]) == ("UNKNOWN", ["The monitor is not keeping up."])


def test_a_retired_devices_episodes_stay_in_the_report(office):
    enter(office, code_of(EVENTFUL))
    office.run("retire", 1042, "--why", "Returned")
    found = office.report(day="today")
    assert (found["devices"], len(found["episodes"])) == ([], 1)


@pytest.mark.parametrize(("creep", "actions"), [(0.1, ["Investigate"]), (0, [])])
def test_creep_below_every_limit_shows_as_a_trend(office, creep, actions):
    for device in range(1, 5):
        sums = np.cumsum(200 * creep * np.arange(5))
        enter(office, *(code(200 + 200 * n, 90 + 90 * n, device=device, rise_sum=sums[n]) for n in range(5)))
    found = report(office, "--from=2025-01-01")
    (bundle,) = found["bundles"]
    assert [step["value"] for step in bundle["mean_rise"]] == pytest.approx(creep * np.arange(1, 5), abs=0.02)
    assert bundle["trend"]["slope"] == pytest.approx(4 * creep, abs=0.03)
    assert [each["action"] for each in found["findings"]] == actions


def test_a_new_bundle_is_compared_with_the_old_on_the_same_devices(office):
    for device in (1, 2):
        first = code(200, 90, device=device, rise_sum=160)
        mixed = code(400, 180, device=device, tag="7C21", rise_sum=240)
        enter(office, first, mixed, code(600, 271, device=device, tag="7C21", rise_sum=256))
    (change,) = report(office)["bundle_changes"]
    assert (change["old"], change["new"]) == ("3F9A", "7C21")
    assert (change["before"]["value"], change["after"]["value"]) == pytest.approx((0.8, 0.08))


def test_the_statistics_agree_with_scipy():
    rng = np.random.default_rng(0)
    years, values = np.arange(40) / 4, np.round(rng.normal(size=40) + np.arange(40) / 40, 1)
    trend = regional_kendall([list(zip(years, values, strict=True))])
    assert trend.slope == pytest.approx(stats.theilslopes(values, years).slope)
    assert trend.p == pytest.approx(
        stats.kendalltau(years, values).pvalue, rel=0.06
    )  # it has no continuity term
    assert mean_of(values)[1:3] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval(0.9))


def test_the_test_for_a_trend_keeps_its_level_where_devices_differ_but_do_not_drift():
    rng = np.random.default_rng(1)
    fleets = rng.normal(size=(400, 8, 4)) + 5 * rng.normal(size=(400, 8, 1))
    trends = [regional_kendall([list(enumerate(device)) for device in fleet]) for fleet in fleets]
    assert 0.01 < np.mean([trend.is_significant for trend in trends]) < 0.07
