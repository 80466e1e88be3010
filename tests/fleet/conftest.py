import csv
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from nightround.cli import cli


class Office:
    """The quality manager's folder, and the commands in it."""

    def run(self, *arguments, typed=None, status=0):
        result = CliRunner().invoke(cli, ["fleet", *map(str, arguments)], input=typed, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def type_in(self, code, day="2025-03-25", site="St Mary"):
        return self.run("add", code, "--date", day, "--site", site).stdout

    def add_text(self, text, *options, status=0):
        Path("visits.csv").write_bytes(text.encode())
        return self.run("add", "visits.csv", *options, status=status).output

    def add(self, *visits):
        """Each is a day, a site and a code."""
        with Path("visits.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("date", "site", "code"), *visits])
        return self.run("add", "visits.csv").stdout

    def entries(self):
        return json.loads(self.run("log", "--json").stdout)["entries"]

    def visits(self):
        return [(entry["visited"], entry["site"], entry["code"]) for entry in self.entries()]

    def report(self, *options, day="2025-04-01"):
        return json.loads(self.run("report", "--json", "--as-of", day, *options).stdout)


@pytest.fixture
def office(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NIGHTROUND_LEDGER", raising=False)
    monkeypatch.setenv("LOGNAME", "ann")
    return Office()
