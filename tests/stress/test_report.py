import json
import re
import shlex
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

from nightround.cli import cli
from nightround.scoring.scorer import Scorer
from nightround_models import intake
from nightround_models.recipe import read_recipe
from nightround_models.replaying import replay_dataset
from nightround_models.stressing.bench import Bench
from nightround_models.stressing.false_alarms import FalseAlarms, healthy_stream, measure_false_alarms
from nightround_models.stressing.runs import ShiftVerdict, judge
from tests.support import bundles
from tests.support.browser import chromium

MARKUP = "<img src=x>&amp;"
DOCS = Path(__file__).parents[2] / "docs/methods/stress.md"


def run(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def ward(tmp_path_factory):
    """The made-up clinic, with markup wherever its maker can put a name."""
    folder = tmp_path_factory.mktemp("ward")
    recipe = bundles.write_recipe(folder, "sensitivity_tolerance = 0.1")
    recipe.write_text(recipe.read_text().replace("ward", f"</title>{MARKUP}").replace("pulse", MARKUP))
    np.savez(
        folder / "reference.npz", **np.load(folder / "reference.npz"), site=np.resize([MARKUP, "b", "b"], 400)
    )
    assert run("build", recipe, "--out", folder / "bundle").exit_code == 0
    return folder


@pytest.fixture(scope="module")
def stressed(ward):
    """The command in the documentation, as it is printed there."""
    command = shlex.split(re.search("^nightround (stress .*)$", DOCS.read_text(), re.MULTILINE)[1])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ward)
        result = run(*command, "--json")
    assert result.exit_code == 0
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def page(ward, stressed):
    with chromium() as browser:
        browser.open(ward / stressed["report"])
        yield browser


def shift(stressed, kind, label):
    return next(each for each in stressed["shifts"] if (each["kind"], each["label"]) == (kind, label))


def figures(found, measure):
    return next(each for each in found["figures"] if each["measure"] == measure)


def test_true_figures_match_a_calculation_by_hand(stressed):
    x, ill = bundles.patients(400, seed=1)
    said = bundles.certified_output(bundles.in_fahrenheit(x)).argmax(axis=1)
    fahrenheit = shift(stressed, "Wrong units", "temp: as °F for °C")
    assert figures(fahrenheit, 0)["true"] == pytest.approx((said != ill).mean())

    said = bundles.certified_output(x).argmax(axis=1)
    women = shift(stressed, "One group", "only F")
    assert women["sessions"] == 200
    assert figures(women, 0)["true"] == pytest.approx((said != ill)[::2].mean())
    assert figures(women, 1)["true"] == pytest.approx(said[::2][ill[::2] == 1].mean())


def test_each_figure_is_the_value_of_the_metric_that_it_names(stressed):
    x, ill = bundles.patients(400, seed=1)
    said = bundles.certified_output(x).argmax(axis=1)
    unchanged, sensitivity = stressed["shifts"][0], said[ill == 1].mean()
    found = figures(unchanged, 1)
    assert (found["kind"], found["true"]) == ("sensitivity", pytest.approx(sensitivity))
    assert stressed["measures"][1]["reference"] == pytest.approx(sensitivity)
    assert found["low"] < sensitivity < found["high"]
    assert unchanged["true_error"] == stressed["reference_error"] == pytest.approx((said != ill).mean())
    assert all(each["estimated_error"] == figures(each, 0)["estimate"] for each in stressed["shifts"])


def test_a_broken_sensor_is_caught_and_named(stressed):
    found = shift(stressed, "Wrong units", "temp: as °F for °C")
    assert (found["verdict"], found["suspect"]) == ("caught", "temp")
    assert found["alarms"]["harm"]["sessions"] <= 110


def test_what_no_monitor_can_see_is_listed_as_missed(stressed):
    assert shift(stressed, "Changed outcomes", "100% of patients")["verdict"] == "missed"
    assert "Changed outcomes (100% of patients)" in stressed["not_caught"]
    assert "Changed outcomes (100% of patients)" in stressed["beyond_verifiers"]


def test_a_model_with_no_answer_counts_as_harm(stressed):
    found = shift(stressed, "Missing input", "temp: all values")
    assert (found["figures"][0]["true"], found["verdict"]) == (None, "warned")
    assert "coverage" in found["alarms"]


def test_unchanged_data_are_the_reference(stressed):
    unchanged = stressed["shifts"][0]
    assert [each["rise"] for each in unchanged["figures"]] == [0, 0]
    assert unchanged["alarms"] == {}


def test_the_page_is_offline_and_keeps_names_as_text(page, stressed):
    assert page.fetched == page.errors == []
    assert page.evaluate("document.querySelectorAll('img, script').length") == 0
    assert page.texts("h1") == [f"</title>{MARKUP} bundle {stressed['tag']}"]
    assert f"{MARKUP}: times 10" in page.texts("tbody th")
    assert stressed["digest"] in page.texts("dd")


def test_the_page_says_what_the_json_says(page, stressed):
    counts = [stressed["verdicts"][verdict] for verdict in ("caught", "warned", "missed", "needless")]
    assert page.texts(".tiles b") == list(map(str, counts))
    assert len(page.texts("#not-caught li")) == len(stressed["not_caught"]) == sum(counts[1:3])
    assert len(page.texts("#beyond-verifiers li")) == len(stressed["beyond_verifiers"])
    assert len(page.texts(".rows tbody")) == len(stressed["shifts"])
    assert page.texts("#doubt") == []
    assert "resampled from the reference" in page.texts("#limits")[0]


