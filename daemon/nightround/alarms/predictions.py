"""The model gives an answer far less or more often than other patients would explain.

A model that stops finding a rare disease is wrong hardly more often, so `harm` cannot see it.
"""

import numpy as np

from nightround.alarms.base import CALL, Alarm, Batch, Judgement, PoolField, Test, the_model
from nightround.metrics import calls_positives
from nightround.raised_alarm import RaisedAlarm
from nightround.stats.arrays import Floats
from nightround.stats.scores import Scores
from nightround.stats.tally import Pools

ODDS_RATIOS = np.array([0.6, 0.3, 0.1, 0.01])  # of a fault's share to the limit, one for each stake
STATISTIC_TO_LEAD = 20


class PredictionsAlarm(Alarm):
    """Each answer has a test for too few, and then each has one for too many."""

    name = "predictions"
    headline = "The model's answers have changed more than other patients would explain."
    remedy = f"Check the sensors and their settings, then {CALL}"
    _leading = 0

    def list_tests(self) -> list[Test]:
        self._shares = self.bundle.statistics.scales.answer_shares
        outputs = self._shares.output.tolist() if self._shares else []
        return [Test(self.level, output=output) for output in 2 * outputs]

    def budget(self) -> float:
        """No share is at both of its limits."""
        return super().budget() / 2

    def fields(self, scores: Scores) -> dict[str, PoolField]:
        meaning = "The sessions that got each answer: a class, or a probability, value or area above a mark."
        return {"answers": PoolField(scores.answers, meaning)} if self.tests else {}

    def log_returns(self, pools: Pools) -> Floats:
        """Binomial likelihood ratios. Too many of one answer are too few of the others."""
        assert self._shares
        given, usual = pools.layout.view(pools.sums, "answers"), pools.usual("answers")
        counts = np.hstack([given, (pools.sessions + pools.decoys)[:, np.newaxis] - given])[..., np.newaxis]
        limit = np.r_[self._shares.least, 1 - self._shares.most].clip(1e-9, 1 - 1e-9)[:, np.newaxis]
        usual = np.r_[usual, 1 - usual].clip(1e-9, 1 - 1e-9)[:, np.newaxis]
        sessions, decoys = (each[:, np.newaxis, np.newaxis] for each in (pools.sessions, pools.decoys))

        def odds(share: Floats) -> Floats:
            """Of the whole pool: decoys go on giving the answer, so they call for a milder bet."""
            given = sessions * share + decoys * usual
            return np.asarray(given / (sessions + decoys - given))

        faulty = ODDS_RATIOS * limit / (1 - limit + ODDS_RATIOS * limit)
        ratio = odds(faulty) / odds(limit)
        fair = sessions * np.log1p(limit * (ratio - 1)) + decoys * np.log1p(usual * (ratio - 1))
        effect = np.tile(self._shares.design_effect, 2)[:, np.newaxis]
        return np.asarray(np.where(limit > 1e-9, (counts * np.log(ratio) - fair) / effect, -1))

    def judge(self, batch: Batch) -> Judgement:
        """Every pool speaks a little for too few or for too many, so the evidence is the leading test's."""
        judgement = super().judge(batch)
        if (statistic := self.detector.statistic.mean(axis=1)).max() > STATISTIC_TO_LEAD:
            self._leading = int(statistic.argmax())
        return judgement._replace(evidence=self.log_returns(batch.pools)[:, self._leading, 1])

    def explain(self, test: Test, batch: Batch, pool: int) -> RaisedAlarm:
        assert self._shares
        place = next(place for place, each in enumerate(self.tests) if each is test)
        too_many, answer = divmod(place, len(self._shares.cut))
        task = self.manifest.outputs[self._shares.output[answer]].task
        name = task.part_names[self._shares.part[answer]]
        if calls_positives(task):
            change = f'finds "{name}" far {"more" if too_many else "less"} often'
        else:
            size = (
                ("larger" if too_many else "smaller") if task.spatial else "higher" if too_many else "lower"
            )
            whose = f' of "{name}"' * (task.parts > 1)
            change = f"gives {size} or more alike {'outlines' if task.spatial else 'values'}{whose}"
        alarm = super().explain(test, batch, pool)
        finding = f"{the_model(alarm)} {change} than other patients would explain."
        return alarm.model_copy(update={"finding": finding})
