"""The risk file's metrics through a real bundle, whose model is closed and can be made to answer anything."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from nightround.engine.figures import first_error
from nightround.engine.observed import yielding
from nightround.errors import NightroundError
from nightround_models import build, replay
from nightround_models.building.power import harm_power
from tests.support import bundles

TOLERANCES = {f"{name}_tolerance": 0.1 for name in ("sensitivity", "specificity", "ppv", "npv", "auroc")}


def logits(x):
    return (x - bundles.MEAN) / bundles.DEVIATION @ bundles.WEIGHTS + bundles.BIAS


def ward(count, seed, answer=lambda score, rng: score):
    x, y = bundles.patients(count, seed)
    return {"x": x, "y": y, "output": expit(answer(logits(x), np.random.default_rng(seed + 1)))}


def closed(folder, reference, **keys):
    (verifier := folder / "verifier.onnx").write_bytes(
        bundles.logistic_model(bundles.WEIGHTS * [1.1, 0.9, 1.05, 0.95]).SerializeToString()
    )
    usual = {"name": "ward", "task": "classification", "verifiers": [verifier]}
    return build(**usual | keys, reference=reference, out=folder / "bundle")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return closed(tmp_path_factory.mktemp("ward"), ward(10_000, 1), tolerance=0.05, **TOLERANCES)


def figures(result):
    return {each["kind"]: each for each in result.as_json()["figures"]["estimates"]}


def true_values(data):
    y, called = data["y"], data["output"] > 0.5
    return {
        "sensitivity": recall_score(y, called),
        "specificity": recall_score(y, called, pos_label=0),
        "ppv": precision_score(y, called),
        "npv": precision_score(y, called, pos_label=0),
        "auroc": roc_auc_score(y, data["output"]),
    }


FAULTS = {
    "none": lambda score, rng: score,
    "lower": lambda score, rng: score - 2,
    "noisy": lambda score, rng: score + rng.normal(0, 4, len(score)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_figure_holds_the_metric_that_it_names_and_all_share_one_confusion_matrix(built, fault):
    data = ward(6000, 2, FAULTS[fault])
    result = replay(built, data)
    found = figures(result)
    for name, true in true_values(data).items():
        assert found[name]["low"] < true < found[name]["high"]
        if fault == "none":  # under a fault, the matrix inherits the miss of the error's estimate
            assert found[name]["value"] == pytest.approx(true, abs=0.05)
            assert found[name]["high"] - found[name]["low"] < 0.3
    assert result.estimated_error == found["error"]["value"]
    called, (ppv, npv) = np.mean(data["output"] > 0.5), (found[name]["value"] for name in ("ppv", "npv"))
    missed, right = (1 - called) * (1 - npv), called * ppv
    assert result.estimated_error == pytest.approx(missed + called - right, abs=0.005)
    assert found["sensitivity"]["value"] == pytest.approx(right / (right + missed), abs=0.005)


def test_late_outcomes_show_each_metric(built):
    data = ward(2200, 2, FAULTS["noisy"])
    shown = replay(built, data, outcomes=True).as_json()["outcomes"][0]["metrics"]
    assert {each["kind"]: each["value"] for each in shown} == pytest.approx(true_values(data), abs=0.05)


def test_auroc_raises_harm_when_the_ranking_worsens_but_not_when_every_score_shifts(tmp_path):
    built = closed(tmp_path, ward(3000, 1), tolerance=0.5, auroc_tolerance=0.05)
    assert "harm" not in replay(built, ward(2000, 2, lambda score, rng: score - 3)).alarms
    (harm,) = (
        each for each in replay(built, ward(500, 2, FAULTS["noisy"])).summary.alarms if each.name == "harm"
    )
    assert harm.kind == "auroc"


def test_the_delay_that_build_promises_is_the_one_that_replay_measures(tmp_path):
    built = closed(tmp_path, ward(3000, 1), tolerance=0.5, sensitivity_tolerance=0.15)
    promised, before = (
        harm_power(built.bundle, 1).two_tolerances,
        1 - built.bundle.manifest.metrics[1].reference,
    )

    def misses_some(score, rng):
        return np.where(rng.random(len(score)) < promised.rise / before, -np.abs(score), score)

    delays = [replay(built, ward(1000, seed, misses_some)).alarms["harm"] for seed in range(2, 30, 2)]
    assert np.median(delays) == pytest.approx(promised.sessions, rel=0.3)


def test_a_healthy_devices_few_positives_seldom_put_an_estimate_past_its_limit(built):
    recents = [replay(built, ward(99, seed)).summary.recent for seed in range(2, 82, 2)]
    assert np.mean([any(each.past_limit for each in recent.estimates) for recent in recents]) <= 0.05


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"sensitivity_tolerance": 0.9}, "could never raise `harm`"),
        ({"dice_tolerance": 0.1}, "has no Dice"),
    ],
)
def test_a_tolerance_that_cannot_be_met_is_refused_before_training(tmp_path, monkeypatch, keys, words):
    monkeypatch.delattr("nightround_models.building.assemble.gather_models")
    with pytest.raises(NightroundError, match=words):
        closed(tmp_path, ward(300, 1), **keys)


def findings(count, seed, lost=()):
    """Two labels: the ward's illness, and health, which the model answers with its own threshold."""
    data = ward(count, seed)
    output = np.column_stack([1 - data["output"], data["output"]])
    output[:, lost] *= 0.25
    return data | {"y": np.column_stack([1 - data["y"], data["y"]]), "output": output}


def test_each_label_has_its_own_threshold_tolerance_and_alarm(tmp_path):
    keys = {"task": "multilabel", "classes": ["well", "ill"], "threshold": {"well": 0.5, "ill": 0.3}}
    built = closed(tmp_path, findings(2000, 1), **keys, tolerance=0.4, sensitivity_tolerance={"ill": 0.1})
    healthy = findings(2000, 2)
    sensitivity = figures(result := replay(built, healthy))["sensitivity"]
    assert (sensitivity["label"], result.alarms) == ("ill", {})
    assert (
        sensitivity["low"]
        < recall_score(healthy["y"][:, 1], healthy["output"][:, 1] > 0.3)
        < sensitivity["high"]
    )
    faulty = replay(built, findings(500, 2, lost=[1]))
    assert figures(faulty)["sensitivity"]["value"] < 0.01
    said = {each.name: each.finding for each in faulty.summary.alarms}
    assert 'misses more true cases on "ill"' in said["harm"]
    assert 'finds "ill" far less often' in said["predictions"]


def test_an_estimate_yields_to_worse_outcomes_but_not_to_better_ones(built):
    data = ward(440, 2)
    called = (data["output"] > 0.5) * 1
    for labels, error in ((1 - called, 1.0), (called, replay(built, data).estimated_error)):
        result = replay(built, data | {"y": labels}, outcomes=True)
        shown = first_error(yielding(result.whole, result.engine.outcome_reports()).estimates)
        assert shown.low <= shown.value == pytest.approx(error)
        assert shown.value <= shown.high <= 1
