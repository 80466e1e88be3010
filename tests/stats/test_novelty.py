import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import mahalanobis

from nightround.bundle import records
from nightround.bundle.channels import MOST_CHANNELS, channel_names, channel_statistics
from nightround.bundle.inputs import InputSpec
from nightround.stats.novelty import CHANNEL_STAT_LIMIT, LEVEL, MISSING, SPREAD, Novelty, most_moved

TABLE = [InputSpec(name="x", shape=(4,))]


def table(rng, rows):
    first = rng.normal(size=rows)
    gaps = np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows))
    return np.column_stack([37 + first, rng.lognormal(size=rows), rng.random(rows) < 0.3, gaps])


def standardised(novelty, x, specs=TABLE):
    return novelty.standardise(channel_statistics({"x": x}, specs))


def test_the_score_ranks_as_mahalanobis_distance_does_on_normal_data():
    rng, covariance = np.random.default_rng(0), 0.6 + 0.4 * np.eye(4)
    known, new = (rng.multivariate_normal(np.zeros(4), covariance, rows) for rows in (5000, 300))
    novelty = Novelty.fit(channel_statistics({"x": known}, TABLE))
    exact = [mahalanobis(row, np.zeros(4), np.linalg.inv(covariance)) for row in new]
    assert stats.spearmanr(novelty.score(standardised(novelty, new)), exact).statistic > 0.99


@pytest.mark.parametrize(
    ("column", "fault", "statistic", "rose"),
    [
        (0, lambda x, rng: x * 1.8 + 32, LEVEL, True),
        (0, lambda x, rng: 0 * x, LEVEL, False),
        (1, lambda x, rng: x / 20, LEVEL, False),
        (0, lambda x, rng: x + 3 * rng.normal(size=len(x)), SPREAD, True),
        (0, lambda x, rng: 0 * x + 37, SPREAD, False),
        (3, lambda x, rng: x * np.nan, MISSING, True),
    ],
)
def test_the_faulty_column_is_named_with_its_direction(column, fault, statistic, rose):
    rng = np.random.default_rng(1)
    novelty = Novelty.fit(channel_statistics({"x": table(rng, 1000)}, TABLE))
    x = table(rng, 99)
    x[:, column] = fault(x[:, column], rng)
    shift = standardised(novelty, x).clip(-CHANNEL_STAT_LIMIT, CHANNEL_STAT_LIMIT).mean(axis=0)
    assert most_moved(shift) == (column, statistic, rose)


def test_constant_columns_and_wild_values_give_finite_scores():
    novelty = Novelty.fit(channel_statistics({"x": np.tile([0, 5, np.nan, 1e30], (50, 1))}, TABLE))
    scores = novelty.score(standardised(novelty, np.array([[0, 5, np.nan, 1e30], [1e38, -1e38, 3, 0]])))
    assert scores[0] == 0
    assert 5 < scores[1] < 1000


def test_traits_of_poses_match_numpy_for_each_keypoint():
    rng = np.random.default_rng(2)
    walks = [np.where(rng.random((t, 17, 3)) < 0.1, np.nan, rng.normal(size=(t, 17, 3))) for t in (9, 20, 9)]
    channel_stats = channel_statistics(
        {"x": records.stack(walks)}, [InputSpec(name="x", shape=(None, 17, 3), channel_axis=1)]
    )
    for walk, measured in zip(walks, channel_stats, strict=True):
        expected = [np.nanmean(walk, (0, 2)), np.nanstd(walk, (0, 2)), np.isnan(walk).mean((0, 2))]
        assert measured == pytest.approx(np.array(expected))


def test_very_many_columns_are_watched_in_bands():
    specs = [InputSpec(name="x", shape=(1000,))]
    channel_stats = channel_statistics({"x": np.arange(1000.0)[None]}, specs)
    assert channel_stats.shape[2] == len(channel_names(specs)) <= MOST_CHANNELS
    assert (channel_names(specs)[1], channel_stats[0, LEVEL, 1]) == (4, 5.5)
