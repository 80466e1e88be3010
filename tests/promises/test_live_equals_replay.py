"""What was validated in the office is what runs in the hospital."""

import numpy as np
import pytest

from nightround.scoring.scorer import Scorer
from nightround_models import intake
from nightround_models.building.assemble import build_bundle
from nightround_models.recipe import read_recipe
from nightround_models.replaying import replay_dataset as replay
from tests.support import walks
from tests.support.daemon import Daemon


def check_agreement(bundle, stream, folder):
    """Sends the file's sessions to a live daemon, replays the file, and returns the alarms of both."""
    manifest, scorer = bundle.manifest, Scorer(bundle)
    data = intake.DataReader.of(manifest).read(stream, labelled=False)
    (inputs,), outputs = data.inputs.values(), scorer.ensemble.certified(data.inputs)
    with Daemon(bundle.folder, folder, idle_after=0) as daemon:
        for number in range(data.sessions):
            with daemon.monitor.session() as session:
                for row in np.flatnonzero(data.session == number):
                    session.record(inputs[row], {name: values[row] for name, values in outputs.items()})
            if number % 50 == 49:
                daemon.catch_up()
        status, live_pools = daemon.settle(data.sessions), daemon.pools()

    replayed = replay(scorer, data)
    assert len(live_pools) == data.sessions // manifest.pool
    for live, (_, _, office) in zip(live_pools, replayed.pools, strict=True):
        assert (live.sessions, live.decoys) == (office.sessions, office.decoys)
        sums = np.concatenate(list(live.sums.values()))
        assert sums == pytest.approx(office.sums, rel=1e-3, abs=0.02)  # SUDO is rounded to 1/64
    assert {alarm["name"]: alarm["session"] for alarm in status["alarm_details"]} == replayed.alarms
    return replayed.alarms


def test_a_pose_model_with_two_outputs_on_walks_of_varying_length(tmp_path):
    bundle, filmed = walks.build(tmp_path), walks.walks(165, seed=5)
    for pose in filmed.poses[66:]:
        pose[..., :2] *= 1.8  # the camera has been zoomed
    filmed.save(tmp_path / "stream.npz")
    assert len({len(pose) for pose in filmed.poses}) > 10
    alarms = check_agreement(bundle, tmp_path / "stream.npz", tmp_path)
    assert alarms["harm"] > 66


@pytest.mark.parametrize(("name", "faulty"), [("icu", "swap-1"), ("gait", "dead-8")])
def test_the_yardsticks_streams(name, faulty, yardstick, tmp_path):
    workload = yardstick / name
    bundle = build_bundle(read_recipe(workload / "recipe.toml"), tmp_path / "bundle").bundle
    assert "harm" not in check_agreement(bundle, workload / "streams/clean-0.npz", tmp_path / "clean")
    assert "harm" in check_agreement(bundle, workload / f"streams/{faulty}.npz", tmp_path / "faulty")
