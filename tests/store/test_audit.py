import json
import re
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from nightround.audit import EXPECTED
from nightround.cli import cli
from nightround.report.code import FIELDS
from nightround.report.published import Published
from nightround.service.settings import Settings
from nightround.store.schema import MEANINGS

DOCS = Path(__file__).parents[2] / "docs"


def audit(state, *options):
    return CliRunner().invoke(cli, ["audit", "--state", str(state), *options])


def keys_in(value, prefix):
    for item in value if isinstance(value, list) else [value]:
        for key, inner in item.items() if isinstance(item, dict) else ():
            yield prefix + key
            by_name = key in ("alarms", "excursions", "judged", "sums") and isinstance(inner, dict)
            yield from keys_in(list(inner.values()) if by_name else inner, f"{prefix}{key}.")


def test_every_stored_field_is_listed_with_its_meaning_and_nothing_is_changed(state):
    before = {file: file.read_bytes() for file in state.iterdir()}
    result = audit(state, "--json")
    report = json.loads(result.output)
    assert (result.exit_code, report["ok"], report["smallest_pool"]) == (0, True, 11)
    assert {file: file.read_bytes() for file in state.iterdir()} == before
    assert {file["name"] for file in report["files"]} == {file.name for file in before}

    fields = {field["name"]: field for file in report["files"] for field in file["fields"]}
    assert [name for name, field in fields.items() if not field["meaning"]] == []
    with closing(sqlite3.connect(state / "nightround.db")) as db:
        columns = "SELECT t.name || '.' || c.name FROM sqlite_master t, pragma_table_info(t.name) c"
        stored = {name for (name,) in db.execute(columns)}
        for table, column in (("series", "snapshot"), ("device", "record")):
            (text,) = db.execute(f"SELECT {column} FROM {table}").fetchone()
            stored |= set(keys_in(json.loads(text), f"{table}.{column}."))
        stored |= {
            f"sums.{name}" for (sums,) in db.execute("SELECT sums FROM pools") for name in json.loads(sums)
        }
    assert stored | set(keys_in(json.loads(before[state / "summary.json"]), "")) <= fields.keys()
    assert fields["series.snapshot.cohorts.total"]["smallest_pool"] > 11

    text = audit(state).output
    assert all(field.name in text for field in FIELDS)
    promised = (DOCS / "privacy-officer.md").read_text()
    assert re.sub(r"\d files", "6 files", text.splitlines()[-1]) in promised


def sql(*statements):
    def tamper(state):
        with closing(sqlite3.connect(state / "nightround.db", isolation_level=None)) as db:
            db.create_function("crc", 1, lambda text: zlib.crc32(text.encode()))
            for statement in statements:
                db.execute(statement)

    return tamper


def in_snapshot(path, value):
    change = f"UPDATE series SET snapshot = json_set(snapshot, '$.{path}', {value})"
    return sql(change, "UPDATE series SET checksum = crc(snapshot)")


def append(name, content=b"SECRET"):
    def tamper(state):
        with (state / name).open("ab") as file:
            file.write(content)

    return tamper


def in_summary(state):
    file = state / "summary.json"
    file.write_text(file.read_text().replace('"sessions":{', '"sessions":{"last":"SECRET",'))


TAMPERINGS = {
    "a stray file": append(".notes"),
    "a folder": lambda state: (state / "cache").mkdir(),
    "a link": lambda state: (state / "alerts.log").symlink_to("lease"),
    "a false journal": append("nightround.db-journal"),
    "a false draft": append("summary.json.new"),
    "a filled lease": append("lease"),
    "a log line": append("alerts.log", b"2030-01-01 patient SECRET\n"),
    "a field in the summary": in_summary,
    "bytes after the database": append("nightround.db"),
    "a readable database": lambda state: (state / "nightround.db").chmod(0o644),
    "a writable summary": lambda state: (state / "summary.json").chmod(0o666),
    "a table": sql("CREATE TABLE visits AS SELECT 'SECRET'"),
    "a dropped table": sql(
        "PRAGMA auto_vacuum = INCREMENTAL", "CREATE TABLE visits (x)", "DROP TABLE visits"
    ),
    "a column": sql("ALTER TABLE pools ADD note DEFAULT 'SECRET'"),
    "a time of day": sql("UPDATE pools SET day = day || ' 09:41'"),
    "text for a number": sql("UPDATE pools SET first = 'SECRET' || first"),
    "a pool of one": sql("PRAGMA ignore_check_constraints = ON", "UPDATE pools SET sessions = 1, decoys = 0"),
    "another sum": sql("UPDATE pools SET sums = json_set(sums, '$.SECRET', json('[1]'))"),
    "a recent pool of one": in_snapshot("cohorts[0].recent[0].sessions", 1),
    "a filled reserve": append("reserve"),
    "one outcome": in_snapshot("outcomes[0].cohorts[0].sessions", 1),
    "a field in the snapshot": in_snapshot("counts.last", "'SECRET'"),
}


@pytest.mark.parametrize("tamper", TAMPERINGS.values(), ids=TAMPERINGS)
def test_anything_unexpected_fails_the_audit_without_being_quoted(state, tamper):
    tamper(state)
    result = audit(state)
    assert result.exit_code == 1
    assert "UNEXPECTED" in result.output
    assert "SECRET" not in result.output


def test_the_format_page_names_every_file_column_setting_and_published_field():
    named = set(re.findall(r"`([^`\n]+)`", (DOCS / "formats/state.md").read_text()))
    columns = [column for table in MEANINGS.values() for column in table]
    assert {*EXPECTED, *MEANINGS, *columns, *Settings.model_fields, *Published.model_fields} - named == set()
