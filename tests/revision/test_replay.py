"""Outcomes through a real bundle: the engine, the replay command, the screen and the paper code."""

import json
from collections import Counter

import numpy as np
import pytest
from click.testing import CliRunner

from nightround.cli import cli
from nightround.report import code, screen
from nightround.report.paper import paper_reading
from nightround.scoring.scorer import Scorer
from nightround_models.dataset import Dataset
from nightround_models.replaying import replay_dataset
from tests.support import bundles
from tests.support.daemon import Daemon


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return bundles.build(tmp_path_factory.mktemp("ward"), 'groups = ["F", "M"]', reference=1500)


def ward(count, hidden_illness_in=None):
    """In the named group, half of the healthy are ill, and no input shows it."""
    x, y = bundles.patients(count, seed=5)
    rng = np.random.default_rng(0)
    group = rng.choice(["F", "M"], count)
    return {"x": x, "y": y | (group == hidden_illness_in) & (rng.random(count) < 0.5), "group": group}


def replayed(bundle, x, y, group):
    each = np.arange(len(x))
    data = Dataset({"x": x}, each, each, {bundle.manifest.outputs[0].name: y}, group=group)
    return replay_dataset(Scorer(bundle), data, outcomes=True).summary


def test_the_command_recalibrates_each_group_and_alarms_on_a_fault_in_one(bundle, tmp_path):
    np.savez(tmp_path / "well.npz", **ward(600))
    np.savez(tmp_path / "ill.npz", **ward(600, "M"))
    files = [str(tmp_path / name) for name in ("well.npz", "ill.npz")]
    result = CliRunner().invoke(cli, ["replay", str(bundle.folder), *files, "--outcomes", "--json"])
    well, ill = map(json.loads, result.stdout.splitlines())
    assert (list(well["alarms"]), list(ill["alarms"])) == ([], ["calibration"])
    groups = ill["calibration"]["groups"]
    assert list(groups) == ["M", "F"]
    assert abs(groups["F"]["intercept"]) < 0.4 < 1 < groups["M"]["intercept"]
    assert groups["M"]["regret"] < 0 < groups["M"]["regret_bound"]
    assert ill["outcomes"][0]["groups"]["M"]["outcomes"] == groups["M"]["outcomes"] > 250


def test_a_group_of_less_than_a_pool_is_counted_but_never_shown(bundle):
    summary = replayed(bundle, **ward(38) | {"group": np.repeat(["M", "F"], [10, 28])})
    assert summary.calibration.outcomes == 38
    assert {name: group.outcomes for name, group in summary.calibration.groups.items()} == {"F": 22}


def test_a_dropped_session_costs_only_its_own_outcome(bundle):
    data = ward(34) | {"group": None}
    data["x"][3, 0] = np.nan
    assert replayed(bundle, **data).calibration.outcomes == 33


@pytest.mark.parametrize("hidden_illness_in", [None, "M"])
def test_the_screen_and_the_code_show_what_was_observed_beside_the_estimate(bundle, hidden_illness_in):
    summary = replayed(bundle, **ward(440, hidden_illness_in))
    seen, device = summary.calibration, {"device": 7, "running": True}
    written = code.encode(paper_reading(summary, serial=1, **device))
    lines = screen.render(summary, code=written, **device).splitlines()
    estimate = next(index for index, line in enumerate(lines) if "Estimated error" in line)
    assert f"{seen.observed_error:.0%} lately" in lines[estimate + 1]
    assert f"slope {seen.slope:.2f}, intercept {seen.intercept:+.2f}" in lines[estimate + 2]
    assert len(lines) <= 24
    assert set(screen.as_json(summary, code=written, **device)["calibration"]["groups"]) == {"F", "M"}
    read = code.decode(written).reading
    assert read.observed_error == pytest.approx(seen.observed_error, rel=0.1)
    assert (read.slope, read.intercept) == pytest.approx((seen.slope, seen.intercept), abs=0.15)


def test_the_daemon_publishes_each_group_that_a_batch_held_a_pool_of(bundle, tmp_path):
    x, y, group = ward(300, "M").values()
    with Daemon(bundle.folder, tmp_path) as daemon:
        reply = daemon.monitor.send_outcomes(bundles.certified_output(x), y, groups=group.tolist()).result()
        assert reply.ok
        groups = daemon.status()["calibration"]["groups"]
    assert {name: seen["outcomes"] for name, seen in groups.items()} == Counter(group.tolist())
    assert groups["M"]["intercept"] > groups["F"]["intercept"] + 0.8
