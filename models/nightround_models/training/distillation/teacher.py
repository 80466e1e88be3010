"""The best guess at a table's labels: a cross-validated blend of small networks and forests.

Verifiers learn from these guesses, not from the labels. They see each record in hundreds of corrupted
copies, and would otherwise learn its label by heart.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.random import Generator
from sklearn.ensemble import ExtraTreesRegressor
from torch import Tensor, nn

from nightround.stats.arrays import Array, Floats
from nightround_models.training.calibration.blending import best_blend
from nightround_models.training.networks.heads import Link, total_loss
from nightround_models.training.networks.optimiser import Job, optimise

PRIORS = (1, 6, 30)  # the weight of the penalty on each network's weights, in subjects
HIDDEN = 48
BATCH = 256
TREES = 40
TREE_RECORDS = 3000
SHARPNESS = np.linspace(0.7, 1.6, 19)


class Committee(nn.Module):
    """Networks of one hidden layer, (folds, priors) of them, trained as one."""

    def __init__(self, folds: int, features: int, start: Tensor) -> None:
        super().__init__()
        shape = (folds, len(PRIORS))
        self.first = nn.Parameter(torch.randn(*shape, features, HIDDEN) / features**0.5)
        self.second = nn.Parameter(torch.randn(*shape, HIDDEN, len(start)) / HIDDEN**0.5 / 10)
        self.first_bias = nn.Parameter(torch.zeros(*shape, 1, HIDDEN))
        self.second_bias = nn.Parameter(start.repeat(*shape, 1, 1))

    def forward(self, features: Tensor) -> Tensor:
        return (features @ self.first + self.first_bias).relu() @ self.second + self.second_bias

    def penalty(self) -> Tensor:
        squares = self.first.square().sum((0, 2, 3)) + self.second.square().sum((0, 2, 3))
        return squares @ torch.tensor(PRIORS).float() / 2


class Teacher:
    def __init__(
        self,
        links: Sequence[Link],
        features: Tensor,
        targets: Sequence[Tensor],
        subject: Array,
        folds: int,
        rng: Generator,
    ) -> None:
        self._links, self._widths = links, [each.shape[1] for each in targets]
        subjects, index = np.unique(subject, return_inverse=True)
        fold = rng.permutation(len(subjects))[index] % folds
        self._start = torch.cat(
            [link.inverse(each.mean(0)) for link, each in zip(links, targets, strict=True)]
        )
        self._committee = Committee(folds, features.shape[1], self._start)
        losses = self._losses(features, targets, torch.tensor(fold), len(subjects), rng)
        steps = int(np.clip(len(features) // 2, 200, 600))
        optimise([Job(self._committee, losses, steps, 4e-3, 0.05)], "Learning from the training data")

        scaled = torch.cat(
            [link.standardise(each) for link, each in zip(links, targets, strict=True)], 1
        ).numpy()
        self._forests = [
            ExtraTreesRegressor(
                TREES,
                min_samples_leaf=2 + len(features) // 1000,
                max_features=0.3,
                random_state=rng.integers(2**31),
            ).fit(features.numpy()[seen], scaled[seen].squeeze())
            for seen in (
                rng.permutation(np.flatnonzero(fold != each))[:TREE_RECORDS] for each in range(folds)
            )
        ]

        held_out = self._member_scores(features)[fold, :, np.arange(len(fold))].transpose(0, 1)
        guesses = [
            link.standardise(link(part)) for link, part in zip(links, self._split(held_out), strict=True)
        ]
        self._blend = torch.tensor(
            best_blend((torch.cat(guesses, -1).numpy() - scaled).reshape(len(held_out), -1))
        ).float()
        lifts = self._split(torch.tensordot(self._blend, held_out, 1) - self._start)
        self._sharpness = [
            min(SHARPNESS, key=lambda factor: float(link.loss(start + factor * lift, wanted).sum()))
            for link, start, lift, wanted in zip(links, self._split(self._start), lifts, targets, strict=True)
        ]
        self.held_out = self._finish(held_out)
        """For each training record, the predictions of the members that never saw its subject."""

    def predict(self, features: Tensor) -> list[Floats]:
        return self._finish(
            torch.cat([self._member_scores(part).mean(0) for part in torch.split(features, 4096)], 1)
        )

    def _losses(
        self, features: Tensor, targets: Sequence[Tensor], fold: Tensor, subjects: int, rng: Generator
    ) -> Iterator[Tensor]:
        folds = torch.arange(len(self._committee.first)).view(-1, 1, 1)
        while True:
            rows = torch.tensor(rng.integers(len(features), size=min(BATCH, len(features))))
            loss = total_loss(
                self._links, self._split(self._committee(features[rows])), [each[rows] for each in targets]
            )
            seen = fold[rows] != folds
            yield ((loss * seen).sum(2) / seen.sum(2).clamp(1)).sum() + self._committee.penalty() / subjects

    @torch.no_grad()
    def _member_scores(self, features: Tensor) -> Tensor:
        """(folds, members, records, width)"""
        forests = torch.tensor(np.array([each.predict(features.numpy()) for each in self._forests])).float()
        parts = self._split(forests.view(len(forests), 1, len(features), -1))
        scores = [
            link.inverse(part * link.spread + link.centre)
            for link, part in zip(self._links, parts, strict=True)
        ]
        return torch.cat([self._committee(features), torch.cat(scores, -1)], 1)

    def _finish(self, members: Tensor) -> list[Floats]:
        """Blends the members' scores, and makes each output as sure as it has reason to be."""
        lifts = self._split(torch.tensordot(self._blend, members, 1) - self._start)
        return [
            link(start + factor * lift).numpy()
            for link, start, factor, lift in zip(
                self._links, self._split(self._start), self._sharpness, lifts, strict=True
            )
        ]

    def _split(self, scores: Tensor) -> Sequence[Tensor]:
        return torch.split(scores, self._widths, -1)
