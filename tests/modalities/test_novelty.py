import numpy as np
import pytest
from scipy import ndimage, signal, stats
from scipy.spatial.distance import mahalanobis

from nightround.bundle import archive, records
from nightround.bundle.channels import channel_names, channel_statistics, find_suspect, statistics_of
from nightround.bundle.inputs import InputSpec
from nightround.stats.novelty import CHANNEL_STAT_LIMIT, LEVEL
from nightround.stats.piecewise import PiecewiseLinear
from nightround.vocabulary import Direction
from nightround_models.building.familiarity import Familiarity
from nightround_models.dataset import Dataset
from tests.support import walks


class Monitor:
    """The novelty score alone, fitted on a reference."""

    def __init__(self, x, shape=None, embedding=None, **keys):
        self.specs = (InputSpec.settle("x", "float32", shape or x.shape[1:], **keys),)
        reference = Dataset({"x": x}, np.arange(len(x)), np.arange(len(x)))
        self.fitted = Familiarity.fit(self.specs, reference, None, embedding)
        self.novelty = self.fitted.novelty

    def standardised(self, x):
        return self.novelty.standardise(channel_statistics({"x": x}, self.specs))

    def unfamiliar(self, x):
        return self.novelty.score(self.standardised(x)) > self.fitted.unfamiliar_above

    def suspect(self, x):
        shift = self.standardised(x).clip(-CHANNEL_STAT_LIMIT, CHANNEL_STAT_LIMIT).mean(axis=0)
        assert np.abs(shift).max() > 1
        return find_suspect(shift, self.specs, self.novelty)


def table(rng, rows):
    gaps = np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows))
    return np.column_stack(
        [rng.normal(37, 1, rows), rng.lognormal(size=rows), rng.choice([10, 20, 30], rows), gaps]
    )


def test_many_curves_at_once_are_numpys_interpolation():
    rng = np.random.default_rng(0)
    knots = np.sort(rng.integers(-9, 9, (40, 27))).astype(float)  # with ties, as a column of codes has
    values = np.hstack([rng.normal(0, 9, (40, 2000)), knots, np.full((40, 2), [np.inf, -np.inf])])
    exact = [np.interp(row, points, points**3) for row, points in zip(values, knots, strict=True)]
    assert np.allclose(PiecewiseLinear(knots, knots**3)(values), exact)


def test_the_distance_ranks_as_mahalanobis_distance_does_on_normal_data():
    rng, covariance = np.random.default_rng(0), 0.6 + 0.4 * np.eye(4)
    known, new = (rng.multivariate_normal(np.zeros(4), covariance, rows) for rows in (5000, 300))
    monitor = Monitor(known)
    exact = [mahalanobis(row, np.zeros(4), np.linalg.inv(covariance)) for row in new]
    assert stats.spearmanr(monitor.novelty.distance(monitor.standardised(new)), exact).statistic > 0.99


@pytest.mark.parametrize(
    ("column", "fault", "direction"),
    [
        (0, lambda x, rng: x * 1.8 + 32, Direction.ABOVE),
        (0, lambda x, rng: 0 * x, Direction.BELOW),
        (1, lambda x, rng: x / 20, Direction.BELOW),
        (0, lambda x, rng: x + 3 * rng.normal(size=len(x)), Direction.MORE_VARIABLE),
        (0, lambda x, rng: 0 * x + 37, Direction.FLATTER),
        (2, lambda x, rng: np.where(x == 20, 25, x), Direction.UNKNOWN_CODE),
        (3, lambda x, rng: x * np.nan, Direction.MISSING),
    ],
)
def test_the_faulty_column_is_named_with_its_direction(column, fault, direction):
    rng = np.random.default_rng(1)
    monitor, x = Monitor(table(rng, 1000)), table(rng, 99)
    x[:, column] = fault(x[:, column], rng)
    assert monitor.suspect(x) == (column, direction)


def test_one_record_with_a_code_between_known_ones_is_unfamiliar():
    rng = np.random.default_rng(2)
    monitor, x = Monitor(table(rng, 600)), table(rng, 500)
    assert monitor.unfamiliar(x).mean() < 0.03
    x[:, 2] = 25
    assert monitor.unfamiliar(x).all()


