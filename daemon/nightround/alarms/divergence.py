"""The verifiers lie further from the certified model than they did on the reference."""

import numpy as np

from nightround.alarms.base import Alarm, Batch, Test, the_model
from nightround.raised_alarm import RaisedAlarm
from nightround.stats.alarms import evidence
from nightround.stats.arrays import Floats
from nightround.stats.scores import Scores
from nightround.vocabulary import Level

DIVERGENCE_MULTIPLE = 1.5  # every hospital differs a little from the reference


class DivergenceAlarm(Alarm):
    name = "divergence"
    headline = "The verifiers disagree with the model."

    def list_tests(self) -> list[Test]:
        outputs = range(len(self.manifest.outputs))
        return [Test(level, output=output) for level in self._multiples() for output in outputs]

    def evidence(self, scores: Scores) -> Floats:
        baseline = self.baseline
        return np.concatenate(
            [
                evidence(scores.divergence, 0, multiple * baseline.divergence_bound)
                / baseline.divergence_design_effect[:, np.newaxis]
                for multiple in self._multiples().values()
            ],
            axis=1,
        )

    def explain(self, test: Test, batch: Batch, pool: int) -> RaisedAlarm:
        unfamiliar = batch.pools.net("unfamiliar")[pool] / batch.pools.sessions[pool]
        drift = bool(unfamiliar > self.baseline.unfamiliar_limit)
        return self.raised(int(batch.session[pool]), test, drift=drift)

    @classmethod
    def finding(cls, alarm: RaisedAlarm) -> str:
        """Inputs that look familiar are no evidence of a weak model: a change upstream can leave them so."""
        if alarm.drift:
            return f"{the_model(alarm)} and its verifiers disagree because the inputs have drifted."
        return (
            f"{the_model(alarm)} and its verifiers disagree more than usual. How inputs are captured or "
            "prepared may have changed, such as their size or rate."
        )

    def _multiples(self) -> dict[Level, float]:
        limit = self.manifest.divergence_limit
        return {Level.WATCH: DIVERGENCE_MULTIPLE, **({Level.ALERT: limit} if limit else {})}
