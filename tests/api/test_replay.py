import json

import numpy as np
import pytest
from click.testing import CliRunner

import nightround_models
from nightround.cli import cli
from nightround.scoring.scorer import Scorer
from nightround_client.sampling import sample_records
from nightround_models.intake import DataReader
from nightround_models.replaying.run import replay_chunks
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


def wrong(x, y):
    return bundles.certified_output(x).argmax(axis=1) != y


def test_each_file_starts_afresh_and_its_interval_holds_the_true_error(replay):
    x, y = bundles.patients(1000, seed=3)
    streams = [bundles.in_fahrenheit(x), x]
    faulty, clean = reports = replay(*({"x": stream} for stream in streams))
    assert (faulty["alarms"]["harm"], faulty["suspect"]) == (22, "temp")
    assert (clean["alarms"], clean["suspect"], clean["sessions"]) == ({}, None, 1000)
    for report, stream in zip(reports, streams, strict=True):
        low, high = report["estimated_error_interval"]
        assert low < np.mean(wrong(stream, y)) < high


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


def test_the_estimated_error_is_the_error_even_where_another_metric_is_worse(tmp_path):
    built = bundles.build(tmp_path, "specificity_tolerance = 0.02", reference=2000)
    x, y = bundles.patients(600, seed=3)
    faulty = bundles.in_fahrenheit(x)
    np.savez(tmp_path / "field.npz", x=faulty)
    result = nightround_models.replay(built.folder, tmp_path / "field.npz")
    by_kind = {each["kind"]: each for each in result.figures["estimates"]}
    assert next(iter(by_kind)) != "error"
    assert result.estimated_error == by_kind["error"]["value"]
    low, high = result.estimated_error_interval
    assert low < np.mean(wrong(faulty, y)) < high
    assert result.reference_error == pytest.approx(np.mean(wrong(*bundles.patients(2000, seed=1))))


@pytest.mark.parametrize(("key", "name"), [(lambda x, y: y, "their label"), (lambda x, y: -x[:, 1], "pulse")])
def test_alarms_on_a_sorted_file_come_with_a_note_on_the_order(replay, key, name):
    x, y = bundles.patients(3000, seed=4)
    order = np.argsort(key(x, y), kind="stable")
    shuffled, ordered = replay({"x": x, "y": y}, {"x": x[order], "y": y[order]}, options=["--outcomes"])
    assert (shuffled["level"], shuffled["notes"]) == ("OK", [])
    assert ordered["alarms"]
    assert f"sorted by {name}," in ordered["notes"][0]


def test_a_real_fault_is_not_put_down_to_the_order(replay):
    x, y = bundles.patients(600)
    x[300:] = bundles.in_fahrenheit(x[300:])
    x[:, 3] = 60
    (report,) = replay({"x": x, "y": y})
    assert (report["level"], report["notes"]) == ("ALERT", [])


def test_a_long_session_is_judged_by_the_sample_that_a_client_would_send(replay):
    x, _ = bundles.patients(20_003)
    session = np.repeat([0, 1], [3, 20_000])
    sent = np.r_[0:3, 3 + np.array(sample_records([4 + 2] * 20_000, seed=1))]
    whole, sample = replay({"x": x, "session": session}, {"x": x[sent], "session": session[sent]})
    assert len(sent) < len(x) / 2
    assert whole["figures"] == sample["figures"]


def test_the_timeline_has_the_true_error_of_the_recent_sessions(bundle, tmp_path):
    x, y = bundles.patients(660, seed=3)
    x[330:] = bundles.in_fahrenheit(x[330:])
    np.savez(field := tmp_path / "field $1 or $2.npz", x=x, y=y)
    result = nightround_models.replay(bundle.folder, field, plot=tmp_path / "new/replay.svg")
    for point in result.timeline:
        assert point.true_error == pytest.approx(np.mean(wrong(x, y)[: point.session][-99:]))
    assert result.timeline[25].estimate < 0.3 < 0.5 < result.timeline[-1].estimate
    assert f"ALERT: harm at {result.alarms['harm']}" in (tmp_path / "new/replay.svg").read_text()
    plain = nightround_models.replay(bundle.folder, field)
    assert (plain.alarms, plain.estimated_error) == (result.alarms, pytest.approx(result.estimated_error))


def test_labels_with_gaps_stop_only_what_needs_them(bundle, tmp_path):
    x, y = bundles.patients(50)
    np.savez(field := tmp_path / "field.npz", x=x, y=np.where(np.arange(50) < 40, y, np.nan))
    assert nightround_models.replay(bundle.folder, field).notes == []
    assert "leaves out the true error" in nightround_models.replay(bundle.folder, field, plot=True).notes[0]
    with pytest.raises(nightround_models.NightroundError, match=r"y\[40\]"):
        nightround_models.replay(bundle.folder, field, outcomes=True)


def test_a_file_too_short_for_a_timeline_still_gets_its_plot(replay, tmp_path):
    replay({"x": bundles.patients(5)[0]}, options=["--plot", str(tmp_path / "replay.svg")])
    assert "Too few verified sessions" in (tmp_path / "replay.svg").read_text()


def test_chunks_of_any_size_give_the_figures_of_the_whole(bundle):
    x, y = bundles.patients(500, seed=3)
    x[250:] = bundles.in_fahrenheit(x[250:])
    reader, scorer = DataReader.of(bundle.manifest), Scorer(bundle)
    data = reader.read({"x": x, "y": y, "session": np.arange(500) // 2})
    whole = replay_chunks(scorer, [data], outcomes=True)
    parts = replay_chunks(scorer, (data[start : start + 14] for start in range(0, 500, 14)), outcomes=True)
    assert (parts.sessions, parts.alarms) == (250, whole.alarms)
    assert parts.estimated_error_interval == pytest.approx(whole.estimated_error_interval)
    assert parts.calibration["outcomes"] == whole.calibration["outcomes"] == 242
    assert parts.calibration["slope"] == pytest.approx(whole.calibration["slope"], rel=1e-4)
