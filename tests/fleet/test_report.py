import csv
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nightround.report.code import Reading, encode
from nightround.report.paper import paper_reading
from nightround.scoring.scorer import Scorer
from nightround.vocabulary import AlarmName, Level
from nightround_fleet.cli import fleet
from nightround_fleet.exports import guarded, unguarded
from nightround_models.dataset import Dataset
from nightround_models.replaying import replay_dataset
from tests.support import bundles
from tests.support.paper import FAULTY, HEALTHY, code_of

DAY = "2025-03-25"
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
        (DAY, "F", code_of(device=6, level=Level.WATCH, alarms=(AlarmName.NOVELTY,))),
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
    office.type_in(code_of(serial=50), DAY, "A")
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
        ("XX", [("unclear", None, "Investigate")]),
        ("X X e e e e e e", [("unclear", None, "Investigate")]),
        ("X X . . . . . .", [("site", f"Site {site}", "Send a technician") for site in (0, 1)]),
    ],
)
def test_a_rise_is_put_down_to_a_site_or_to_the_bundle(office, sites, expected):
    """A word is a site: X has risen, . is well, ? has no estimate, e was seen earlier, and o is overdue."""
    readings = {"X": FAULTY, "?": Reading(bundle_tag=HEALTHY.bundle_tag)}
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
    aged = {"alarms": (AlarmName.HARM,), "suspect": None, "direction": None}
    office.add(*((DAY, f"Site {n}", code_of(FAULTY, device=n, **(aged if n > 1 else {}))) for n in (1, 2, 3)))
    steps = [device["next_step"] for device in office.report()["devices"]]
    assert steps == ["Send a technician", "Plan retraining", "Plan retraining"]


def test_a_site_typed_in_another_case_is_one_site(office):
    sites = ["St Mary", "ST MARY", "St Mary"]
    office.add(*((DAY, site, code_of(FAULTY, device=number)) for number, site in enumerate(sites, 1)))
    report = office.report()
    assert {device["site"] for device in report["devices"]} == {"St Mary"}
    assert report["findings"][0]["scope"] == "unclear"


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


def test_a_real_fault_reaches_the_report_by_name(office, tmp_path):
    bundle = bundles.build(tmp_path / "model")
    for device in (1, 2, 3):
        x, _ = bundles.patients(220, seed=10 + device)
        data = Dataset({"x": bundles.in_fahrenheit(x) if device == 2 else x}, *[np.arange(len(x))] * 2)
        summary = replay_dataset(Scorer(bundle), data).summary
        office.type_in(
            encode(paper_reading(summary, device=device, serial=1, running=True)), DAY, f"S{device}"
        )
    report = office.report("--bundle", bundle.folder)
    assert [device["status"] for device in report["devices"]] == ["ALERT", "OK", "OK"]
    (finding,) = report["findings"]
    assert (finding["action"], finding["site"]) == ("Send a technician", "S2")
    assert '"temp", above its usual range' in finding["evidence"]


def test_the_commands_in_the_manual_run(office):
    page = (Path(__file__).parents[2] / "docs/quality-manager.md").read_text(encoding="utf-8")
    Path("visits.csv").write_text(re.search(r"```csv\n(.*?)```", page, re.DOTALL)[1], encoding="utf-8")
    commands = re.findall(r"^nightround fleet (.*)", page.replace("\\\n", ""), re.MULTILINE)
    assert {command.split()[0] for command in commands} == set(fleet.commands)
    for command in commands:
        office.run(*shlex.split(command, comments=True))
