"""Times `fleet add` and `fleet report` as whole processes on a made-up fleet, and the page in Chromium.

python -m benchmarks.fleet [--devices 2000] [--visits 50] [--keep FOLDER]

One bundle's error rises everywhere, a few sites have a faulty sensor, and one copy in ten has a mistake.
"""

import argparse
import csv
import os
import random
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from itertools import product
from pathlib import Path

from benchmarks.paper_code import miswritten
from nightround.report.code import CodedEpisode, CodedTotals, Reading, encode
from nightround.vocabulary import Level
from tests.support.browser import chromium, find_chromium

LAST_DAY = date(2025, 12, 15)
DAYS_BETWEEN_VISITS = 30
DEVICES_AT_A_SITE = 3
AGEING_BUNDLE, OTHER_BUNDLE = "7C21", "3F9A"
TOWNS = ["Alder", "Birch", "Cedar", "Elm", "Fern", "Hazel", "Ivy", "Larch", "Maple", "Oak", "Rowan", "Yew"]
SITES = [
    f"{town}{ending} {kind}"
    for kind, ending, town in product(
        ["General", "Clinic", "Infirmary", "Hospital", "Hospice", "Surgery", "Royal", "District"],
        ["field", "ford", "bury", "wood", "dale", "mouth", "bridge"],
        TOWNS,
    )
]


def site_of(device):
    place = (device - 1001) // DEVICES_AT_A_SITE
    lap, name = divmod(place, len(SITES))
    return place, f"{SITES[name]} {lap + 1}" if lap else SITES[name]


def readings(rng, device, visits):
    """One for each visit. An ageing bundle's error creeps up, and a sensor's fault comes at once."""
    place, _ = site_of(device)
    ages = (place % 6, device % DEVICES_AT_A_SITE) in ((1, 0), (4, 1))
    faults = (1, 0) * (place % 97 == 2 and device % 3 > 0) or (2,) * (device % 41 == 0)
    sessions, totals, episodes, was_faulty = 0, CodedTotals(device % 128, "0.2"), (), False
    for left in reversed(range(visits)):
        faulty, seen = left in faults, rng.randrange(100, 200)
        rise = rng.gauss(0, 0.18) + ages * max(0, 1.9 - left / 5) + faulty * rng.uniform(1.6, 2.6)
        alarms = ("harm",) * (rise > 0.9) + ("novelty",) * faulty
        if alarms and not was_faulty:
            suspect = {"suspect": 5, "direction": "above"} if faulty else {}
            episodes += (CodedEpisode(sessions + 1, 0, 0, rise, "harm", Level.ALERT, **suspect),)
        episodes = tuple(each._replace(days_ago=each.days_ago + DAYS_BETWEEN_VISITS) for each in episodes)
        if alarms or was_faulty:
            *earlier, latest = episodes
            length = latest.sessions + seen * bool(alarms)
            latest = latest._replace(sessions=length, peak_rise=max(latest.peak_rise, rise))
            episodes = (*earlier, latest._replace(state="open" if alarms else "over"))
        sessions, was_faulty, estimate = sessions + seen, bool(alarms), 0.28 + 0.05 * rise
        totals = totals._replace(
            days=totals.days + DAYS_BETWEEN_VISITS, rise_sum=totals.rise_sum + rise * seen
        )
        yield Reading(
            device=device,
            bundle_tag=AGEING_BUNDLE if ages else OTHER_BUNDLE,
            serial=sessions,
            level=Level.ALERT if alarms else Level.OK,
            running=True,
            alarms=alarms,
            sessions=sessions,
            limit=0.33,
            reference_error=0.28,
            estimated_error=estimate,
            error_low=estimate - 0.025,
            error_high=estimate + 0.025,
            totals=totals,
            episodes=episodes,
        )


def write_visits(path, devices, visits, seed=0):
    rng = random.Random(seed)
    fleet = {device: readings(rng, device, visits) for device in range(1001, 1001 + devices)}
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["date", "site", "code"])
        for left, (device, history) in product(reversed(range(visits)), fleet.items()):
            place, site = site_of(device)
            days_ago = DAYS_BETWEEN_VISITS * left + place * 7 % 28 + 120 * (place % 23 == 5)
            code = encode(next(history)).replace("-", "")
            copy = miswritten(rng, code, [rng.randrange(len(code))]) if rng.random() < 0.1 else code
            writer.writerow([LAST_DAY - timedelta(days=days_ago), site, copy])


def time_command(folder, *arguments):
    started = time.perf_counter()
    command = [sys.executable, "-m", "nightround", *arguments]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed")
    seconds, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    print(
        f"{' '.join(arguments)[:44]:<46}{seconds:6.2f} s {cpu:6.2f} s of CPU {usage.ru_maxrss / 1024:5.0f} MB"
    )


def time_page(page):
    with chromium() as browser:
        steps = {
            f"open the page ({page.stat().st_size / 1e6:.1f} MB)": lambda: browser.open(page),
            "search": lambda: browser.type("#search", "oak"),
            "open a device": lambda: browser.click("#devices .link"),
        }
        for name, step in steps.items():
            started = time.perf_counter()
            step()
            browser.evaluate("new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)))")
            print(f"{name:<46}{time.perf_counter() - started:6.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, default=2000)
    parser.add_argument("--visits", type=int, default=50)
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the files")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch, "fleet")
        folder.mkdir()
        write_visits(folder / "visits.csv", arguments.devices, arguments.visits)
        print(f"{arguments.devices:,} devices, {arguments.devices * arguments.visits:,} codes")
        code, report = encode(Reading(device=1)), ["fleet", "report", "--as-of", str(LAST_DAY)]
        time_command(folder, "fleet", "add", "visits.csv")
        time_command(folder, *report)
        time_command(folder, *report[:2], "--json", "--csv=a.csv", "--history-csv=b.csv", *report[2:])
        time_command(folder, "fleet", "add", code, "--date=today", "--site=Oakfield")
        time_command(folder, "decode", code)
        if find_chromium():
            time_page(folder / "fleet.html")


if __name__ == "__main__":
    main()
