"""Scores sessions with the bundle's models. On the device, this runs in the worker process alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nightround.bundle import known_answers, records
from nightround.bundle.channels import channel_statistics
from nightround.bundle.ensemble import Answers, Ensemble
from nightround.bundle.load import Bundle
from nightround.bundle.records import Inputs
from nightround.scoring import forms
from nightround.scoring.admission import NO_GROUP, Admitted, ReceivedSession, Refused, admit
from nightround.scoring.records import Findings, score_records, sudo_values
from nightround.scoring.scored import CAUSES, NO_CHANNEL, VERIFIED, Scored
from nightround.stats.arrays import Array, Bools, Floats, Ints
from nightround.stats.novelty import MISSING
from nightround.stats.scores import Scores
from nightround.vocabulary import Cause


class Scorer:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.ensemble = Ensemble(bundle.manifest, bundle.read)
        self._manifest = bundle.manifest
        self._scales = bundle.statistics.scales

    def self_test(self) -> bool:
        return not known_answers.wrong_models(self.bundle, self.ensemble)

    def score_sessions(self, sessions: Sequence[ReceivedSession]) -> Scored:
        """For sessions as the application sent them. Whatever is wrong with one, the others are scored."""
        verdicts = [admit(session, self._manifest) for session in sessions]
        fate = np.array(
            [CAUSES.index(each.cause) if isinstance(each, Refused) else VERIFIED for each in verdicts]
        )
        group = np.array([each.group if isinstance(each, Admitted) else NO_GROUP for each in verdicts])
        admitted = [each for each in verdicts if isinstance(each, Admitted)]
        complaint = next(
            (each.complaint for each in verdicts if isinstance(each, Refused) and each.complaint), ""
        )
        if not admitted:
            return Scored(fate, np.full(len(fate), NO_CHANNEL), group, None, complaint)
        inputs = {
            spec.name: records.stack([record[index] for each in admitted for record in each.inputs])
            for index, spec in enumerate(self._manifest.inputs)
        }
        reported = [
            np.array([record[index] for each in admitted for record in each.outputs])
            for index in range(len(self._manifest.outputs))
        ]
        session = np.repeat(np.flatnonzero(fate == VERIFIED), [len(each.inputs) for each in admitted])
        scored = self.score(inputs, session, group, fate, reported)
        if not complaint and CAUSES.index(Cause.WRONG_OUTPUT) in scored.fate:
            complaint = f"{forms.expected_output(self._manifest)}, but got other values in that shape."
        return replace(scored, complaint=complaint)

    def score(
        self, inputs: Inputs, session: Ints, group: Ints, fate: Ints, reported: list[Floats] | None = None
    ) -> Scored:
        """`session` indexes `group` and `fate`. Only a closed model needs `reported`, its answers."""
        assert reported or not self._manifest.closed
        fate, faulty_channel = fate.copy(), np.full(len(fate), NO_CHANNEL)

        def drop(rows: Array, cause: Cause) -> None:
            fate[session[rows][fate[session[rows]] == VERIFIED]] = CAUSES.index(cause)

        channel_stats = channel_statistics(inputs, self._manifest.inputs)
        faults = channel_stats[:, MISSING] > np.where(self._scales.may_be_missing, 1, 0)
        faulty = np.flatnonzero(faults.any(axis=1))
        faulty_channel[session[faulty]] = faults[faulty].argmax(axis=1)
        drop(faulty, Cause.SENSOR_FAULT)
        if reported:
            drop(~self._well_formed(reported), Cause.WRONG_OUTPUT)

        # Scoring is tried on all that is left. If a model fails on some sessions, it is tried without them.
        while len(rows := np.flatnonzero(fate[session] == VERIFIED)):
            chosen = slice(None) if len(rows) == len(session) else rows
            usable = records.take(inputs, chosen)
            told = _rows_of(reported, chosen)
            if answers := self._usable_answers(usable, told):
                scores = self._scores(usable, answers, told or answers.certified, channel_stats[chosen])
                return Scored(fate, faulty_channel, group, scores.by_session(session[chosen]))
            drop(rows[self._failing(usable, told, session[chosen])], Cause.MODEL_FAILED)
        return Scored(fate, faulty_channel, group, None)

    def findings(
        self, inputs: Inputs, answers: Answers, reported: list[Floats], raw_stats: Floats
    ) -> Findings:
        novelty, sudo = self._scales.novelty, self._scales.sudo
        channel_stats = novelty.standardise(raw_stats)
        features = sudo.projection(sudo_values(inputs, answers, self._manifest)) if sudo else None
        return Findings(answers, reported, channel_stats, novelty.score(channel_stats), features)

    def _scores(
        self, inputs: Inputs, answers: Answers, reported: list[Floats], channel_stats: Floats
    ) -> Scores:
        with np.errstate(all="ignore"):
            return score_records(
                self.findings(inputs, answers, reported, channel_stats), self._manifest, self._scales
            )

    def _usable_answers(self, inputs: Inputs, reported: list[Floats] | None) -> Answers | None:
        try:
            answers = self.ensemble.ask(inputs, reported if self._manifest.closed else None)
        except Exception:  # onnxruntime's errors share no narrower base, and their text can quote an input
            return None
        every_model = [answers.certified, *zip(*answers.verifiers, strict=True)]
        return answers if all(self._well_formed(outputs).all() for outputs in every_model) else None

    def _failing(self, inputs: Inputs, reported: list[Floats] | None, session: Ints) -> Bools:
        """Of records that fail together, those whose session fails alone. Found by halving."""
        numbers = np.unique(session)
        failing = np.zeros(len(session), bool)
        if len(numbers) > 1:
            first_half = session < numbers[len(numbers) // 2]
            for half in (first_half, ~first_half):
                part, told = records.take(inputs, half), _rows_of(reported, half)
                if not self._usable_answers(part, told):
                    failing[half] = self._failing(part, told, session[half])
        return failing if failing.any() else ~failing

    def _well_formed(self, outputs: Sequence[Floats]) -> Bools:
        checks = [
            spec.task.well_formed(each) for each, spec in zip(outputs, self._manifest.outputs, strict=True)
        ]
        return np.asarray(np.all(checks, axis=0))


def _rows_of(outputs: list[Floats] | None, rows: Array | slice) -> list[Floats] | None:
    return outputs and [output[rows] for output in outputs]