def test_whole_numbers_that_are_measured_are_no_codes_but_a_rare_flag_is():
    pulse = np.random.default_rng(3).normal(80, 15, 500).round()
    assert Monitor(np.column_stack([pulse, np.arange(500) == 7])).novelty.coded.tolist() == [1]


def test_one_faulty_column_among_600_is_unfamiliar_and_is_the_one_named():
    rng = np.random.default_rng(4)
    known, x = np.split(rng.normal(3, 1, (600, 600)) * rng.lognormal(0, 1.5, 600), [400])
    monitor = Monitor(known)
    assert monitor.unfamiliar(x).mean() < 0.05
    x[:, 101] *= 10
    assert monitor.unfamiliar(x).mean() > 0.95
    assert monitor.suspect(x) == (101, Direction.ABOVE)


def test_the_wide_table_of_a_format_1_bundle_is_still_watched_in_bands():
    specs = [InputSpec(name="x", shape=(1000,))]
    channel_stats = channel_statistics({"x": np.arange(1000.0)[None]}, specs)
    assert channel_stats.shape == (1, 3, 250)
    assert (channel_names(specs)[1], channel_stats[0, LEVEL, 1]) == (4, 5.5)


def test_constant_columns_and_wild_values_give_finite_scores():
    monitor = Monitor(np.tile([0, 5, np.nan, 1e30], (50, 1)))
    scores = monitor.novelty.score(
        monitor.standardised(np.array([[0, 5, np.nan, 1e30], [1e38, -1e38, 3, 0]]))
    )
    assert scores[0] == 0
    assert 5 < scores[1] < 1000


@pytest.mark.parametrize("visits", [1, 10])
def test_nothing_stored_is_one_patients_value(visits):
    rng = np.random.default_rng(5)
    x = np.column_stack([rng.normal(60, 15, 300), rng.lognormal(size=300), np.full(300, np.nan)])
    x[0, 2] = 4.321  # measured for one patient alone
    stored = archive.read_arrays(archive.pack(Monitor(x.repeat(visits, axis=0)).novelty))
    for column, knots in zip(x.T, stored["knots"][LEVEL], strict=True):
        assert not np.isclose(knots[:, np.newaxis], column, rtol=1e-6).any()


def test_the_oldest_patients_age_is_known_only_to_a_wide_step():
    ages = np.random.default_rng(6).normal(60, 15, (300, 1)).clip(20, 95).round()
    knots = [Monitor(np.vstack([ages, [[oldest]]])).novelty.knots for oldest in (101, 109)]
    assert np.array_equal(*knots)


def test_an_embedding_unlike_the_references_is_strange():
    rng = np.random.default_rng(7)
    known, new = np.split(rng.normal(size=(900, 4)) @ rng.normal(size=(4, 32)), [400])
    novelty = Monitor(table(rng, 400), embedding=known).novelty
    assert novelty.is_strange(new).mean() < 0.03
    assert novelty.is_strange(rng.permuted(new, axis=0)).mean() > 0.95  # each unit is as usual alone


def cells(count, seed):
    """A stained, grainy disc near the middle of a dark picture."""
    rng = np.random.default_rng(seed)
    offsets = np.mgrid[-16:16, -16:16] - rng.normal(0, 0.7, (count, 2, 1, 1))
    disc = np.linalg.norm(offsets, axis=1, keepdims=True) < rng.normal(9, 0.6, (count, 1, 1, 1))
    stain = (
        rng.normal(1, 0.15, (count, 1, 1, 1)) * rng.normal([180, 120, 140], 6, (count, 3))[..., None, None]
    )
    return 20 + disc * stain + rng.normal(0, rng.uniform(3, 6, (count, 1, 1, 1)), (count, 3, 32, 32))


@pytest.mark.parametrize(
    ("fault", "direction"),
    [
        (lambda x: ndimage.gaussian_filter(x, 0.8, axes=(2, 3)), Direction.SMOOTHER),
        (lambda x: np.random.default_rng(0).normal(x, 25), Direction.NOISIER),
        (lambda x: x - 18, Direction.BELOW),
        (lambda x: np.roll(x, 4, axis=3), Direction.SHIFTED),
        (lambda x: x[:, [1, 0, 2]], Direction.RECOLOURED),
    ],
)
def test_what_happened_to_the_images_is_told(fault, direction):
    assert Monitor(cells(200, 0)).suspect(fault(cells(33, 1)))[1] is direction


