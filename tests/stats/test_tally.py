import numpy as np
import pytest

from nightround.stats.scores import Scores
from nightround.stats.tally import Layout, Tally, merge


@pytest.mark.parametrize(("sessions", "decoys"), [(1, 0), (10, 0), (1, 9), (20, -1)])
def test_there_is_no_tally_of_fewer_than_a_pool(sessions, decoys):
    with pytest.raises(ValueError, match="at least 11"):
        Tally(sessions, decoys, np.zeros(3))


@pytest.mark.parametrize("sums", [np.array([np.nan]), np.array([np.inf]), np.zeros((11, 3))])
def test_a_tally_holds_neither_rows_of_sessions_nor_poison(sums):
    with pytest.raises(ValueError, match="one row of finite sums"):
        Tally(11, 0, sums)


def test_tallies_merge_by_adding():
    merged = merge([Tally(11, 0, np.array([1.0, 2])), Tally(11, 10, np.array([3.0, 4]))])
    assert (merged.sessions, merged.decoys, merged.sums.tolist()) == (22, 10, [4, 6])


def test_a_layout_finds_the_parts_that_it_joined():
    parts = {"one": np.arange(4.0), "grid": np.arange(24.0).reshape(4, 2, 3), "none": np.zeros((4, 0))}
    layout = Layout({"one": (), "grid": (2, 3), "none": (0,)})
    rows = layout.join(parts)
    for name, part in parts.items():
        assert np.array_equal(layout.view(rows, name), part)
        assert np.array_equal(layout.view(rows.sum(axis=0), name), part.sum(axis=0))


def test_a_session_counts_once_however_many_records_it_has():
    values = np.array([1.0, 10, 2, 3])
    records = Scores(**dict.fromkeys(Scores.__annotations__, values[:, None]))
    assert records.by_session(np.array([0, 1, 0, 0])).risk.tolist() == [[2], [10]]
