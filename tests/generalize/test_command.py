import csv
import io
import json
import re
import shlex
from contextlib import redirect_stderr
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from nightround.cli import cli
from nightround.errors import NightroundError
from nightround_models.generalization.api import generalize
from nightround_models.generalization.columns import ColumnChoice
from nightround_models.generalization.preparation import prepare, read_sites
from nightround_models.generalization.search import Search
from nightround_models.generalization.splits import TRAINING_DOMAINS, Sites, draw_trial
from tests.support.bundles import patients

DOC = Path(__file__).parents[2] / "docs/methods/generalization.md"
SITES = Sites(("A", "B", "C"), "D", "E")
NAMED = "--train A,B,C --validate D --test E"
QUICK = "--algorithms erm --trials 2 --configurations 3 --steps 100 --jobs 1"
X, Y = patients(2000)
SITE, SEX = np.resize(SITES.names, 2000), np.resize(["F", "M"], 2000)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("stays.npz", x=X, y=Y, site=SITE, group=SEX)
    write_csv("stays.csv", site=SITE, died=Y, sex=SEX, age=X[:, 3], pulse=X[:, 1], sbp=X[:, 2])


def write_csv(name, separator=",", **columns):
    with Path(name).open("w", newline="") as stream:
        csv.writer(stream, delimiter=separator).writerows([columns, *zip(*columns.values(), strict=True)])


def run(arguments):
    return CliRunner().invoke(cli, ["generalize", *shlex.split(arguments)], catch_exceptions=False)


def aurocs(result):
    assert result.exit_code == 0, result.output
    return {row["selection"]: row["auroc_mean"] for row in json.loads(result.stdout)["results"]}


def cohort_of(name, sites=SITES, **columns):
    with redirect_stderr(io.StringIO()) as said:
        return prepare(read_sites(name, ColumnChoice(**columns))[0], sites), said.getvalue()


def test_the_documented_commands_write_a_table_and_a_plot():
    commands = re.findall(r"^nightround generalize (.*)", DOC.read_text().replace("\\\n", ""), re.MULTILINE)
    assert len(commands) == 2
    for command in commands:
        result = run(f"{command} {QUICK}")
        table, plot = re.search(r"Wrote (.*) and (.*)", result.stderr).groups()
        rows = list(csv.DictReader(Path(table).read_text().splitlines()))
        assert [row["selection"] for row in rows] == [
            *("training-domains", "validation-domain", "oracle", "oracle-merged")
        ]
        assert all(f"{float(row['auroc_mean']):.3f}" in result.stdout for row in rows)
        assert "group M minus" in result.stdout
        assert Path(plot).read_bytes().startswith(b"\x89PNG")


def test_the_function_takes_data_in_memory_and_gives_what_the_command_gives():
    quick = {"algorithms": ["erm"], "trials": 2, "configurations": 3, "steps": 100, "jobs": 1}
    columns = {"target": "died", "inputs": ["sex..sbp"], "group": "sex"}
    of_frame = generalize(pd.read_csv("stays.csv"), **vars(SITES), **quick, **columns)
    of_arrays = generalize(dict(np.load("stays.npz")), **vars(SITES), **quick)
    assert not Path("generalization").exists()
    pd.read_csv("stays.csv").set_index("site").to_parquet("stays.parquet")
    for result, arguments in (
        (of_frame, "stays.parquet --target died --inputs sex..sbp --group sex"),
        (of_frame, "stays.csv --target died --inputs sex..sbp --group sex"),
        (of_arrays, "stays.npz"),
    ):
        frame = result.to_frame()
        assert dict(zip(frame.selection, frame.auroc_mean, strict=True)) == aurocs(
            run(f"{arguments} {NAMED} {QUICK} --json")
        )
    with pytest.raises(NightroundError, match="no shift 'fog'"):
        generalize("stays.npz", **vars(SITES), shift="fog")


def test_a_corrupted_label_fools_erm_unless_a_validation_site_selects():
    found = aurocs(run(f"stays.npz {NAMED} {QUICK} --shift corrupted-label --json"))
    assert found["training-domains"] < 0.5 < 0.65 < found["validation-domain"] < found["oracle"]


def test_a_dask_cluster_gives_the_same_results():
    distributed = pytest.importorskip("distributed")
    arguments = f"stays.npz {NAMED} {QUICK} --json"
    with distributed.LocalCluster(
        host="127.0.0.1",
        n_workers=1,
        threads_per_worker=2,  # joblib would keep the work of a single thread for itself
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its health endpoint, which cannot be off
    ) as cluster:
        remote = aurocs(run(f"{arguments} --cluster {cluster.scheduler_address}"))
        assert sum(sum(task.state_counts.values()) for task in cluster.scheduler.task_prefixes.values()) >= 3
    assert remote == aurocs(run(arguments))
    assert min(remote.values()) > 0.8


def signals_with_three_rhythms(rng):
    y = rng.integers(3, size=500)
    waves = np.sin(np.arange(64) * (0.3 + y[:, None, None]) + rng.uniform(0, 7, (500, 2, 1)))
    return waves + rng.normal(0, 0.3, waves.shape), np.array(["slow", "normal", "fast"])[y]


