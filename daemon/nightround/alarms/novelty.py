"""The inputs are unlike the reference: unfamiliar one by one, shifted on average, stuck, or repeating."""

import math
from typing import Any

import numpy as np

from nightround.alarms.base import CALL, Alarm, AlarmState, Batch, Judgement, first_and_last
from nightround.bundle.channels import describe_suspect, find_suspect, suspect_name
from nightround.bundle.load import Bundle
from nightround.raised_alarm import RaisedAlarm
from nightround.stats import cusum, variation
from nightround.stats.alarms import evidence
from nightround.stats.arrays import Floats, Ints
from nightround.stats.novelty import CHANNEL_STAT_LIMIT
from nightround.stats.scores import Scores
from nightround.stored import Named
from nightround.vocabulary import Direction

CHANNEL_SHIFT = 0.5  # standard deviations; every hospital differs a little from the reference
USUAL_TIES, USUAL_REPEATS = 0.1, 0.3  # the least that is expected, whatever the reference had
SUSPECT_SESSIONS = 44  # the horizon of the running mean that names a suspect
REPEATING = "The same inputs come again and again, as if their source were frozen or replayed."
ABOVE, BELOW, STUCK = range(3)


class NoveltyAlarm(Alarm):
    """Tests the unfamiliar share, with three CUSUMs for each channel statistic and one for repeats."""

    name = "novelty"
    headline = "The inputs are unlike those that the model was validated on."
    on_site = True
    _shift: Floats

    def __init__(self, bundle: Bundle, group: int | None, rng: np.random.Generator) -> None:
        super().__init__(bundle, group, rng)
        self._shape = self.baseline.channel_mean.shape
        self._steps: Ints = np.zeros(3 * math.prod(self._shape) + 1, np.int32)
        # The test of repeats, which comes last, has as much of the budget as all the others together.
        sharers = np.append(np.full(len(self._steps) - 1, len(self._steps)), 1)
        self._threshold = np.ceil(np.log(2 * self.budget() * sharers)).astype(np.int32)
        self.restart()

    def budget(self) -> float:
        """The CUSUMs together take half."""
        return 2 * super().budget()

    def evidence(self, scores: Scores) -> Floats:
        found = evidence(scores.unfamiliar[:, np.newaxis], 0, self.baseline.unfamiliar_limit)
        return found / self.baseline.channel_design_effect

    def judge(self, batch: Batch) -> Judgement:
        unfamiliar = super().judge(batch)
        sums = self._standard_sums(batch)
        moves = self._moves(sums, batch)
        path = cusum.path(self._steps, moves)
        self._steps = np.minimum(path[-1], self._threshold)
        tripped = unfamiliar.tripped | ((path >= self._threshold) & (moves > 0)).any(axis=1)

        shifts, sessions = sums[:, : math.prod(self._shape)], batch.pools.sessions
        raised = [
            self.raised(
                int(batch.session[pool]),
                **self._suspect(path[pool], *self._running_sums(shifts[: pool + 1], sessions[: pool + 1])),
            )
            for pool in first_and_last(tripped)
        ]
        self._shift, self._sessions = self._running_sums(shifts, sessions)
        return Judgement(np.maximum(unfamiliar.evidence, moves.max(axis=1)), tripped, raised)

    def missing(self, channel: int, session: int) -> RaisedAlarm:
        """For an input whose gaps make whole sessions unusable."""
        return self.raised(session, **self._naming(channel, Direction.MISSING))

    def state(self) -> AlarmState:
        return super().state().model_copy(update={"steps": self._steps.tolist() if self._steps.any() else []})

    def restore(self, saved: AlarmState) -> None:
        super().restore(saved)
        if len(saved.steps) == len(self._steps):
            self._steps = np.array(saved.steps, np.int32)

    def restart(self) -> None:
        super().restart()
        self._steps = np.zeros_like(self._steps)
        # The rest is about patients, and so is never stored.
        self._earlier: Floats = np.zeros((0, *self._shape), np.float32)
        self._shift = np.zeros(math.prod(self._shape))
        self._sessions = 0.0

    def _standard_sums(self, batch: Batch) -> Floats:
        """Per pool: each channel statistic, its ties and the repeats, in the reference's deviations."""
        baseline, stats, starts = self.baseline, batch.patients.channel_stats, batch.starts
        run, known = np.concatenate([self._earlier, stats]), len(self._earlier)
        self._earlier = run[-variation.REMEMBERED :].copy()
        patients = len(stats) // len(starts)  # the pools of one batch are equally large
        each = np.full(patients, 1 / patients, np.float32)

        def means(values: Any) -> Floats:
            return np.asarray(
                each @ values.reshape(len(starts), len(each), -1).astype(np.float32, copy=False)
            )

        def excess(share: Floats, usual: Floats) -> Floats:
            return (share - usual) / np.sqrt(np.maximum(usual * (1 - usual), USUAL_TIES / 2))

        shift = (means(stats) - baseline.channel_mean.ravel()) / baseline.channel_scale.ravel()
        # Values beyond the limit are clipped to it, which makes them look stuck.
        tied = variation.ties(run)[known:] & (np.abs(stats) < CHANNEL_STAT_LIMIT)
        ties = excess(means(tied), np.maximum(baseline.variation.ties.ravel(), USUAL_TIES))
        repeats = excess(
            means(variation.repeats(run)[known:]), np.maximum(baseline.variation.repeats, USUAL_REPEATS)
        )
        # Ties are what makes several sessions count as one patient, so those keep their full number.
        return np.hstack([shift * batch.pools.sessions[:, np.newaxis], ties * patients, repeats * patients])

    def _moves(self, sums: Floats, batch: Batch) -> Ints:
        baseline, count = self.baseline, math.prod(self._shape)
        allowed = CHANNEL_SHIFT + 2 / math.sqrt(baseline.subjects)
        # Noise on statistics that move as one could be averaged away, so they get more of it.
        loudness = max(1.0, baseline.variation.redundancy / 2)

        def moves(sums: Floats, sessions: Ints, loudness: float, signs: tuple[int, ...]) -> list[Ints]:
            sizes = sessions[:, np.newaxis].astype(np.float32)
            noise = loudness * np.maximum(self.manifest.pool - sizes, 0)
            if noise.any():
                sums = sums + np.sqrt(noise) * self.rng.normal(size=sums.shape)
            variance = sizes * baseline.channel_design_effect + noise
            return [cusum.steps(sign * sums, sizes, variance, allowed, self.manifest.pool) for sign in signs]

        patients = np.diff(batch.starts, append=len(batch.patients))
        return np.hstack(
            [
                *moves(sums[:, :count], batch.pools.sessions, loudness, (1, -1)),
                *moves(sums[:, count:], patients, 1.0, (1,)),
            ]
        )

    def _running_sums(self, shifts: Floats, sessions: Ints) -> tuple[Floats, float]:
        """The shifts and the sessions so far, the older the more discounted."""
        kept = np.exp((np.cumsum(sessions) - sessions.sum()) / SUSPECT_SESSIONS)
        earlier = math.exp(-sessions.sum() / SUSPECT_SESSIONS)
        return earlier * self._shift + kept @ shifts, earlier * self._sessions + float(kept @ sessions)

    def _suspect(self, steps: Ints, shift: Floats, sessions: float) -> dict[str, Any]:
        """A shift is the plainer cause. Fewer patients than a pool name nothing: the steps then do."""
        tests = steps[:-1].reshape(3, *self._shape)
        clear = self._threshold / 2
        shifted, stuck = tests[:STUCK].max() >= clear[0], tests[STUCK].max() >= clear[0]
        if not shifted and stuck:
            return self._naming(int(tests[STUCK].max(axis=0).argmax()), Direction.STUCK)
        if not shifted and steps[-1] >= clear[-1]:
            return {"finding": REPEATING, "remedy": f"Check where the inputs come from, then {CALL}"}
        if sessions >= self.manifest.pool:
            moved = shift.reshape(self._shape) / sessions
        elif shifted:
            moved = CHANNEL_STAT_LIMIT * (tests[ABOVE] - tests[BELOW]) / tests[:STUCK].max()
        else:
            return {}
        return self._naming(*find_suspect(moved, self.manifest.inputs, self.bundle.statistics.scales.novelty))

    def _naming(self, channel: int, direction: Direction | None) -> dict[str, Any]:
        finding, remedy = describe_suspect(channel, direction, self.manifest.inputs)
        return {
            "suspect": Named(index=channel, name=suspect_name(channel, direction, self.manifest.inputs)),
            "direction": direction,
            "finding": f"{finding}.",
            "remedy": f"{remedy}, then {CALL}",
        }
