import json
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest

from nightround.report.code import lines_of
from tests.support.paper import EVENTFUL, FAULTY, code_of

ONE, TWO = code_of(device=1), code_of(FAULTY, device=2)
CLEAN = [("2025-03-04", "St Mary", ONE), ("2025-03-25", "Zürich, Ost", TWO)]


@pytest.mark.parametrize(
    "text",
    [
        f'date,site,code\n2025-03-04,St Mary,{ONE}\n2025-03-25,"Zürich, Ost",{TWO}\n',
        f"\ufeffVisits, Q1;;\r\n;;\r\nVisit Date;SITE;Code\r\n04.03.2025;St Mary;{ONE}\r\n;;\r\n"
        f"25.03.2025;Zürich, Ost;{TWO}\r\n",
        f"Code\tHospital\tVisited\tDevice\n{ONE.lower()}\t St\xa0 Mary \t3/4/25\t1.0\n"
        f"{TWO}\tZu\u0308rich, Ost\t3/25/25\tSN-77",
        f"sep=;\nsite;day;Line 1;Line 2\nSt Mary;45720;{ONE[:29]};{ONE[30:]}\n"
        f"Zürich, Ost;25-Mar-25;{TWO[:29]};{TWO[30:]}\n",
        f'date;site;code\n04/03/2025;St Mary;"{ONE[:29]}\n{ONE[30:]}"\n25/03/2025;Zürich, Ost;{TWO}\n',
    ],
    ids=range(5),
)
def test_a_spreadsheet_imports_like_a_clean_file(office, text):
    assert office.add_text(text).endswith("2 codes added.\n")
    assert office.visits() == CLEAN


def test_the_same_visit_twice_changes_nothing(office):
    assert office.add(*CLEAN, CLEAN[0]) == "2 codes added, 1 already there.\n"
    before = Path("fleet.db").read_bytes()
    assert office.add(*CLEAN) == "0 codes added, 2 already there.\n"
    assert "Already entry 1" in office.type_in(ONE.lower()[:-1] + "?", *CLEAN[0][:2])
    assert 'entered under "St Mary"' in office.type_in(ONE, "2025-03-04", "Elmwood")
    assert Path("fleet.db").read_bytes() == before


def test_an_unreadable_row_is_named_and_the_others_are_kept(office):
    rows = {
        f"2025-03-04,St Mary,{ONE},1": None,
        f"2025-03-04,St Mary,{TWO[:40]},": "line 3: REFUSED. The copy has 32 characters",
        f"04/03/2025,St Mary,{TWO},": "line 4: REFUSED. The date '04/03/2025' is ambiguous",
        f"2025-03-04,,{TWO},": "line 5: REFUSED. The site is missing",
        f"2025-03-04,St Mary,{TWO},7": "line 6: REFUSED. The code is from device 2, but the row says 7",
        f"2025-03-04,St Mary, Ost,{TWO},2": "line 7: REFUSED. It has 5 cells",
        f"2025-03-04,{'x' * 201},{TWO},": "line 8: REFUSED. The site is longer than 200",
    }
    said = office.add_text("\n".join(["date,site,code,device", *rows]), status=1)
    assert [message for message in rows.values() if message and message not in said] == []
    assert office.visits() == CLEAN[:1]


def test_a_workbook_imports_like_a_clean_file(office):
    book, three = openpyxl.Workbook(), code_of(EVENTFUL, device=3)
    book.active.append(["How to fill this in"])
    for title, rows in {
        "Early": [[datetime(2025, 3, 4, 9, 30), "St Mary", 1, *lines_of(ONE)]],
        "Late": [["25 Mar 2025", "Zürich, Ost", 2.0, *lines_of(TWO)], [45741, None, 3, *lines_of(three)]],
    }.items():
        sheet = book.create_sheet(title)
        for row in (["Visits"], [], ["Date", "Site", "Device", "Line 1", "Line 2", "Line 3"], *rows):
            sheet.append(row)
    sheet.merge_cells("B4:B5")
    sheet.append([45741, "Elmwood", 4, "V7Z6 CJTW"])
    sheet.append(["Total", None, "=COUNT(C4:C6)"])
    book.save("visits.xlsx")
    said = office.run("add", "visits.xlsx", status=1).stdout
    assert "visits.xlsx, sheet Late, line 6: REFUSED" in said
    assert said.endswith("3 codes added, 1 refused.\n")
    assert office.visits() == [*CLEAN, ("2025-03-25", "Zürich, Ost", three)]


def test_a_file_that_is_no_workbook_is_named(office):
    Path("visits.xlsx").write_text("date,site,code\n")
    assert "visits.xlsx is damaged" in office.run("add", "visits.xlsx", status=1).output
    assert "Cannot read absent.xlsx" in office.run("add", "absent.xlsx", status=1).output


