"""The report and the visit sheet, in a real browser."""

import shutil
import subprocess

import pytest

from benchmarks.fleet import LAST_DAY, write_visits
from nightround.report.code import Reading, encode
from tests.support.browser import chromium
from tests.support.paper import EVENTFUL, code_of

NUMBERS = "#devices td:nth-child(2) button"


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def report(office, browser, tmp_path):
    """Of 150 devices, open in the browser."""
    write_visits(tmp_path / "visits.csv", devices=150, visits=4)
    office.run("add", "visits.csv")
    report = office.report(day=LAST_DAY)
    browser.open("fleet.html")
    yield report
    assert browser.fetched == browser.errors == []


def printed_pages(browser):
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not on the PATH")
    browser.pdf("printed.pdf")
    text = subprocess.run(
        ["pdftotext", "-layout", "printed.pdf", "-"], capture_output=True, check=True
    ).stdout
    return text.decode().split("\f")[:-1]


def numbers(devices):
    return [str(device["device"]) for device in devices]


def test_the_ranking_unfolds_filters_and_searches(report, browser):
    devices = report["devices"]
    assert browser.texts(NUMBERS) == numbers(devices[:25])
    browser.click("#ranking .more")
    assert browser.texts(NUMBERS) == numbers(devices)
    browser.click(".tiles .OVERDUE")
    assert browser.texts(NUMBERS) == numbers(each for each in devices if each["days_overdue"]) != []
    browser.click("#clear")
    browser.type("#search", "CEDARFIELD")
    assert sorted(browser.texts(NUMBERS)) == ["1007", "1008", "1009"]
    browser.click("#findings .bundle button")
    assert browser.texts(NUMBERS) == numbers(each for each in devices if each["bundle_tag"] == "7C21")


def test_a_device_opens_with_its_own_history(report, browser):
    (device,) = (each for each in report["devices"] if each["device"] == 1007)
    browser.type("#search", "1007")
    browser.click(NUMBERS)
    assert browser.texts("dialog h2") == ["Device 1007, Cedarfield General ALERT"]
    assert browser.texts("dialog td:first-child") == [visit["visited"] for visit in device["history"][::-1]]
    above_the_limit = browser.evaluate(
        "[...document.querySelectorAll('dialog circle')].map(dot =>"
        " dot.cy.baseVal.value < document.querySelector('dialog .limit').getBBox().y)"
    )
    assert above_the_limit == [False, False, True, True]


def test_the_trend_ends_above_the_limit_only_where_the_error_does(report, browser):
    sides = browser.evaluate(
        "[...document.querySelectorAll('#devices svg')].map(svg => Math.sign("
        "svg.querySelector('.limit').getPointAtLength(0).y - svg.querySelector('circle').cy.baseVal.value))"
    )
    assert sides == [(device["rise"] > 1) - (device["rise"] < 1) for device in report["devices"]]


def test_paper_has_every_device_that_needs_attention_and_says_what_it_lacks(report, browser):
    pages = printed_pages(browser)
    text = "".join(pages)
    assert all(f" {number} " in text for number in numbers(report["devices"][:100]))
    assert "The remaining devices are OK" in text
    assert "Plan retraining" in pages[0]
    assert sum("Last visit" in page for page in pages) > 1
    assert "All bundles" not in text


def test_a_phone_does_not_scroll_sideways(report, browser):
    browser.open("fleet.html", width=400)
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_names_and_notes_that_look_like_html_stay_text(office, browser):
    site = """</script><img src=x onerror="alert(1)"><!-- &amp; {{7*7}} '"""
    office.add(
        ("2024-03-25", site, code_of(EVENTFUL)),
        ("2024-03-26", site, "<i>no</i> access"),
        ("2025-03-25", "B", code_of(device=2)),
    )
    office.run("note", 1, "--why", site, "--by", "<i>Ann</i>")
    office.run("investigated", "1-episode1", "--cause", site, "--action", site)
    office.report()
    browser.open("fleet.html")
    for place in ("#devices", "#findings", "#overdue", "#remarks", "#episodes", "#exposure", "#missed"):
        assert site in browser.texts(f"{place} bdi")
    browser.click("#findings button")
    assert browser.texts(NUMBERS) == ["1042"]
    browser.click(NUMBERS)
    assert browser.texts("dialog li")[-1].endswith(site)
    assert browser.evaluate("document.querySelectorAll('img, i').length") == 0
    assert browser.fetched == browser.errors == []


def test_devices_with_no_estimate_or_no_code_open_too(office, browser):
    office.type_in(encode(Reading(device=1)), "today")
    office.run("assign", 2, "--site", "Elmwood")
    office.report(day="today")
    for row, said in ((1, "The monitor was not running."), (2, "No code has come from this device.")):
        browser.open("fleet.html")
        browser.click(f"#devices tr:nth-child({row}) button")
        assert browser.texts("dialog li")[0] == said
        assert browser.errors == []


def test_the_visit_sheet_is_one_page_with_a_box_for_each_character(office, browser):
    office.run("sheet")
    browser.open("visit-sheet.html")
    assert len(browser.texts("section:first-of-type .box")) == len(code_of(EVENTFUL).replace("-", ""))
    assert len(printed_pages(browser)) == 1
