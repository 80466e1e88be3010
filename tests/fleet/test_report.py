import csv
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nightround.report.code import Reading, encode
from nightround.vocabulary import Level
from nightround_fleet.cli import fleet
from nightround_fleet.csv_text import guarded, unguarded
from tests.support.paper import FAULTY, HEALTHY, code_of

DAY = "2025-03-25"
AGED = replace(FAULTY, alarms=("harm",), suspect=None, direction=None)
ABOVE_THE_LIMIT = {"estimated_error": 0.35, "error_low": 0.3, "error_high": 0.4}


def rows_of(name):
    with Path(name).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_devices_are_ranked_by_need_of_attention(office):
    office.add(
        (DAY, "A", code_of(device=1)),
        ("2024-12-01", "B", code_of(device=2)),
        (DAY, "C", code_of(device=0)),
        (DAY, "D", encode(Reading(device=4, running=True))),
        (DAY, "E", code_of(device=5, **ABOVE_THE_LIMIT)),
        (DAY, "F", code_of(device=6, level=Level.WATCH, alarms=("novelty",))),
        (DAY, "G", code_of(FAULTY, device=7)),
        (DAY, "H", code_of(FAULTY, device=8, estimated_error=0.45)),
    )
    devices = office.report()["devices"]
    assert [device["device"] for device in devices] == [8, 7, 6, 5, 4, 0, 2, 1]
    statuses = ["ALERT", "ALERT", "WATCH", "RISEN", "UNKNOWN", "FLAGGED", "OVERDUE", "OK"]
    assert [device["status"] for device in devices] == statuses
    assert devices[3]["next_step"] == "Look again soon"


def test_a_visit_is_overdue_from_the_day_after_it_is_due(office):
    office.type_in(code_of(), "2025-01-01")
    late = [office.report(day=day)["devices"][0]["days_overdue"] for day in ("2025-04-01", "2025-04-02")]
    assert late == [0, 1]
    assert office.report("--visit-every=30")["devices"][0]["days_overdue"] == 60
    assert office.report(day="2024-12-31")["devices"] == []


def test_a_stale_ok_does_not_hide_an_alert_and_voiding_it_clears_the_flag(office):
    office.add(("2025-02-01", "A", code_of(FAULTY)), (DAY, "A", code_of(HEALTHY)))
    assert office.report()["devices"][0]["concerns"] == ["ALERT", "FLAGGED"]
    office.run("void", 2, "--why", "An old sheet")
    assert office.report()["devices"][0]["concerns"] == ["ALERT"]
    office.type_in(code_of(serial=50, sessions=500, acknowledged=FAULTY.alarms), DAY, "A")
    assert office.report()["devices"][0]["concerns"] == ["OK"]


def test_among_devices_with_no_number_an_ok_does_not_hide_an_alert(office):
    office.add((DAY, "A", code_of(FAULTY, device=0)), (DAY, "A", code_of(device=0, serial=99)))
    office.add((DAY, "B", code_of(device=0)))
    assert [(each["site"], each["level"]) for each in office.report()["devices"]] == [
        ("A", "ALERT"),
        ("B", "OK"),
    ]


def test_a_silent_device_shows_and_a_retired_one_does_not(office):
    office.type_in(code_of())
    office.run("assign", 7, "--site", "Elmwood")
    office.run("retire", 1042, "--why", "Scrapped")
    (device,) = office.report(day="today")["devices"]
    assert (device["device"], device["site"], device["status"]) == (7, "Elmwood", "UNKNOWN")
    assert "knows no device 8" in office.run("retire", 8, "--why", "Typo", status=1).output


@pytest.mark.parametrize(
    ("sites", "expected"),
    [
        (".. .. ..", []),
        ("XX .. ..", [("site", "Site 0", "Send a technician")]),
        ("XXXXXXXXXX . .", [("site", "Site 0", "Send a technician")]),
        ("X... .. ..", [("site", "Site 0", "Send a technician")]),
        ("X X X", [("bundle", None, "Plan retraining")]),
        ("XX X. XX ..", [("bundle", None, "Plan retraining")]),
        ("X X ? ? o o", [("bundle", None, "Plan retraining")]),
        ("X X . .", [("unclear", None, "Investigate")]),
        ("S T X .", [("site", f"Site {site}", "Send a technician") for site in (0, 1, 2)]),
        ("S S S", [("unclear", None, "Investigate")]),
        ("S X X X", [("bundle", None, "Plan retraining"), ("site", "Site 0", "Send a technician")]),
        ("XX", [("unclear", None, "Investigate")]),
        ("X X e e e e e e", [("unclear", None, "Investigate")]),
        ("X X . . . . . .", [("site", f"Site {site}", "Send a technician") for site in (0, 1)]),
    ],
)
def test_a_rise_is_put_down_to_a_site_or_to_the_bundle(office, sites, expected):
    """A word is a site: X has risen, as have S and T with suspects of their own, . is well, ? has no
    estimate, e was seen earlier, and o is overdue.
    """
    readings = {
        "X": AGED,
        "S": FAULTY,
        "T": replace(FAULTY, suspect=2),
        "?": Reading(bundle_tag=HEALTHY.bundle_tag),
    }
    days = {"e": "2025-02-01", "o": "2024-01-01"}
    devices = [(site, mark) for site, marks in enumerate(sites.split()) for mark in marks]
    office.add(
        (DAY, "Site 0", code_of(device=999, bundle_tag="AAAA")),
        *(
            (days.get(mark, DAY), f"Site {site}", code_of(readings.get(mark, HEALTHY), device=number))
            for number, (site, mark) in enumerate(devices, 1)
        ),
    )
    assert [(each["scope"], each["site"], each["action"]) for each in office.report()["findings"]] == expected