@pytest.mark.parametrize(
    "cells",
    ["no access,", "NO ACCESS,", ",Ward closed until 3rd May", "n/a,", "-,", "Away for repair (RMA 4411),"],
)
def test_a_visit_with_no_code_is_kept_once_as_missed_and_a_total_is_passed_over(office, cells):
    rows = [f"2025-03-04,St Mary,{ONE},", "Subtotal,1,,", f"2025-03-05,Elmwood,{cells}", "Total:,,2 visits,"]
    for _ in range(2):
        assert "line 4: no code" in office.add_text(
            "\n".join(["date,site,code,note", *rows, "Signed: Ann,,,"])
        )
    (missed,) = office.report()["missed_visits"]
    assert missed == {"visited": "2025-03-05", "site": "Elmwood", "device": None, "why": cells.strip(",")}


def test_a_blank_code_with_no_reason_is_refused(office):
    assert "The code is missing" in office.add_text("date,site,code\n2025-03-04,St Mary,\n", status=1)


@pytest.mark.parametrize(
    ("known", "site", "is_queried"),
    [
        ("St Mary", "St Marty", True),
        ("St Mary", "St Mary's", True),
        ("Elmwood Clinic", "Elmwood Cilnic", True),
        ("Zürich, Ost", "ZURICH OST", False),
        ("Ward 2 East", "Ward 3 East", False),
        ("Clinic B", "Clinic C", False),
        ("Klinik II", "Klinik III", False),
        ("RVH", "RVI", False),
    ],
)
def test_a_name_that_is_nearly_another_sites_is_queried_until_it_is_assigned(office, known, site, is_queried):
    office.type_in(ONE, site=known)
    assert (f'is nearly "{known}"' in office.type_in(TWO, site=site)) == is_queried
    office.run("assign", 1, "--site", known)
    office.run("assign", 2, "--site", site)
    assert "nearly" not in office.run("log").stdout


def test_options_stand_in_for_columns_and_settle_dates(office):
    assert "no column 'date'" in office.add_text(f"code\n{ONE}\n", status=1)
    assert not Path("fleet.db").exists()
    office.add_text(f"code\n{ONE}\n", "--date", "04/03/2025", "--dates", "dmy", "--site", "St Mary")
    assert office.visits() == CLEAN[:1]


def test_a_correction_is_shown_and_the_copy_is_kept(office):
    copy = code_of(FAULTY).replace("CJTW", "CTJW")
    assert "Corrected line 1, group 2: CTJW should be CJTW." in office.add(("2025-03-04", "St Mary", copy))
    (entry,) = office.entries()
    assert (entry["written"], entry["code"], entry["source"]) == (copy, code_of(FAULTY), "visits.csv, line 2")


def test_with_no_argument_it_asks_until_it_understands(office):
    said = office.run("add", typed=f"{ONE[:29]}\n{ONE[30:]}\n04/03/2025\n4 March 2025\nSt Mary\n").output
    assert "ambiguous" in said
    assert office.visits() == CLEAN[:1]


def test_a_typed_code_is_never_given_a_date_by_default(office):
    assert "--date and --site" in office.run("add", ONE, status=1).output


@pytest.mark.parametrize("order", [1, -1])
def test_a_serial_that_went_back_is_flagged_whichever_visit_is_entered_first(office, order):
    visits = [(code_of(serial=30), "2025-01-10"), (code_of(serial=20), "2025-03-10")]
    first, second = (office.type_in(*visit) for visit in visits[::order])
    assert "Stale" not in first
    assert "Stale serial: 20 on 10 Mar 2025, after 30 on 10 Jan 2025" in second


def test_old_visits_entered_late_are_not_stale(office):
    office.type_in(code_of(serial=30), "2025-03-10")
    assert "flagged" not in office.type_in(code_of(serial=20), "2025-01-10", "ST MARY")


def test_a_number_seen_at_another_site_is_flagged(office):
    office.type_in(code_of(serial=20), "2025-01-10")
    assert 'the visit before was at "St Mary"' in office.type_in(code_of(serial=30), site="Elmwood")


def test_zero_and_unregistered_numbers_are_unassigned(office):
    assert "Unassigned device number" in office.type_in(code_of(device=0))
    assert "Unassigned" not in office.type_in(code_of(device=5))
    Path("devices.csv").write_text("Device No;Site\n1.042;St Mary\nseven;St Mary\n", encoding="utf-8")
    assert (
        "line 3: REFUSED. 'seven' is not a device number"
        in office.run("assign", "devices.csv", status=1).stdout
    )
    assert "Unassigned" not in office.type_in(code_of(device=1042))
    assert "6 is not in the register" in office.type_in(code_of(device=6))


def test_json_tells_what_became_of_each_row(office):
    text = (
        f"date,site,code,notes\n2025-03-04,St Mary,{code_of(device=0)},New cable\n2025-03-04,St Mary,ABCD\n"
    )
    result = json.loads(office.run("add", "-", "--json", typed=text, status=1).stdout)
    assert (result["added"], result["flagged"], result["refused"]) == (1, 1, 1)
    assert result["entries"][0]["flags"][0]["kind"] == "unassigned"
    assert result["refusals"][0]["source"] == "standard input, line 3"
    assert office.entries()[0]["remarks"][0]["why"] == "New cable"


def test_a_site_name_cannot_drive_the_terminal(office):
    office.type_in(ONE, site="St\x1b[2J\nMary\u202e")
    assert office.visits()[0][1] == "St [2J Mary"
