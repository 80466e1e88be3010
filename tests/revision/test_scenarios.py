"""The paper's simulations, with a tenth of the trees. benchmarks/revision_scenarios.py runs them in full."""

import numpy as np
import pytest

from benchmarks.revision_scenarios import SCENARIOS, run


@pytest.mark.parametrize("name", ["1 decay, group-aware", "2 initial shift", "3 initial shift, good refits"])
def test_revision_beats_the_locked_model_within_its_regret_budget(name):
    draw = run(SCENARIOS[name], seed=0, effort=0.1)
    eci, auc, nll = (draw[figure] for figure in ("ECI", "AUC", "NLL"))
    assert (eci[1:] < 0.7 * eci[0]).all()
    assert (nll[1:] < nll[0]).all()
    if not name.startswith("1"):  # recalibration alone hardly changes the order of the records
        assert (auc[1:] > auc[0] + 0.01).all()
    assert (draw["Type I"] < draw["Type I bound"]).all()
    assert (draw["Type I bound"] < draw["budget"]).all()
    assert np.less(*draw["Type II, bound"])
