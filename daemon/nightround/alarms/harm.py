"""A metric of the risk file has, by its estimate, got worse by more than half its tolerance."""

import numpy as np

from nightround.alarms.base import Alarm, Batch, Test, the_model
from nightround.bundle.metric_spec import pooled_shortfall
from nightround.metrics import METRICS, Error
from nightround.raised_alarm import RaisedAlarm
from nightround.stats.alarms import evidence
from nightround.stats.arrays import Bools, Floats, Ints
from nightround.stats.scores import Scores
from nightround.stats.tally import Pools
from nightround.vocabulary import Level

MEMORY = 0.97  # what a pool still weighs after the next
DOUBT = 100  # sessions; a rise seen in this many counts half


class HarmAlarm(Alarm):
    name = "harm"
    headline = "Probably wrong more often than allowed."
    level = Level.ALERT
    per_subgroup = True
    shows_rise = True
    _recent: Floats | float = 0

    def list_tests(self) -> list[Test]:
        return [
            Test(self.level, index, self.manifest.output_index(metric.output))
            for index, metric in enumerate(self.manifest.metrics)
        ]

    def excess(self, risk: Floats, at_risk: Floats) -> Floats:
        """A metric is a ratio of sums, so the test is of the risk in excess of what the limit allows."""
        return risk - self.baseline.harm_above * at_risk

    def evidence(self, scores: Scores) -> Floats:
        """A bet on each pool's mean takes the place of the smallest stake."""
        baseline = self.baseline
        found = evidence(
            self.excess(scores.risk, scores.at_risk), baseline.harm_floor, baseline.harm_allowance
        )
        return found[..., 1:] / baseline.harm_design_effect[:, np.newaxis]

    def bet_on_mean(self, excess: Floats, sessions: Ints | int, more_room: Floats | float = 0) -> Floats:
        """It finds small rises, and is fair however a pool's sessions are correlated."""
        baseline = self.baseline
        room = np.outer(sessions, baseline.harm_allowance - baseline.harm_floor) + more_room
        return evidence(excess - np.outer(sessions, baseline.harm_allowance), -room.clip(1e-12), 0)[..., -1]

    def log_returns(self, pools: Pools) -> Floats:
        # Decoys are part of what is bet on, so they dilute the bet and cannot carry it below its floor.
        decoy = self.excess(pools.usual("risk"), pools.usual("at_risk")) - self.baseline.harm_floor
        excess = self.excess(pools.net("risk"), pools.net("at_risk"))
        whole = self.bet_on_mean(excess, pools.sessions, np.outer(pools.decoys, decoy))
        returns = np.concatenate([whole[..., np.newaxis], super().log_returns(pools)], axis=-1)
        return np.where(self._doubted(pools)[..., np.newaxis], returns.clip(max=-1), returns)

    def explain(self, test: Test, batch: Batch, pool: int) -> RaisedAlarm:
        alarm, spec = super().explain(test, batch, pool), self.manifest.metrics[test.metric or 0]
        label = spec.label_in(self.manifest.outputs[test.output or 0])
        return alarm.model_copy(update={"finding": self.finding(alarm, label)})

    def restart(self) -> None:
        super().restart()
        self._recent = 0

    def _doubted(self, pools: Pools) -> Bools:
        """(pools, metrics): where a ratio only approximates its metric, the metric itself must agree."""
        specs = self.manifest.metrics
        doubted = np.zeros((len(pools), len(specs)), bool)
        inexact = [index for index, spec in enumerate(specs) if not spec.metric.ratio_is_exact]
        if not inexact or "metric_fields" not in pools.layout.shapes:
            return doubted
        usual = {index: pooled_shortfall(specs, index, self.baseline.metric_fields) for index in inexact}
        for pool, sums in enumerate(np.column_stack([pools.sessions, pools.net("metric_fields")])):
            self._recent = recent = MEMORY * self._recent + sums
            for index in inexact:
                rise = pooled_shortfall(specs, index, recent[1:] / recent[0]) - usual[index]
                doubted[pool, index] = rise * recent[0] / (recent[0] + DOUBT) < specs[index].tolerance / 2
        return doubted

    @classmethod
    def finding(cls, alarm: RaisedAlarm, label: str | None = None) -> str:
        who = f' on "{label}"' if label else ""
        who += f' for group "{alarm.group.name}"' if alarm.group else ""
        return f"{the_model(alarm)} {METRICS[alarm.kind or Error.name].harm}{who} than its risk file allows."