def test_nothing_overflows_the_page_or_a_plot(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate(
        "[...document.querySelectorAll('figure path, .plot path')].every(mark => {"
        "const box = mark.getBBox(), view = mark.ownerSVGElement.viewBox.baseVal;"
        "return box.x >= 0 && box.y >= 0 && "
        "box.x + box.width <= view.width && box.y + box.height <= view.height})"
    )


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not on the PATH")
def test_each_printed_page_names_the_bundle(page, stressed, tmp_path):
    page.pdf(tmp_path / "report.pdf")
    text = subprocess.run(["pdftotext", tmp_path / "report.pdf", "-"], capture_output=True, text=True).stdout
    pages = text.split("\f")[:-1]
    assert "Harmful shifts that this bundle misses" in pages[0]
    assert all(f"Stress test of bundle {stressed['tag']}" in each for each in pages)


def other_reference(folder):
    x, y = bundles.patients(400, seed=1)
    x[:200], y[:200] = bundles.patients(200, seed=2)
    np.savez(folder / "reference.npz", x=x, y=y)


def edit(old, new):
    return lambda folder: (folder / "recipe.toml").write_text(
        (folder / "recipe.toml").read_text().replace(old, new)
    )


def other_model(name):
    return lambda folder: (folder / name).write_bytes(
        bundles.logistic_model(bundles.WEIGHTS * 1.1).SerializeToString()
    )


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (other_reference, "the reference"),
        (other_model("certified.onnx"), "the certified model"),
        (other_model("verifier-1.onnx"), "the verifiers"),
        (edit("0.05", "0.1"), "tolerances"),
        (edit("task", "pool = 20\ntask"), "`pool`"),
    ],
)
def test_a_recipe_of_another_bundle_is_refused_and_the_old_report_kept(ward, tmp_path, change, named):
    folder = shutil.copytree(ward, tmp_path / "copy")
    change(folder)
    (out := tmp_path / "report.html").write_text("earlier")
    result = run("stress", folder / "recipe.toml", folder / "bundle", "--out", out)
    assert result.exit_code == 1
    assert named in result.stderr
    assert out.read_text() == "earlier"
    assert sorted(tmp_path.iterdir()) == [folder, out]


def test_the_report_never_overwrites_the_recipe(ward):
    result = run("stress", ward / "recipe.toml", ward / "bundle", "--out", ward / "recipe.toml")
    assert "Name an .html file" in result.stderr


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    scorer = Scorer(bundles.build(folder, 'groups = ["F", "M"]'))
    return Bench(
        scorer, intake.prepare(read_recipe(folder / "recipe.toml")).reference, scorer.ensemble.certified
    )


def test_a_stream_drawn_from_scores_is_the_replay_of_that_stream(bench):
    rng = np.random.default_rng(0)
    faulty = replace(bench.data[np.arange(400)], answers={})
    faulty.inputs["x"] = bundles.in_fahrenheit(faulty.inputs["x"])
    faulty.inputs["x"][rng.random(400) < 0.02, 1] = np.nan
    stream = rng.permutation(400)
    drawn, whole = (
        bench.replay(bench.score(faulty.inputs, bench.answer(faulty.inputs)), stream),
        replay_dataset(bench.scorer, faulty[stream]),
    )
    assert drawn.alarms == whole.alarms != {}
    assert drawn.summary.sessions == whole.summary.sessions
    assert drawn.whole.estimates[0].value == pytest.approx(whole.whole.estimates[0].value)


def test_alarms_on_a_faulty_clinic_are_counted(bench, monkeypatch):
    monkeypatch.setattr("nightround_models.stressing.false_alarms.CLINICS", 2)
    faulty = replace(bench.data[np.arange(400)], answers={})
    faulty.inputs["x"] = bundles.in_fahrenheit(faulty.inputs["x"])
    for counted in measure_false_alarms(Bench(bench.scorer, faulty, bench.predict)):
        assert counted.count == 2
        assert counted.sessions < 400


@pytest.mark.parametrize("count", [1, 4, 20])
def test_the_interval_of_a_rate_leaves_each_poisson_tail_its_share(count):
    found = FalseAlarms.of("harm", count, 50_000)
    assert stats.poisson.cdf(count, found.high * 50_000) == pytest.approx(0.025)
    assert stats.poisson.sf(count - 1, found.low * 50_000) == pytest.approx(0.025)


def test_a_healthy_clinic_sees_a_subjects_sessions_in_a_row():
    subject = np.arange(300) % 100
    visits = subject[healthy_stream(subject, np.random.default_rng(0))[:4998]].reshape(-1, 3)
    assert (visits == visits[:, :1]).all()


@pytest.mark.parametrize(
    ("rise", "alerted", "alarmed", "verdict"),
    [
        (1, 4, 5, ShiftVerdict.CAUGHT),
        (3, 3, 4, ShiftVerdict.WARNED),
        (3, 3, 3, ShiftVerdict.MISSED),
        (None, 0, 0, ShiftVerdict.MISSED),
        (0.9, 2, 2, ShiftVerdict.EARLY),
        (0.5, 2, 2, ShiftVerdict.NEEDLESS),
        (0.9, 1, 5, ShiftVerdict.TOLERATED),
    ],
)
def test_verdicts_turn_where_the_report_says(rise, alerted, alarmed, verdict):
    assert judge(rise, alerted, alarmed) is verdict
