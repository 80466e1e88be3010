"""The sample of a long session: in both clients, and in the function that `replay` calls."""

import numpy as np
import pytest
from scipy import stats

from nightround_client.sampling import MAX_SAMPLED_RECORDS, MAX_SAMPLED_VALUES, sample_records
from tests.client.driver import LARGE, MEMORY_LIMIT

pytestmark = pytest.mark.timeout(120)
CLIENTS_VALUES = MEMORY_LIMIT // 16


def places(session):
    return [int(record.inputs["x"][0]) for record in session]


def assert_uniform(samples, records):
    assert all(sample and sample == sorted(set(sample)) for sample in samples)
    assert stats.chisquare(np.bincount(np.concatenate(samples), minlength=records)).pvalue > 1e-6


@pytest.mark.parametrize(("records", "share"), [(2, 3.0), (5, 0.6), (40, 0.1)])
def test_every_record_has_the_same_chance(records, share):
    samples = [sample_records([int(share * MAX_SAMPLED_VALUES)] * records, seed) for seed in range(2000)]
    assert_uniform(samples, records)
    assert max(map(len, samples)) == max(1, int(1 / share))


def test_a_large_record_is_as_likely_to_be_kept_as_a_small_one():
    sizes = [MAX_SAMPLED_VALUES // 50, 10] * 500
    samples = [sample_records(sizes, seed) for seed in range(200)]
    assert all(sum(sizes[place] for place in sample) <= MAX_SAMPLED_VALUES for sample in samples)
    assert np.mean(np.concatenate(samples) % 2) == pytest.approx(0.5, abs=0.02)


def test_a_session_at_both_limits_is_whole():
    sizes = [MAX_SAMPLED_VALUES // MAX_SAMPLED_RECORDS] * MAX_SAMPLED_RECORDS
    assert sample_records(sizes, 0) == list(range(MAX_SAMPLED_RECORDS))


@pytest.mark.parametrize(("records", "width"), [(50_000, 3), (3000, 5001), (100, LARGE), (9, 10 * LARGE)])
def test_a_client_sends_a_bounded_sample_of_unchanged_records(application, listen, records, width):
    daemon, most = listen(), min(MAX_SAMPLED_RECORDS, max(1, CLIENTS_VALUES // (width + 2)))
    for _ in range(2):  # the second in a reused file
        assert application.do(f"sessions 1 {records} {width}") == 0
        session = daemon.read().whole[-1]
        assert (0.3 * most if most > 100 else 1) <= len(session) <= most
        assert places(session) == sorted(set(places(session)))
        assert all(np.array_equal(record.inputs["x"][1:], np.arange(1, width)) for record in session)
        assert all(record.outputs.tolist() == [0.25, 0.75] for record in session)


def test_a_client_samples_as_replay_does(application, listen):
    daemon, width, samples = listen(), CLIENTS_VALUES // 8 - 2, []
    for _ in range(150):
        application.do(f"sessions 1 20 {width}")
        samples.append(places(daemon.read().whole[0]))
        daemon.ended.clear()
    assert_uniform(samples, 20)
    replayed = [len(sample_records([MAX_SAMPLED_VALUES // 8] * 20, seed)) for seed in range(2000)]
    assert stats.ttest_ind(list(map(len, samples)), replayed).pvalue > 1e-6
