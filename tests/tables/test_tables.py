import gzip
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nightround.errors import NightroundError
from nightround.tables import read_table


def table(text, wanted=(), **options):
    return read_table(io.BytesIO(text.encode()), wanted, **options)


@pytest.mark.parametrize("wanted", [(), ("heart rate", "temp")])
@pytest.mark.parametrize(
    "text",
    [
        "heart rate,temp\n1080,36.5\n90,\n",
        "\ufeffHeart_Rate;TEMP\r\n1080;36,5\r\n90;NA\r\n",
        "heart rate\ttemp\r1080\t36.5\r90\tn/a",
        'Ward export, January;\n;\n\nheart rate;temp;\n"1.080";36,5;\n;;\n90;;\n',
        "sep=;\nheart rate;temp\n1 080;36,5\n90;-\n",
        'Export\nby Ann\nof ward 3\n heart rate , temp \n"1,080", "36.5"\n90, NaN\n',
        ",heart rate,temp\n0,1080,36.5\n,heart rate,temp\n1,90,\n",
        'heart rate,temp\n1080,"36,5"\n90,\n',
        "heart rate,temp\n-,-\n1080,36.5\n90,\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text, wanted):
    read = table(text, wanted)
    assert len(read.columns) == 2
    np.testing.assert_array_equal(read.numbers("heart rate"), [1080, 90])
    np.testing.assert_array_equal(read.numbers("temp"), [36.5, np.nan])


def test_rows_know_their_lines():
    assert table('title\n\na,b\n1,"two\nlines"\n\n3,4\n').lines == [4, 7]


def test_a_label_that_other_rows_share_is_no_summary():
    assert len(table("knee,age\ntotal,70\npartial,61\ntotal,66\n")) == 3


def test_a_single_column_may_have_decimal_commas():
    assert table("p\n0,5\n0,25\n", ["p"]).numbers("p").tolist() == [0.5, 0.25]


def test_an_exact_name_wins_over_one_that_differs_in_case():
    assert table("T,t\n1,2\n").text("t") == ["2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\n1,234;5\n", "line 2, column 'a': '1,234' could have three decimals"),
        ("a;b\n1,5;1\n2.5;1\n", "line 3, column 'a': '2.5' is not a number"),
        ("a,b\n1,2\n1_2,3\n", "line 3, column 'a': '1_2' is not a number"),
        ("a,b\n1,2\n1,2,3\n", "line 3: it has 3 cells"),
        ("a,b\n1,2\n1\n", "line 3: it has 1 cells"),
        ('a,b\n1,2\n"3,4\n5,6\n', "line 3: a quotation mark"),
        ("id,a,b\nx,1,2\nTotal:,1,2\n", "line 3, the last row: its first cell marks a summary"),
        ("a,a\n1,2\n", "2 columns named 'a'"),
        ("c,b\n1,2\n", "no column 'a'.*'c', 'b'"),
        ("\n,,\n", "no column|empty"),
        ("", "is empty"),
    ],
)
def test_what_cannot_be_read_is_named(text, message):
    with pytest.raises(NightroundError, match=message):
        table(text, ["a", "b"]).numbers("a")


@pytest.mark.parametrize("text", ["a,b\nSmith,2\n", "Smith,2\nJones,3\n", 'a,b\n"Smith,2\n'])
def test_a_private_table_is_never_quoted(text):
    with pytest.raises(NightroundError) as refusal:
        table(text, ["a"], private=True).numbers("a")
    assert "Smith" not in str(refusal.value)


def test_a_lenient_read_keeps_the_good_rows():
    read = table("a,b\n1\n1,2,3\n4,5\n", ["a"], lenient=True)
    assert (read.text("b"), list(read.skipped)) == (["", "5"], [3])


def test_the_size_limit_counts_unpacked_bytes(tmp_path):
    path = tmp_path / "data.csv.gz"
    path.write_bytes(gzip.compress(b"a,b\n" + b"1,2\n" * 1000))
    assert len(read_table(path)) == 1000
    with pytest.raises(NightroundError, match="larger than"):
        read_table(path, max_bytes=2000)


def test_another_encoding_is_refused_with_the_fix():
    with pytest.raises(NightroundError, match="CSV UTF-8"):
        read_table(io.BytesIO("site\nZürich\n".encode("cp1252")))


CELLS = ["1", "-2.5", "2,5", "1.234", "1,234", "1e3", "", " ", "NA", "n/a", "1_2", "1|2", "#3", "1 000", "x"]


@settings(max_examples=400)
@given(st.sampled_from(",;\t"), st.lists(st.tuples(*[st.sampled_from(CELLS)] * 2), min_size=1, max_size=3))
def test_a_block_is_its_columns_side_by_side(separator, rows):
    lines = [separator.join(f'"{cell}"' for cell in row) for row in [("a", "b"), *rows]]
    read = table("\n".join(lines), ["a", "b"])
    try:
        expected = np.column_stack([read.numbers("b"), read.numbers("a")])
    except NightroundError:
        with pytest.raises(NightroundError):
            read.block(["b", "a"])
    else:
        np.testing.assert_array_equal(read.block(["b", "a"]), expected)
