import json

import numpy as np
import pytest
from click.testing import CliRunner
from onnx import TensorProto, helper
from skl2onnx import to_onnx
from sklearn.linear_model import LinearRegression, LogisticRegression

from benchmarks.sudo import exported, through_a_bundle
from deploy.device_copy import write_device_copy
from nightround.bundle.load import Bundle
from nightround.cli import cli
from tests.support import bundles
from tests.support.bare_bundle import bare_bundle
from tests.support.clouds import clouds, simulate


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    verifiers = [
        bundles.logistic_model(bundles.WEIGHTS * signs) for signs in ([1, -1, -1, 1], [1, 1, 1, 0.8])
    ]
    return bundles.build(tmp_path_factory.mktemp("ward"), verifiers=verifiers)


@pytest.fixture
def sudo(bundle, tmp_path):
    def run(*options, bundle=bundle, **arrays):
        np.savez(tmp_path / "field.npz", **arrays or {"x": bundles.patients(1500)[0]})
        arguments = ["sudo", bundle.folder, tmp_path / "field.npz", "--repeats", 20, *options]
        result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
        return json.loads(result.stdout) if "--json" in options else result

    return run


def column(report, name):
    return [interval[name] for interval in report["intervals"]]


def test_the_report_follows_the_true_classes_and_ranks_a_bad_verifier_last(sudo):
    x, y = bundles.patients(1500)
    report, p = sudo("--json"), bundles.certified_output(x)[:, 1]
    count, edges = np.histogram(p, np.arange(11) / 10)
    assert (column(report, "count"), column(report, "high")) == (count.tolist(), edges[1:].tolist())
    share = np.histogram(p, edges, weights=y)[0] / count
    assert np.corrcoef(column(report, "discrepancy"), share)[0, 1] < -0.9
    [[low, high]] = report["unreliable_ranges"]
    assert low < y.mean() < high
    assert report["unreliable_share"] == pytest.approx(np.mean((low < p) & (p <= high)))
    usual = bundles.certified_output(bundles.patients(400, seed=1)[0])[:, 1]
    assert report["reference_unreliable_share"] == pytest.approx(np.mean((low < usual) & (usual <= high)))
    curve = report["curve"]
    assert report["aurcc"] == pytest.approx(np.trapezoid(curve["reliability"], curve["completeness"]))
    assert report["ranking"][-1]["model"].endswith("verifier-0")
    assert (report["trusted"], report["warning"]) == (True, None)


def test_the_settings_reach_the_procedure(sudo):
    report = sudo(
        "--json", "--intervals", "0.2, 0.6", "--draw-size", 30, "--cutoff", 1, "--metric", "Accuracy"
    )
    assert column(report, "low") == [0, 0.2, 0.6]
    assert (report["draw_size"], report["metric"], report["unreliable_share"]) == (30, "accuracy", 1)
    assert column(sudo("--json", "--intervals", 4, "--equal-count"), "count") == pytest.approx(
        [375] * 4, abs=1
    )
    assert sudo("--json") == sudo("--json") != sudo("--json", "--seed", 1)


def test_the_chart_has_a_row_for_each_range_and_the_plot_is_saved(sudo, tmp_path):
    rows = sudo("--plot", tmp_path / "sudo.png").stdout.splitlines()
    first, last = (next(row for row in rows if span in row) for span in ("0.0-0.1", "0.9-1.0"))
    assert ("|###" in first, "###|" in last) == (True, True)
    assert all(row.isascii() and len(row) <= 100 for row in rows)
    assert (tmp_path / "sudo.png").read_bytes().startswith(b"\x89PNG")


def test_a_file_of_few_sessions_is_not_assessable(sudo, tmp_path):
    few = {"x": bundles.patients(900)[0], "session": np.arange(900) % 9, "group": np.arange(900) % 9 % 3}
    report = sudo("--json", **few)
    assert (set(column(report, "discrepancy")), report["aurcc"], report["unreliable_share"]) == (
        {None},
        None,
        None,
    )
    assert sudo("--plot", tmp_path / "sudo.svg", **few).stdout.count("not assessable") == 10


def test_it_says_where_the_data_lie_outside_the_reference(sudo):
    x = bundles.patients(1500)[0]
    assert "cannot be trusted on this file: 100%" in sudo(x=bundles.in_fahrenheit(x)).stdout
    x[:150] = bundles.in_fahrenheit(x[:150])
    report = sudo("--json", x=x)
    assert column(report, "trusted") == [True] * 9 + [False]
    assert "cannot be trusted in 0.9-1.0" in report["warning"]