@pytest.fixture(scope="module", params=["pose", "video"])
def gait(request):
    def recorded(count, seed, **changes):
        poses, rng = walks.walks(count, seed, **changes).poses, np.random.default_rng(seed)
        return records.stack(
            [walks.video(pose, rng) for pose in poses] if request.param == "video" else poses
        )

    shape = (None, 17, 3) if request.param == "pose" else None
    return Monitor(recorded(150, 0), shape, modality=request.param), recorded


@pytest.mark.parametrize(
    ("changes", "direction"),
    [
        ({"frame_rate": 12.5}, Direction.RETIMED),
        ({"frame_rate": 17.5}, Direction.RETIMED),
        ({"size": 0.85}, Direction.RESIZED),
    ],
)
def test_another_frame_rate_or_a_smaller_walker_is_told(gait, changes, direction):
    monitor, recorded = gait
    assert monitor.suspect(recorded(66, 1, **changes))[1] is direction


def test_hidden_legs_are_not_told_as_another_frame_rate():
    monitor = Monitor(records.stack(walks.walks(100).poses), (None, 17, 3))
    poses = walks.walks(33, seed=1).poses
    for pose in poses:
        pose[10:22, 11:] = np.nan
    channel, direction = monitor.suspect(records.stack(poses))
    assert (channel >= 11, direction) == (True, Direction.MISSING)


@pytest.mark.parametrize(("length", "direction"), [(20, Direction.SHORTER), (400, Direction.LONGER)])
def test_a_record_of_unusual_length_is_unfamiliar_and_told(length, direction):
    rng = np.random.default_rng(8)
    known = records.stack([rng.normal(size=(size, 2)) for size in rng.integers(80, 120, 200)])
    monitor, x = Monitor(known, (None, 2)), rng.normal(size=(33, length, 2))
    assert monitor.unfamiliar(x).all()
    assert monitor.suspect(x)[1] is direction


def test_the_basic_statistics_of_poses_match_numpy_for_each_keypoint():
    rng = np.random.default_rng(2)
    poses = [np.where(rng.random((t, 17, 3)) < 0.1, np.nan, rng.normal(size=(t, 17, 3))) for t in (9, 20, 9)]
    found = channel_statistics({"x": records.stack(poses)}, [InputSpec.settle("x", "float32", (None, 17, 3))])
    for pose, measured in zip(poses, found, strict=True):
        expected = [np.nanmean(pose, (0, 2)), np.nanstd(pose, (0, 2)), np.isnan(pose).mean((0, 2))]
        assert measured[:3] == pytest.approx(np.array(expected))


def named_statistics(x):
    specs = [InputSpec.settle("x", "float32", x.shape)]
    found = channel_statistics({"x": x[np.newaxis]}, specs)[0]
    return {statistic.name: row for statistic, row in zip(statistics_of(specs), found, strict=True)}


def test_the_spectrum_of_a_signal_matches_scipy_and_theory():
    x = np.array([np.sin(0.3 * np.arange(2000)), np.random.default_rng(9).normal(size=2000)])
    frequencies, power = (each[..., 1:] for each in signal.periodogram(x, window="hann"))
    found = named_statistics(x)
    assert found["frequency"] == pytest.approx(power @ np.log(frequencies) / power.sum(axis=1), abs=0.01)
    assert np.exp(found["roughness"]) == pytest.approx([2 - 2 * np.cos(0.3), 3], rel=0.03)


def test_the_subjects_position_is_its_centre_of_mass():
    picture = np.zeros((21, 31))
    picture[3:8, 20:28] = np.random.default_rng(10).random((5, 8)) > 0.3
    found = named_statistics(picture[np.newaxis])
    centre = found["position y"][0] * 20, found["position x"][0] * 30
    assert centre == pytest.approx(ndimage.center_of_mass(picture), abs=0.01)
