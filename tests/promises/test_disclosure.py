"""A quicker form of benchmarks/disclosure.py, with one guesser."""

import itertools

import pytest

from benchmarks import disclosure
from nightround.engine.engine import Engine
from nightround.service.state import writer
from tests.support import bundles

MOST_GAIN, MOST_CORRELATION = 0.03, 0.35


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return disclosure.Study(
        bundles.build(tmp_path_factory.mktemp("ward"), disclosure.RECIPE, reference=2000), devices=300
    )


@pytest.fixture(autouse=True)
def other_decoys_on_each_device(monkeypatch):
    seeds = itertools.count()
    monkeypatch.setattr(writer, "Engine", lambda bundle, saved: Engine(bundle, saved, seed=next(seeds)))


def leaks(study, story, **options):
    found, honest = study.disclosed(story, disclosure.GUESSERS[:1], **options), study.honest_pool()
    limits = {name: auc + MOST_GAIN for name, auc in honest.items()} | {"an input": MOST_CORRELATION}
    return {name for name in limits if found[name] > limits[name]}


@pytest.mark.parametrize("story", disclosure.STORIES[:4])
def test_all_copies_of_the_files_tell_no_more_than_an_honest_pool(study, story):
    assert leaks(study, story) == set()


def test_without_subject_a_patient_who_fills_pools_alone_keeps_their_inputs(study):
    assert "an input" not in leaks(study, disclosure.thirty_three_visits_without_subject)


def test_a_saved_open_pool_would_give_the_patient_away(study):
    class SavesOpenPools(disclosure.WatchedDevice):
        def saves(self, seal=False):
            engine = self.writer.counters.engine
            self.copies.append([engine.everyone.everything().sums.tolist(), int(engine._open_groups.sum())])

    found = leaks(study, disclosure.a_copy_before_and_after_and_then_a_full_pool, device_kind=SavesOpenPools)
    assert found >= {"predicted class", "subgroup", "true outcome"}