def test_a_faulty_sensor_is_not_lost_in_a_rise_of_the_whole_bundle(office):
    office.add(*((DAY, f"Site {n}", code_of(AGED if n > 1 else FAULTY, device=n)) for n in (1, 2, 3)))
    steps = [device["next_step"] for device in office.report()["devices"]]
    assert steps == ["Send a technician", "Plan retraining", "Plan retraining"]


@pytest.mark.parametrize("spelling", ["ST MARY", "St. Mary", "St Marty"])
def test_a_site_spelt_in_another_way_is_one_site(office, spelling):
    sites = ["St Mary", spelling, "St Mary"]
    office.add(*((DAY, site, code_of(AGED, device=number)) for number, site in enumerate(sites, 1)))
    report = office.report()
    assert {device["site"] for device in report["devices"]} == {"St Mary"}
    assert report["findings"][0]["scope"] == "unclear"


@pytest.mark.parametrize(
    ("observed", "words", "has_risen"),
    [(0.065, "no higher than the reference of 28%", False), (0.5, "above the limit of 33%", True)],
)
def test_a_calibration_alarm_is_a_rise_only_if_the_observed_error_is(office, observed, words, has_risen):
    office.type_in(code_of(level=Level.ALERT, alarms=("calibration",), observed_error=observed))
    report = office.report()
    assert words in " ".join(report["devices"][0]["reasons"])
    assert bool(report["findings"]) == has_risen


def test_a_saturated_limit_is_marked(office):
    office.type_in(code_of(absolute=True, limit=1e9, reference_error=5e8, estimated_error=6e8))
    office.report()
    assert "limit \u2265 100,000" in Path("fleet.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("tag", ["DEC9", "1FEB", "3E10", "0042"])
def test_a_tag_that_excel_would_take_for_a_date_or_a_number_stays_text(office, tag):
    office.type_in(code_of(bundle_tag=tag))
    office.report("--csv=devices.csv")
    assert rows_of("devices.csv")[0]["bundle_tag"] == f"'{tag}"


def test_formulas_stay_text_in_both_csv_files_and_the_history_reads_back(office):
    sites = ['=HYPERLINK("x")', "+1", "-2", "@SUM(A1)", "x;=1+1", "<b>Bold</b>", "'=quoted"]
    office.add(*((DAY, f"Site {n}", code_of(device=n, bundle_tag="3E10")) for n in (98, 99)))
    for number, site in enumerate(sites, 1):
        office.type_in(code_of(device=number), DAY, site)
    report = office.report("--csv=devices.csv", "--history-csv=history.csv")
    assert [device["site"] for device in report["devices"][:7]] == sites
    expected = {'\'=HYPERLINK("x")', "'+1", "'-2", "'@SUM(A1)", "x;'=1+1", "<b>Bold</b>", "''=quoted"}
    for name in ("devices.csv", "history.csv"):
        assert {row["site"] for row in rows_of(name)} == expected | {"Site 98", "Site 99"}
        assert {row["bundle_tag"] for row in rows_of(name)} == {"3F9A", "'3E10"}
    before = office.visits()
    Path("fleet.db").unlink()
    office.run("add", "history.csv")
    assert office.visits() == before


@settings(max_examples=300)
@given(st.text("=+@;' \"a0E1", max_size=6))
def test_guarding_loses_nothing_and_leaves_no_formula(text):
    assert unguarded(guarded(text)) == text
    assert not any(cell.lstrip(' "').startswith(("=", "+", "@")) for cell in guarded(text).split(";"))


def test_the_csv_holds_the_figures_of_the_code(office):
    office.type_in(code_of(FAULTY, intercept=-0.5, divergence=900))
    office.report("--csv=devices.csv")
    expected = {"estimated_error": "0.41", "limit": "0.33", "intercept": "-0.5", "alarms": "harm | novelty"}
    assert (expected | {"saturated": "divergence"}).items() <= rows_of("devices.csv")[0].items()


def test_the_commands_in_the_manual_run(office):
    page = (Path(__file__).parents[2] / "docs/quality-manager.md").read_text(encoding="utf-8")
    Path("visits.csv").write_text(re.search(r"```csv\n(.*?)```", page, re.DOTALL)[1], encoding="utf-8")
    commands = re.findall(r"^nightround fleet (.*)", page.replace("\\\n", ""), re.MULTILINE)
    assert {command.split()[0] for command in commands} == set(fleet.commands)
    shutil.copytree(Path(__file__).parents[1] / "formats/1/bundle", "bundle")
    for command in commands:
        office.run(*shlex.split(command, comments=True))
