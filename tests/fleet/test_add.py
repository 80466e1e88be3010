import json
from pathlib import Path

import pytest

from tests.support.paper import FAULTY, code_of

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


def test_the_same_code_twice_changes_nothing(office):
    assert office.add(*CLEAN, CLEAN[0]) == "2 codes added, 1 already there.\n"
    before = Path("fleet.db").read_bytes()
    assert office.add(*CLEAN) == "0 codes added, 2 already there.\n"
    assert "Already entry 1" in office.type_in(ONE.lower()[:-1] + "?", *CLEAN[0][:2])
    assert "Stale serial: the same code is entry 1, from 4 Mar 2025" in office.type_in(ONE, "2025-06-01")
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
