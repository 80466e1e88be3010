"""The same records, in every form that data may take, read whole and in chunks."""

import gzip

import numpy as np
import pandas as pd
import pytest

from nightround.bundle.inputs import InputSpec
from nightround.bundle.specs import Columns, OutputSpec
from nightround.errors import NightroundError
from nightround_models.intake import DataReader
from nightround_models.intake.data import binary, sheets

ROWS = 300
READER = DataReader(
    [InputSpec(name="x", shape=(3,), channel_names=("temp", "smoker", "age"))],
    [OutputSpec(name="output", kind="classification", width=2, classes=("well", "ill"), tolerance=0.05)],
    Columns(inputs=("temp", "smoker", "age"), groups=("1", "2")),
)


@pytest.fixture(autouse=True)
def _small_files_count_as_long(monkeypatch):
    monkeypatch.setattr(sheets, "WORTH_PYARROW", 0)
    for module in (sheets, binary):
        monkeypatch.setattr(module, "PART_BYTES", 2000)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "temp": np.where(rng.random(ROWS) < 0.1, np.nan, rng.normal(37, 1, ROWS).round(2)),
            "smoker": rng.random(ROWS) < 0.3,
            "age": rng.integers(20, 90, ROWS),
            "y": rng.choice(["well", "ill"], ROWS),
            "subject": [f"P{row // 14}" for row in range(ROWS)],
            "session": np.arange(ROWS) // 7 % 2,
            "group": np.where(np.arange(ROWS) // 14 % 3, np.arange(ROWS) // 14 % 3, np.nan),
            "note": 'said "a, b"\nand left',
        }
    )


def arrays(table):
    plain = {name: np.array(column.tolist()) for name, column in table.items()}
    return {"x": np.column_stack([plain.pop(name) for name in ("temp", "smoker", "age")]), **plain}


def npy_folder(table, path):
    path.mkdir()
    for name, array in arrays(table).items():
        np.save(path / name, array)


def joined_exports(table, path):
    path.write_text(
        "Export\n\n" + table[:150].to_csv(index=False) + ",,,,,,,\n" + table[150:].to_csv(index=False)
    )


FILES = {
    "plain.csv": lambda table, path: table.to_csv(path),
    "german.csv": lambda table, path: table.to_csv(
        path, sep=";", decimal=",", na_rep="NA", encoding="utf-8-sig"
    ),
    "tabs.csv": lambda table, path: table.to_csv(path, sep="\t", na_rep="?", lineterminator="\r\n"),
    "joined.csv": joined_exports,
    "packed.csv.gz": lambda table, path: path.write_bytes(gzip.compress(table.to_csv().encode())),
    "typed.parquet": lambda table, path: table.convert_dtypes().astype({"y": "category"}).to_parquet(path),
    "arrays.npz": lambda table, path: np.savez_compressed(path, **arrays(table)),
    "fortran.npz": lambda table, path: np.savez(path, **arrays(table) | {"x": arrays(table)["x"].copy("F")}),
    "folder": npy_folder,
}
IN_MEMORY = {
    "frame": lambda table: table,
    "nullable, with an index": lambda table: table.convert_dtypes().set_index("subject"),
    "objects": lambda table: table.astype(object),
    "lists": lambda table: table.to_dict("list"),
    "arrays": arrays,
    "an array in each row": lambda table: table.iloc[:, 3:].assign(x=list(arrays(table)["x"])),
}


def assert_holds(chunks, table):
    np.testing.assert_array_equal(
        np.concatenate([each.inputs["x"] for each in chunks]), arrays(table)["x"].astype(np.float32)
    )
    assert np.concatenate([each.labels["output"] for each in chunks]).tolist() == (table.y == "ill").tolist()
    assert np.concatenate([each.group for each in chunks]).tolist() == [
        "" if np.isnan(group) else f"{group:.0f}" for group in table.group
    ]
    offsets = np.cumsum([0] + [each.sessions for each in chunks])
    sessions = np.concatenate([each.session + offset for each, offset in zip(chunks, offsets, strict=False)])
    assert sessions.tolist() == table.groupby(["subject", "session"], sort=False).ngroup().tolist()


@pytest.mark.parametrize("name", FILES)
def test_every_file_gives_the_same_records_whole_and_in_chunks_of_whole_sessions(tmp_path, table, name):
    FILES[name](table, tmp_path / name)
    assert_holds([READER.read(tmp_path / name)], table)
    chunks = list(READER.chunks(tmp_path / name))
    assert len(chunks) > 3
    assert_holds(chunks, table)


@pytest.mark.parametrize("form", IN_MEMORY)
def test_data_in_memory_give_the_same_records(table, form):
    assert_holds(list(READER.chunks(IN_MEMORY[form](table))), table)


def test_sessions_that_are_scattered_through_a_file_stay_whole(tmp_path, table):
    (table := table.sample(frac=1, random_state=0)).to_csv(tmp_path / "f.csv")
    assert_holds(list(READER.chunks(tmp_path / "f.csv")), table)


def test_a_fault_in_a_later_chunk_is_reported_with_its_own_line(tmp_path, table):
    table = table.drop(columns="note").astype({"age": object})
    table.loc[280, "age"] = "old"
    table.to_csv(tmp_path / "f.csv")
    with pytest.raises(NightroundError, match="line 282, column 'age': 'old' is not a number"):
        list(READER.chunks(tmp_path / "f.csv"))
    with pytest.raises(NightroundError, match=r"age\[280\]: 'old' is not a number"):
        READER.read(table)


def test_an_npy_file_is_mapped_and_not_copied(tmp_path):
    np.save(tmp_path / "field.npy", x := np.ones((5, 3), np.float32))
    read = READER.read(tmp_path / "field.npy").inputs["x"]
    np.testing.assert_array_equal(read, x)
    assert not read.flags.writeable


@pytest.mark.parametrize("name", ["typed.parquet", "arrays.npz", "packed.csv.gz"])
def test_a_file_that_was_cut_short_is_refused(tmp_path, table, name):
    FILES[name](table, path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(NightroundError, match="is damaged"):
        list(READER.chunks(path))


@pytest.mark.parametrize("first", ["36.5,1,70,well", "36.5,1,70,0", "36,5;1;70;0"])
def test_a_csv_without_a_header_says_so_and_quotes_no_patient(tmp_path, first):
    (tmp_path / "f.csv").write_text(f"{first}\n{first}\n")
    with pytest.raises(NightroundError, match="has no header: line 1 holds values") as raised:
        READER.read(tmp_path / "f.csv")
    assert "70" not in str(raised.value).replace(str(tmp_path), "")