def test_the_gap_shows_a_group_that_the_model_misjudges(tmp_path, sudo):
    blind_to_age = bundles.logistic_model(bundles.WEIGHTS * [1, 1, 1, 0]).SerializeToString()
    blind = bare_bundle(tmp_path, blind_to_age, dict(zip("xy", bundles.patients(800, seed=1), strict=True)))
    x = bundles.patients(3000)[0]
    group = np.where(x[:, 3] > 70, "old", np.resize(["A", "A", "B"], 3000))
    gaps = {gap["group"]: gap for gap in sudo("--json", bundle=blind, x=x, group=group)["gaps"]}
    assert {gap["against"] for gap in gaps.values()} == {"A"}
    assert abs(np.mean(gaps["B"]["gap"][:6])) < 0.06 < 0.15 < -np.mean(gaps["old"]["gap"][:6])
    assert "  old: -" in sudo(bundle=blind, x=x, group=group).stdout


def test_records_without_an_answer_are_left_out_and_counted(sudo):
    x = bundles.patients(300)[0]
    x[:7, 1] = np.nan
    report = sudo("--json", x=x)
    assert (report["records"], report["left_out"]) == (293, 7)


def test_a_regression_is_judged_at_its_threshold_and_refused_without_one(sudo, tmp_path):
    x = bundles.patients(1500)[0]
    y = x[:, 1] + np.random.default_rng(0).normal(0, 8, 1500)
    onnx = to_onnx(LinearRegression().fit(x[1000:], y[1000:]), x[:1], target_opset=17).SerializeToString()
    built = bare_bundle(tmp_path, onnx, {"x": x[:400], "y": y[:400]}, "threshold = 85", "regression")
    found = column(sudo("--json", bundle=built, x=x[400:]), "discrepancy")
    assert found[0] > 0.3 > -0.3 > found[-1]
    built = bare_bundle(tmp_path, onnx, {"x": x[:400], "y": y[:400]}, task="regression")
    assert "with a `threshold`" in sudo(bundle=built).stderr


def test_of_five_classes_the_confident_range_is_reliable_and_a_doubtful_one_mixed(sudo, tmp_path):
    parts = [(2.5 * centre, 400, label) for label, centre in enumerate(np.eye(5))]
    train, (known, labels), (x, _) = (clouds(parts, 1, np.random.default_rng(seed)) for seed in range(3))
    onnx = exported(LogisticRegression().fit(*train), x.astype(np.float32))
    built = bare_bundle(tmp_path, onnx, {"x": known[:500], "y": labels[:500]})
    verdicts = column(sudo("--json", bundle=built, x=x), "verdict")
    assert (verdicts[0], verdicts[4], verdicts[9]) == ("not assessable", "mixed", "reliable")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--intervals", "1"], "2 to 100 ranges"),
        (["--intervals", "10,50"], "between 0 and 1"),
        (["--intervals", "0.5", "--equal-count"], "a number of ranges"),
        (["--draw-size", "500"], "must each have 500 records"),
        (["--repeats", "1"], "`repeats` cannot be 1"),
        (["--plot", "sudo.txt"], "must end in"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(sudo, options, cause):
    result = sudo(*options)
    assert result.exit_code
    assert cause in result.stderr


def test_fed_five_sessions_at_a_time_the_engine_follows_the_simulation():
    simulation = simulate("shift", seed=0)
    known, labels = clouds([((1, 1), 500, 0), ((2, 2), 500, 1)], 0.8, np.random.default_rng(1))
    x, reference = simulation.field[0].astype(np.float32), {"x": known.astype(np.float32), "y": labels}
    found = dict(through_a_bundle(exported(simulation.model, x), reference, x, simulation.field[1]))
    assert found["daemon"][0] < -0.9
    assert found["command"][0] < -0.9


def test_probes_may_see_an_embedding_of_the_certified_model(sudo, tmp_path):
    model = bundles.logistic_model()
    model.graph.output.append(helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["N", 2]))
    reference = dict(zip("xy", bundles.patients(400, seed=1), strict=True))
    extra = '[sudo]\nfeatures = "logits"'
    built = bare_bundle(tmp_path, model.SerializeToString(), reference, extra)
    assert built.labelled_reference().features.shape == (400, 2)
    found = column(sudo("--json", bundle=built), "discrepancy")
    assert found[0] > 0.3 > -0.3 > found[-1]


def test_a_kits_copy_of_the_bundle_is_refused_with_what_to_use_instead(sudo, bundle, tmp_path):
    write_device_copy(bundle, tmp_path / "copy")
    result = sudo(bundle=Bundle.load(tmp_path / "copy"))
    assert result.exit_code == 1
    assert "Use the folder that `nightround build` made" in result.stderr
