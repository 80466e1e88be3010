import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import nightround_models
from nightround.cli import cli
from nightround_models import NightroundError, build, init, progress, replay, sudo
from tests.support import bundles

MARKUP = "<b>$x$</b>"


def frame(count, seed):
    x, y = bundles.patients(count, seed)
    return pd.DataFrame(x, columns=bundles.CHANNELS).assign(y=y)


def command(*arguments):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ward")
    return build(bundles.write_recipe(folder), out=folder / "bundle", name=MARKUP)


def test_a_file_a_dataframe_and_arrays_replay_alike_and_as_the_command_does(built, tmp_path):
    field = frame(300, seed=3).assign(temp=lambda rows: rows.temp * 1.8 + 32)
    field.to_parquet(file := tmp_path / "field.parquet")
    expected = json.loads(command("replay", built.folder, file, "--json"))
    assert expected["alarms"]
    assert {name: getattr(replay(built, file), name) for name in expected} == expected
    assert command("replay", built.folder, file) == f"{replay(built, file)}\n"
    for data in (field, {"x": field[bundles.CHANNELS].to_numpy()}):
        assert replay(built, data).as_json() == {**expected, "file": None}


def test_each_result_is_text_json_a_table_and_safe_html(built, tmp_path):
    field, folder = frame(300, seed=3), built.folder.parent
    drafted = init(folder / "certified.onnx", folder / "reference.npz", out=tmp_path / "<b>.toml")
    for result in (built, drafted, replay(built, field), sudo(built, field, repeats=5)):
        assert repr(result) == result.as_text()
        assert json.loads(json.dumps(result.as_json()))
        assert len(result.to_frame()) == len(result.rows()) > 0
        assert "&lt;b&gt;" in result._repr_html_()
        assert "<b>" not in result._repr_html_()
    assert Path(drafted).read_text().startswith("# A recipe")


def test_a_function_may_stand_for_the_model(built, tmp_path):
    recipe = built.folder.with_name("recipe.toml")
    closed = build(recipe, certified=bundles.certified_output, out=tmp_path / "closed")
    assert not list(closed.folder.glob("certified*"))
    x = bundles.in_fahrenheit(bundles.patients(600, seed=3)[0])
    field = {"x": x, "output": bundles.certified_output(x)}
    result, with_the_model = replay(closed, field), replay(built, {"x": x})
    assert result.reference_error == with_the_model.reference_error
    assert ("harm" in result.alarms, result.suspect) == (True, "temp")
    assert sudo(closed, field, repeats=5).profile.count.sum() == 600
    with pytest.raises(NightroundError, match="output"):
        replay(closed, {"x": x})


def test_a_plot_shows_in_a_notebook_without_pyplot(built):
    assert replay(built, frame(50, seed=3), plot=True).plot()._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda built: build(name="icu", tolerence=0.05), "`tolerance` if you meant"),
        (lambda built: build(), "is missing"),
        (lambda built: replay(built, [[37, 80, 120, 60]]), "DataFrame"),
        (lambda built: replay(built, frame(20, 0).drop(columns=["pulse", "y"])), "pulse"),
        (lambda built: replay(built, frame(0, 0)), "no rows|empty"),
        (lambda built: replay(built, frame(20, 0)).plot(), "plot=True"),
        (lambda built: replay(built, frame(20, 0), plot="replay.doc"), "must end in"),
        (lambda built: replay("nowhere", frame(20, 0)), "nowhere"),
        (lambda built: sudo(built, frame(20, 0), repeat=5), "`repeats` if you meant"),
        (lambda built: init("model.onnx", frame(20, 0)), "cannot take a DataFrame"),
    ],
)
def test_a_mistake_is_named(built, call, cause):
    with pytest.raises(NightroundError, match=cause):
        call(built)


def test_every_office_command_is_a_function_that_no_module_shadows():
    commands = {path.stem for path in Path(nightround_models.__file__).parent.glob("cli/[a-z]*.py")}
    assert commands == set(nightround_models.__all__) - {"NightroundError"}
    assert not commands & {path.stem for path in Path(nightround_models.__file__).parent.iterdir()}
    assert all(callable(getattr(nightround_models, name)) for name in commands)


def test_a_replay_loads_no_training_or_plotting_library(built):
    arrays = built.folder.parent / "reference.npz"
    done = python(
        f"import sys, nightround_models as m; m.replay({str(built.folder)!r}, {str(arrays)!r}); "
        "print({'torch', 'sklearn', 'scipy', 'pandas', 'matplotlib', 'click'} & set(sys.modules))"
    )
    assert (done.stdout, done.stderr) == ("set()\n", "")


def test_a_missing_extra_says_how_to_install_it():
    done = python("import sys; sys.modules['tqdm'] = None; from nightround_models import replay")
    assert 'pip install "nightround[models]"' in done.stderr


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("stream", [io.StringIO, Terminal])
def test_progress_is_a_bar_in_a_terminal_and_plain_lines_in_a_log(stream, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream())
    assert list(progress.track(range(3), "Quick")) == [0, 1, 2]
    assert sys.stderr.getvalue() == ""

    monkeypatch.setattr(progress, "SECONDS_BEFORE_A_BAR", 0)
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LOG_LINES", 0)
    for _ in progress.track(np.arange(3), "Slow"):
        progress.say("A note")
    shown = sys.stderr.getvalue()
    assert re.search(r"Slow: .*[012]/3", shown)
    assert shown.count("A note\n") == 3
    assert ("\r" in shown) == (stream is Terminal)
