"""From a network's scores to each output's prediction, and the loss that trains them."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from nightround.bundle.specs import OutputSpec
from nightround.stats.arrays import Floats
from nightround.tasks import Task

SUREST = 0.003


class Link(nn.Module):
    """One output's activation. Scores are (..., width), or (records, structures, *mask_shape)."""

    def __init__(self, task: Task, targets: Floats) -> None:
        super().__init__()
        self.task = task
        scaled = not task.probabilities
        self.centre = nn.Buffer(torch.tensor(targets.mean(axis=0) if scaled else 0.0).float())
        self.spread = nn.Buffer(torch.tensor(targets.std(axis=0) + 1e-12 if scaled else 1.0).float())

    @classmethod
    def each(cls, outputs: Sequence[OutputSpec], targets: Mapping[str, Floats]) -> list["Link"]:
        return [cls(output.task, targets[output.name]) for output in outputs]

    def forward(self, scores: Tensor) -> Tensor:
        if self.task.activation == "none":
            return scores * self.spread + self.centre
        return scores.softmax(-1) if self.task.activation == "softmax" else scores.sigmoid()

    def inverse(self, predictions: Tensor) -> Tensor:
        """The scores that give these predictions, short of certainty."""
        if self.task.activation == "none":
            return self.standardise(predictions)
        return (
            predictions.clamp(SUREST).log()
            if self.task.activation == "softmax"
            else predictions.logit(SUREST)
        )

    def standardise(self, predictions: Tensor) -> Tensor:
        return (predictions - self.centre) / self.spread

    def loss(self, scores: Tensor, targets: Tensor) -> Tensor:
        """Per record: the cross-entropy, or Huber's loss. A mask adds one less its soft Dice."""
        if self.task.activation == "none":
            wanted = self.standardise(targets).expand_as(scores)
            return functional.huber_loss(scores, wanted, reduction="none").sum(-1)
        if self.task.activation == "softmax":
            return -(targets * scores.log_softmax(-1)).sum(-1)
        entropy = functional.binary_cross_entropy_with_logits(
            scores, targets.expand_as(scores), reduction="none"
        )
        if not self.task.spatial:
            return entropy.sum(-1)
        masks, truth = scores.sigmoid().flatten(2), targets.flatten(2)
        dice = (2 * (masks * truth).sum(2) + 1) / ((masks + truth).sum(2) + 1)
        return (entropy.flatten(2).mean(2) + 1 - dice).mean(1)


def total_loss(links: Sequence[Link], scores: Sequence[Tensor], targets: Sequence[Tensor]) -> Tensor:
    """Per record, over all outputs."""
    return torch.stack([link.loss(*pair) for link, *pair in zip(links, scores, targets, strict=True)]).sum(0)
