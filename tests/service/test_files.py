"""Settings and tables of outcomes, as people save them."""

from pathlib import Path

import numpy as np
import pytest

from nightround.bundle.specs import OutputSource, OutputSpec
from nightround.errors import NightroundError
from nightround.outcomes.pairs import read_pairs
from nightround.service.control.outcome_file import Chosen, read_outcomes
from nightround.service.settings import load_settings


def settings_from(tmp_path, text, **options):
    (file := tmp_path / "nightround.toml").write_bytes(text.encode() if isinstance(text, str) else text)
    return load_settings(file, **options)


def test_options_win_and_paths_are_relative_to_the_file(tmp_path):
    text = '\ufeffdevice = 1042\r\nbundle = "icu"\r\nidle_after = 5\r\nworker_nice = 3\r\n'
    settings = settings_from(tmp_path, text, idle_after=0, worker_nice=None)
    assert (settings.device, settings.bundle) == (1042, tmp_path / "icu")
    assert (settings.idle_after, settings.worker_nice) == (0, 3)


def test_the_example_on_the_format_page_is_valid(tmp_path):
    page = (Path(__file__).parents[2] / "docs/formats/state.md").read_text()
    assert settings_from(tmp_path, page.partition("```toml")[2].partition("```")[0]).idle_after == 30


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Idle-After = 5", "Write `idle_after` if you meant that"),
        ("colour = 5", "Use one of: bundle"),
        ("device = 9999999", "`device` cannot be 9999999"),
        ("device = true", "`device` cannot be True"),
        ('state = ""', "`state` cannot be ''"),
        ("idle_after = nan", "`idle_after` cannot be nan"),
        ('idle_after = "5 min"', "`idle_after` cannot be '5 min'"),
        ("idle_after = 0,5", "line 1"),
        ("device = 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, words):
    with pytest.raises(NightroundError, match=words):
        settings_from(tmp_path, text)


@pytest.fixture
def read(ward, tmp_path):
    """Reads a table as the command does, and then as the daemon does."""

    def read(text, chosen=None, **output):
        usual = {"name": "death", "kind": "classification", "width": 2, "classes": ("alive", "dead")}
        spec = OutputSpec(**usual | {"tolerance": 0.1} | output)
        certified = ward.manifest.certified.model_copy(
            update={"outputs": {"death": OutputSource(tensor="p")}}
        )
        manifest = ward.manifest.model_copy(update={"outputs": (spec,), "certified": certified})
        (tmp_path / "outcomes.csv").write_text(text)
        request = read_outcomes(tmp_path / "outcomes.csv", manifest, chosen or Chosen())
        assert "SECRET" not in str(request)
        cases = (np.asarray(request[name]).tolist() for name in ("certified", "observed"))
        pairs = read_pairs(manifest, request["output"], *cases, request["groups"])
        groups = request["groups"] and pairs.group.tolist()
        return pairs.predictions.tolist(), pairs.labels.tolist(), groups

    return read


@pytest.mark.parametrize(
    "text",
    [
        "certified,outcome,group\n0.25,alive,M\n0.75,dead,\n",
        "Ward 3, March\n\nName;Certified;OUTCOME ;Group\nSECRET;0,25;Alive;m\n\nSECRET;0,75;DEAD;n/a\n;;;\n",
        "certified_dead\tCertified Alive\tobserved\tgroup\n0.25\t0.75\talive\tM\n0.75\t0.25\tdead\t\n",
    ],
)
def test_outcomes_read_alike_however_they_were_saved(read, text):
    assert read(text) == ([[0.75, 0.25], [0.25, 0.75]], [0, 1], [1, -1])


def test_outcomes_of_every_kind_of_output(read):
    assert read("p,truth\n0.25,dead", Chosen(None, ["p"], ["truth"]), positive=0) == (
        [[0.25, 0.75]],
        [1],
        None,
    )
    three = "certified a,certified b,certified c,outcome\n0.25,0.25,0.5,C"
    assert read(three, width=3, classes=("a", "b", "c")) == ([[0.25, 0.25, 0.5]], [2], None)
    labels = "certified a,certified b,outcome a,outcome b\n0.5,0.75,no,TRUE"
    assert read(labels, kind="multilabel", classes=("a", "b")) == ([[0.5, 0.75]], [[0, 1]], None)
    speed = "certified;outcome\n1,25;1,5"
    assert read(speed, kind="regression", width=1, classes=()) == ([[1.25]], [[1.5]], None)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("SECRET,0.5,dead\nSECRET,0.5,dead", "no column 'certified'"),
        ("certified,outcome\n0.5,dead\n0.5,", "line 3, column 'outcome': the value is missing"),
        ("certified,outcome\n0.5,SECRET", "line 2, column 'outcome': the value is not one of alive, dead"),
        ("certified,outcome\nSECRET,dead", "line 2, column 'certified': the value is not a number"),
        ("certified,outcome\n75,dead", "not percentages"),
        ("certified,outcome,group\n0.5,dead,SECRET", "is not one of F, M"),
        ("certified,outcome\n", "has 0 cases"),
    ],
)
def test_a_fault_in_the_outcomes_is_placed_but_not_quoted(read, text, words):
    with pytest.raises(NightroundError, match=words) as caught:
        read(text)
    assert "SECRET" not in str(caught.value)
