import json

import numpy as np
import pytest
from click.testing import CliRunner

from nightround.cli import cli
from tests.support import bundles


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return bundles.build(tmp_path_factory.mktemp("ward"), reference=2000)


@pytest.fixture
def replay(bundle, tmp_path):
    def run(*files, options=()):
        paths = [tmp_path / f"{number}.npz" for number in range(len(files))]
        for path, arrays in zip(paths, files, strict=True):
            np.savez(path, **arrays)
        result = CliRunner().invoke(cli, ["replay", str(bundle.folder), *map(str, paths), "--json", *options])
        assert result.exit_code == 0, result.output
        return [json.loads(line) for line in result.stdout.splitlines()]

    return run


def test_each_file_starts_afresh_and_its_interval_holds_the_true_error(replay):
    x, y = bundles.patients(1000, seed=3)
    streams = [bundles.in_fahrenheit(x), x]
    faulty, clean = reports = replay(*({"x": stream} for stream in streams))
    assert (faulty["alarms"]["harm"], faulty["suspect"]) == (22, "temp")
    assert (clean["alarms"], clean["suspect"], clean["sessions"]) == ({}, None, 1000)
    for report, stream in zip(reports, streams, strict=True):
        low, high = report["estimated_error_interval"]
        assert low < np.mean(bundles.certified_output(stream).argmax(axis=1) != y) < high


def test_a_sessions_records_may_lie_apart_in_the_file(replay):
    x, _ = bundles.patients(66)
    session, order = np.arange(66) % 22, np.argsort(np.arange(66) % 22, kind="stable")
    apart, together = replay({"x": x, "session": session}, {"x": x[order], "session": session[order]})
    assert apart["sessions"] == 22
    assert apart["estimated_error"] == pytest.approx(together["estimated_error"])


def test_a_file_smaller_than_a_pool_has_an_estimate_but_no_level(replay):
    (report,) = replay({"x": bundles.patients(5)[0]})
    assert report["level"] == "UNKNOWN"
    assert 0 < report["estimated_error"] < 1


def test_only_outcomes_show_a_change_in_what_the_inputs_mean(replay):
    x, y = bundles.patients(330)
    assert replay({"x": x, "y": 1 - y})[0]["alarms"] == {}
    assert list(replay({"x": x, "y": 1 - y}, options=["--outcomes"])[0]["alarms"]) == ["calibration"]
