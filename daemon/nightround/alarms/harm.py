"""A metric of the risk file has, by its estimate, got worse by more than half its tolerance."""

import numpy as np

from nightround.alarms.base import Alarm, Test, the_model
from nightround.metrics import METRICS, Error
from nightround.raised_alarm import RaisedAlarm
from nightround.stats.alarms import evidence
from nightround.stats.arrays import Floats
from nightround.stats.scores import Scores
from nightround.stats.tally import Pools
from nightround.vocabulary import Level


class HarmAlarm(Alarm):
    name = "harm"
    headline = "Probably wrong more often than allowed."
    level = Level.ALERT
    per_subgroup = True
    shows_rise = True

    def list_tests(self) -> list[Test]:
        return [
            Test(self.level, index, self.manifest.output_index(metric.output))
            for index, metric in enumerate(self.manifest.metrics)
        ]

    def evidence(self, scores: Scores) -> Floats:
        """A bet on each pool's mean takes the place of the smallest stake."""
        return self.baseline.harm_evidence(scores)[..., 1:]

    def log_returns(self, pools: Pools) -> Floats:
        """The bet on the mean finds small rises, and is fair however a pool's sessions are correlated."""
        baseline = self.baseline
        excess = pools.net("risk") - baseline.harm_above * pools.net("at_risk")
        usual = pools.usual("risk") - baseline.harm_above * pools.usual("at_risk")
        # Decoys are part of what is bet on, so they dilute the bet and cannot carry it below its floor.
        room = np.outer(pools.sessions, baseline.harm_allowance - baseline.harm_floor)
        room += np.outer(pools.decoys, usual - baseline.harm_floor)
        whole = evidence(excess - np.outer(pools.sessions, baseline.harm_allowance), -room.clip(1e-12), 0)
        return np.concatenate([whole[..., -1:], super().log_returns(pools)], axis=-1)

    @classmethod
    def finding(cls, alarm: RaisedAlarm) -> str:
        who = f' for group "{alarm.group.name}"' if alarm.group else ""
        return f"{the_model(alarm)} {METRICS[alarm.kind or Error.name].harm}{who} than its risk file allows."
