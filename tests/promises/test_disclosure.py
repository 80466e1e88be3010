"""A quicker, seeded form of benchmarks/disclosure.py."""

import itertools

from benchmarks import disclosure
from nightround.engine import cohort
from nightround.engine.engine import Engine
from nightround.store import rows
from tests.support import bundles

HARDEST_RECIPE = disclosure.RECIPES["error, sensitivity and specificity"]
IN_A_SUBGROUP = "alone in a subgroup, in a full pool"


def gain_over_an_honest_pool(bundle, situation, devices):
    seeds = itertools.count()

    def stored_numbers(bundle, scored):
        engine = Engine(bundle, seed=next(seeds))
        engine.receive(len(scored))
        engine.add(scored)
        return disclosure.numbers_in(rows.snapshot_columns(engine.snapshot())["snapshot"])

    situations = [disclosure.HONEST, situation]
    honest, lone = disclosure.guesses(
        bundle, devices, situations, stored_numbers, disclosure.GUESSERS[:1]
    ).values()
    assert honest > 0.55, "the classifier has learnt nothing, so the comparison is void"
    return lone - honest


def test_the_only_patient_in_the_open_pool_is_hidden_as_in_an_honest_pool(tmp_path):
    assert gain_over_an_honest_pool(bundles.build(tmp_path), "alone in the open pool", 8000) <= 0.03


def test_so_is_the_only_patient_in_a_subgroup(tmp_path):
    assert gain_over_an_honest_pool(bundles.build(tmp_path, HARDEST_RECIPE), IN_A_SUBGROUP, 2000) <= 0.03


def test_ten_decoys_would_not_do_for_a_subgroup(tmp_path, monkeypatch):
    monkeypatch.setattr(cohort, "pool_makeup", lambda manifest, subgroup: (11, 10))
    assert gain_over_an_honest_pool(bundles.build(tmp_path, HARDEST_RECIPE), IN_A_SUBGROUP, 600) > 0.03