def images_with_two_findings(rng):
    y, x = rng.integers(2, size=(500, 2)), rng.normal(size=(500, 16, 16))
    x[:, 2:6, 2:6] += y[:, 0, None, None]
    x[:, 9:13, 9:13] -= y[:, 1, None, None]
    return x, y


@pytest.mark.parametrize("make", [signals_with_three_rhythms, images_with_two_findings])
def test_signals_images_classes_and_labels_are_learnt(make):
    x, y = make(np.random.default_rng(0))
    np.savez("other.npz", x=x, y=y, site=SITE[:500])
    cohort, _ = cohort_of("other.npz")
    split = draw_trial(SITES, cohort.site, cohort.subject, cohort.positive, 0, 0)[TRAINING_DOMAINS]
    chosen = Search(configurations=1, steps=100).best("ERM", cohort.examples, split)
    assert chosen["validation-domain"].score > 0.9


def test_a_spreadsheets_file_gives_the_same_cohort_as_a_clean_one():
    write_csv("clean.csv", site=SITE, y=Y, age=X[:, 3], sex=SEX)
    messy = {
        "Patient ID": range(2001),
        "Seen": np.resize(["13.01.2024", "2024-02-01 10:30", "3 Mar 2024", "March 4, 2024", ""], 2001),
        " Site": [*np.char.lower(SITE), "a"],
        "Y": [*np.where(Y, "Yes", "no"), ""],
        "Age": [*(str(age).replace(".", ",") for age in X[:, 3]), 50],
        "Sex": [*np.where(np.arange(2000) < 99, np.char.lower(SEX), SEX), "F."],
    }
    write_csv("messy.csv", ";", **messy)
    (clean, _), (cohort, said) = cohort_of("clean.csv"), cohort_of("messy.csv")
    np.testing.assert_array_equal(cohort.records, clean.records)
    np.testing.assert_array_equal(cohort.positive, Y)
    assert "or dates (--inputs overrides this): Patient ID, Seen" in said
    assert "Left out 1 records" in said


def test_an_input_that_gives_the_outcome_away_is_pointed_out():
    write_csv("leak.csv", site=SITE, y=Y, age=X[:, 3], days_to_death=np.where(Y, "12", ""))
    assert re.findall(r"'(\w+)' alone predicts", cohort_of("leak.csv")[1]) == ["days_to_death"]


def test_numbered_sites_and_missing_outcomes_in_an_npz():
    np.savez("numbered.npz", x=X, y=np.where(np.arange(2000) < 10, np.nan, Y), site=np.arange(2000.0) % 5)
    cohort, _ = cohort_of("numbered.npz", Sites(("0", "1", "2"), "3", "4"))
    np.testing.assert_array_equal(cohort.positive, Y[10:])


def test_an_oracle_that_a_small_site_cannot_serve_is_left_out():
    y = np.where(SITE == "E", np.arange(2000) < 25, Y)
    np.savez("rare.npz", x=X, y=y, site=SITE)
    result = run(f"rare.npz {NAMED} {QUICK} --json")
    assert list(aurocs(result)) == ["training-domains", "validation-domain", "oracle-merged"]
    assert "Left out oracle:" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "arrays", "message"),
    [
        ("stays.npz --train A --validate D --test E", {}, "two or more"),
        ("stays.npz --train A,B --validate a --test E", {}, "named twice"),
        ("stays.npz --train A,B --validate D --test Z", {}, r"site 'Z'.*A \(400\)"),
        (f"stays.npz {NAMED} --algorithms DANN", {}, "no algorithm 'dann'.*GroupDRO"),
        (f"stays.npz {NAMED} --strength 0.3", {}, "--shift"),
        (f"stays.npz {NAMED} --shift corrupted-label --strength 1", {}, "between 0 and 1"),
        (f"stays.npz {NAMED} --shift correlated-noise --strength nan", {}, "finite"),
        (f"stays.npz {NAMED} --target died", {}, "columns of a CSV"),
        (f"stays.csv {NAMED}", {}, "no column 'y'.*--target"),
        (f"stays.csv {NAMED} --target died", {}, "--inputs"),
        (f"stays.csv {NAMED} --target died --inputs died..sbp", {}, "died cannot be an input"),
        (f"bad.npz {NAMED}", {"y": Y}, "no `site`"),
        (f"bad.npz {NAMED}", {"y": X[:, 0], "site": SITE}, "looks like a measurement"),
        (f"bad.npz {NAMED}", {"y": 0 * Y, "site": SITE}, "same in every record"),
        (f"bad.npz {NAMED}", {"y": Y * (SITE != "E"), "site": SITE}, "E has 400 subjects, 0 of them"),
        (f"bad.npz {NAMED} --shift subsample-observed", {"y": Y, "site": SITE}, "two groups"),
    ],
)
def test_a_mistake_is_named(arguments, arrays, message):
    np.savez("bad.npz", x=X, **arrays)
    result = run(arguments)
    assert result.exit_code == 1
    assert re.search(message, result.stderr), result.stderr
    assert not Path("generalization").exists()
