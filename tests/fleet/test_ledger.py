import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from nightround_fleet import schema
from nightround_fleet.ledger import open_ledger
from tests.support.paper import FAULTY, code_of

STORED = Path(__file__).parents[1] / "formats/1"


def sql(statement):
    with closing(sqlite3.connect("fleet.db")) as db, db:
        return db.execute(statement).fetchall()


def test_a_void_and_a_note_record_who_when_and_why(office):
    office.type_in(code_of())
    office.run("note", 1, "--why", "Cable replaced")
    office.run("void", 1, "--why", "Wrong site", "--by", "Bo Li")
    (entry,) = office.entries()
    said = [(remark["kind"], remark["who"], remark["why"]) for remark in entry["remarks"]]
    assert said == [("note", "ann", "Cable replaced"), ("void", "Bo Li", "Wrong site")]
    assert 0 <= (datetime.now(UTC) - datetime.fromisoformat(entry["remarks"][1]["at"])).total_seconds() < 300
    assert "void by Bo Li" in office.run("log", 1042).stdout
    assert office.report()["devices"] == []


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [(("void", 9, "--why", "x"), "no entry 9"), (("void", 1, "--why", " "), "reason is missing")],
)
def test_a_remark_needs_an_entry_and_a_reason(office, arguments, problem):
    office.type_in(code_of())
    assert problem in office.run(*arguments, status=1).output
    assert office.entries()[0]["remarks"] == []


def test_a_voided_row_stays_void_when_its_file_comes_again_but_a_corrected_one_is_taken(office):
    office.add(("2025-03-04", "Wrong", code_of()))
    office.run("void", 1, "--why", "Wrong site")
    assert "voided, and stays so" in office.add(("2025-03-04", "Wrong", code_of()))
    office.add(("2025-03-04", "Right", code_of()))
    assert [(entry["site"], entry["void"]) for entry in office.entries()] == [
        ("Wrong", True),
        ("Right", False),
    ]


def test_an_entry_voided_by_mistake_can_be_typed_again(office):
    office.type_in(code_of())
    office.run("void", 1, "--why", "Oops")
    assert "Entry 2" in office.type_in(code_of())


@pytest.mark.parametrize(
    "table", ["entries", "remarks", "register", "investigations", "missed_visits", "bundles"]
)
@pytest.mark.parametrize(
    "change", ["UPDATE {} SET who = 'x'", "DELETE FROM {}", "REPLACE INTO {0} SELECT * FROM {0}"]
)
def test_no_row_can_be_changed_or_removed(office, table, change):
    office.add(("2025-03-04", "A", code_of(FAULTY)), ("2025-03-05", "A", "no access"))
    office.run("note", 1, "--why", "Seen")
    office.run("investigated", "1-alarm", "--cause=Cable", "--action=Replaced")
    office.run("bundle", STORED / "bundle")
    office.run("assign", 1042, "--site", "St Mary")
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        sql(change.format(table))


def test_an_older_ledger_is_migrated_and_a_newer_one_is_left_untouched(office, monkeypatch):
    office.type_in(code_of())
    with monkeypatch.context() as next_release:
        next_release.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, ["CREATE TABLE later (id)"]])
        assert len(office.entries()) == 1
    assert sql("SELECT count(*) FROM later") == [(0,)]
    before = Path("fleet.db").read_bytes()
    assert "newer release" in office.run("add", code_of(FAULTY), "--date=today", "--site=A", status=1).output
    assert Path("fleet.db").read_bytes() == before


def test_a_ledger_of_format_1_gives_every_figure_that_it_stored(office):
    shutil.copy(STORED / "fleet.db", "fleet.db")
    columns = [name for _, name, *_ in sql("PRAGMA table_info(entries)")]
    stored = sql("SELECT * FROM entries ORDER BY id")
    for entry, row in zip(office.entries(), stored, strict=True):
        assert {name: entry[name] for name in columns} == dict(zip(columns, row, strict=True))
    assert sql("PRAGMA user_version") == [(2,)]
    (device,) = office.report()["devices"]
    assert (device["concerns"], device["estimated_error"], device["visits"]) == (["ALERT"], 0.37, 2)


def test_a_file_that_is_no_ledger_is_refused_and_kept(office):
    assert "no ledger at fleet.db" in office.run("report", status=1).output
    sql("CREATE TABLE invoices (id)")
    assert "another program's database" in office.run("log", status=1).output
    Path("fleet.db").write_text("date,site,code\n" * 20)
    assert "cannot be used as a ledger" in office.run("assign", 1, "--site=A", status=1).output
    assert Path("fleet.db").read_text() == "date,site,code\n" * 20


def test_the_report_never_overwrites_the_ledger(office):
    office.type_in(code_of())
    assert "would be lost" in office.run("report", "--csv", "fleet.db", status=1).output
    assert len(office.entries()) == 1


def test_an_interrupted_write_leaves_nothing(office):
    def interrupted():
        with open_ledger(Path("fleet.db"), "write", "ann") as ledger:
            ledger.remark(1, "void", "Half done")
            raise KeyboardInterrupt

    office.type_in(code_of())
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert not office.entries()[0]["void"]


def test_people_who_import_at_once_enter_each_code_once(office):
    rows = (f"2025-03-04,St Mary,{code_of(device=device)}\n" for device in range(1, 301))
    Path("visits.csv").write_text("date,site,code\n" + "".join(rows))
    command = [sys.executable, "-m", "nightround", "fleet", "add", "visits.csv"]
    processes = [subprocess.Popen(command) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert len(office.entries()) == 300
