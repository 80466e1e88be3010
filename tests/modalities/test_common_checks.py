"""What holds for every modality. A new one gets these tests by being registered."""

import numpy as np
import pytest

from nightround.bundle import records
from nightround.bundle.channels import (
    channel_names,
    channel_statistics,
    describe_suspect,
    statistics_of,
)
from nightround.bundle.inputs import InputSpec
from nightround.errors import NightroundError
from nightround.modalities import MODALITIES
from nightround.vocabulary import Direction
from nightround_models.building.novelty import fit_novelty


@pytest.fixture(params=list(MODALITIES), ids=lambda kind: kind.name)
def spec(request):
    return InputSpec.settle("x", "float32", request.param.example_shape, modality=request.param.name)


def examples(spec, count=12, length=20):
    shape = [size or length for size in spec.shape]
    return np.random.default_rng(0).normal(size=(count, *shape)).astype(np.float32)


def measured(spec, x):
    return channel_statistics({"x": x}, [spec])


def test_its_example_is_guessed_to_be_of_its_kind(spec):
    assert InputSpec(name="x", shape=spec.shape).modality == spec.modality


def test_it_survives_the_manifest(spec):
    assert InputSpec.model_validate_json(spec.model_dump_json()).form is spec.form


def test_each_axis_has_at_most_one_role(spec):
    axes = spec.form.axes
    roles = [axis for axis in (axes.channel, axes.coordinate, *axes.extent) if axis is not None]
    assert len(roles) == len(set(roles))
    assert set(roles) <= set(range(len(spec.shape)))


def test_records_are_arranged_and_restored(spec):
    x = examples(spec)
    arranged = spec.form.channels_first(x)
    assert arranged.shape[:2] == (len(x), spec.form.planes)
    assert not np.shares_memory(arranged, x)
    assert np.array_equal(spec.form.restore(arranged), x)


def test_a_shape_that_it_cannot_have_is_refused_by_name(spec):
    shape = () if spec.form.axes.extent else (None, 3)
    with pytest.raises(NightroundError, match=f"cannot have the modality '{spec.modality}'"):
        InputSpec.settle("x", "float32", shape, modality=spec.modality)


def test_it_measures_what_it_declares_and_leaves_the_records_alone(spec):
    x = examples(spec)
    x.setflags(write=False)
    with np.errstate(all="ignore"):
        assert set(spec.form.measure(spec.form.arrange(x))) == set(spec.form.statistics)
    assert measured(spec, x).shape == (len(x), len(statistics_of([spec])), len(channel_names([spec])))


def test_a_record_is_measured_alike_alone_and_among_others(spec):
    x = examples(spec)
    x[3].flat[5] = np.nan
    alone = np.concatenate([measured(spec, record[np.newaxis]) for record in x])
    assert alone == pytest.approx(measured(spec, x), abs=1e-3, nan_ok=True)


def test_whole_numbers_are_measured_as_their_floats(spec):
    x = (examples(spec) * 30 + 128).clip(1, 255).astype(np.uint8)
    assert measured(spec, x) == pytest.approx(measured(spec, np.float32(x)), abs=1e-3, nan_ok=True)


@pytest.mark.parametrize("value", [0, 7, np.nan, 3e38])
@pytest.mark.parametrize("length", [1, 2, 20])
def test_a_blank_or_wild_record_has_a_finite_score_above_all_usual_ones(spec, value, length):
    usual = measured(spec, examples(spec, 60))
    novelty = fit_novelty(usual)
    odd = novelty.standardise(measured(spec, np.full_like(examples(spec, 1, length), value)))
    assert np.isfinite(odd).all()
    if value or spec.form.axes.extent:  # a table of zeros is an average row
        assert np.abs(odd).max() >= 4


def test_records_of_several_lengths_are_measured_in_their_order(spec):
    ragged = [examples(spec, 1, length)[0] for length in (20, 9, 20)]
    alone = np.concatenate([measured(spec, record[np.newaxis]) for record in ragged])
    assert measured(spec, records.stack(ragged)) == pytest.approx(alone, abs=1e-3, nan_ok=True)


def test_every_way_in_which_it_can_move_has_words(spec):
    directions = {each for statistic in statistics_of([spec]) for each in (statistic.rose, statistic.fell)}
    findings = {describe_suspect(0, each, [spec])[0] for each in (*directions, Direction.STUCK, None)}
    assert len(findings) == len(directions) + 2


def test_a_name_with_braces_stays_text():
    spec = InputSpec(name="x", shape=(1,), channel_names=("{input} {0}",))
    assert describe_suspect(0, Direction.ABOVE, [spec])[0] == 'Input "{input} {0}" is above its usual range'
