"""A ledger as release 0.2 stored it, with the codes of a year of real daemons. Never remake it."""

import shutil
from pathlib import Path


def test_a_ledger_of_format_2_keeps_its_episodes_names_and_investigations(office):
    shutil.copy(Path(__file__).parents[1] / "formats/2/fleet.db", "fleet.db")
    report = office.report("--from=2025-01-01", day="2025-12-31")
    first = report["episodes"][0]
    assert (len(report["episodes"]), len(office.entries())) == (10, 51)
    assert (first["first_session"], first["sessions"], first["suspect"]) == (833, 108, "temp")
    assert (first["disposition"], first["cause"]) == ("investigated", "Thermometer set to Fahrenheit")
    assert sum(device["period_sessions"] for device in report["devices"]) == 13_628
