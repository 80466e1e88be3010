from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nightround.errors import NightroundError
from nightround_fleet.dates import DateReader


def read(*cells, order=None):
    reader = DateReader(cells, order)
    return [reader.read(cell) for cell in cells]


@pytest.mark.parametrize(
    "cell",
    [
        *("2025-03-04", "2025/3/4", "2025.03.04", "20250304", "2025-03-04T23:30:00+01:00", "2025-03-04 0:00"),
        *(
            "04.03.2025",
            "4.3.25",
            "4. 3. 2025",
            "04-Mar-25",
            "4 MARCH 2025",
            "4th of March, 2025",
            "04MAR2025",
        ),
        *("Mar 4, 2025 9:15 AM", "Tuesday, March 4, 2025", "2025-Mar-04", "2025年3月4日", "45720", "45720,5"),
    ],
)
def test_a_spelling_with_one_meaning_is_read(cell):
    assert read(cell) == [date(2025, 3, 4)]


@given(
    st.lists(st.dates(date(2001, 1, 1), date(2025, 12, 31)), min_size=1, max_size=4),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m-%d-%y", "%y-%m-%d", "%d.%m.%y", "%d-%b-%y"]),
)
def test_a_column_in_one_spelling_is_read_rightly_or_named(days, spelling):
    cells = [day.strftime(spelling) for day in days]
    reader = DateReader(cells)
    for cell, day in zip(cells, days, strict=True):
        try:
            outcome = reader.read(cell)
        except NightroundError as error:
            outcome = "ambiguous" if "is ambiguous" in str(error) else error
        assert outcome in (day, "ambiguous")


@pytest.mark.parametrize(("witness", "month"), [("25/03/2025", 3), ("3/25/25", 4)])
def test_one_row_settles_the_order_and_says_so(witness, month):
    reader = DateReader(["04/03/2025", witness])
    assert reader.read("04/03/2025").month == month
    assert repr(witness) in reader.inferences[0]


@pytest.mark.parametrize("others", [[], ["25/03/2025", "03/25/2025"], ["25.03.2025"], ["25 Mar 2025"]])
def test_no_evidence_or_contrary_evidence_settles_nothing(others):
    with pytest.raises(
        NightroundError, match=r"'04/03/2025' is ambiguous.*4 Mar 2025 or 3 Apr 2025.*--dates"
    ):
        read("04/03/2025", *others)


def test_the_order_can_be_given_and_is_then_kept_to():
    assert read("04/03/25", "2025-04-03", "3 Apr 25", order="mdy") == [date(2025, 4, 3)] * 3
    with pytest.raises(NightroundError, match="not a date written month first"):
        read("25/03/2025", order="mdy")


@pytest.mark.parametrize(
    ("cell", "problem"),
    [
        ("", "missing"),
        ("2025-02-30", "not a date"),
        ("March 2025", "not a date"),
        ("25/3/205", "not a date"),
        ("1/" + "9" * 40 + "/2025", "not a date"),
        ("1970-01-01", "too long ago"),
        (str(date.today() + timedelta(days=9)), "in the future"),
    ],
    ids=range(7),
)
def test_what_is_no_visit_date_is_named(cell, problem):
    with pytest.raises(NightroundError, match=problem):
        read(cell)
