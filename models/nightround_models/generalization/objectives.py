"""The eight algorithms. Each gives one step's objective for every run, and its gradient goes to Adam."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from nightround.errors import NightroundError
from nightround_models.generalization.network import Architecture

ADAM_EPSILON = 1e-8


@dataclass(frozen=True)
class TrainingStep:
    """A minibatch from each environment, and all else that an objective reads. The first axis is the run."""

    architecture: Architecture
    weights: Tensor
    records: Tensor
    """(runs, environments, batch, ...), like the targets."""
    targets: Tensor
    strength: Tensor
    """The algorithm's own hyperparameter."""
    learning_rate: Tensor
    """(runs, 1)"""
    past_risks: Tensor
    """Each environment's risks at all earlier steps, summed."""
    ring: Tensor
    """The environments in a random order."""

    @cached_property
    def copies(self) -> Tensor:
        """The weights once for each environment, so that each has a gradient of its own."""
        return self.weights[:, None].repeat(1, self.records.shape[1], 1)

    @cached_property
    def activations(self) -> tuple[Tensor, Tensor]:
        return self.apply(self.copies)

    @cached_property
    def risks(self) -> Tensor:
        """The mean loss in each environment."""
        return self.losses(self.activations[1]).mean(2)

    def apply(self, copies: Tensor) -> tuple[Tensor, Tensor]:
        """Features and logits, by run and environment."""
        features, logits = self.architecture.apply(copies.flatten(0, 1), self.records.flatten(0, 1))
        return features.view(*self.records.shape[:3], -1), logits.view_as(self.targets)

    def losses(self, logits: Tensor) -> Tensor:
        return self.architecture.loss(logits, self.targets)


def erm(step: TrainingStep) -> Tensor:
    """Empirical risk minimisation. Environments count equally, whatever their size."""
    return step.risks.mean(1)


def group_dro(step: TrainingStep) -> Tensor:
    """Weigh the environments that have fared worst. Multiplying by exp(risk) at each step is a softmax."""
    shares = (step.strength[:, None] * (step.past_risks + step.risks.detach())).softmax(1)
    return (shares * step.risks).mean(1)


def irm(step: TrainingStep) -> Tensor:
    """Invariant risk minimisation: no environment should gain from scaling the logits."""
    _, logits = step.activations
    scale = torch.ones_like(logits[..., :1], requires_grad=True)
    [slopes] = torch.autograd.grad(step.losses(scale * logits).sum(), scale, create_graph=True)
    # The product of two halves is unbiased for the squared slope.
    squared = slopes[:, :, ::2].mean((2, 3)) * slopes[:, :, 1::2].mean((2, 3))
    return erm(step) + step.strength * squared.mean(1)


def vrex(step: TrainingStep) -> Tensor:
    """Risk extrapolation: penalise the variance of the risks."""
    return erm(step) + step.strength * _variance(step.risks)


def rvp(step: TrainingStep) -> Tensor:
    """Risk variance penalisation: their standard deviation, whose gradient needs a floor at zero."""
    return erm(step) + step.strength * _variance(step.risks).clamp(min=1e-16).sqrt()


def iga(step: TrainingStep) -> Tensor:
    """Inter-environment gradient alignment: every environment should pull the weights the same way."""
    [gradients] = torch.autograd.grad(step.risks.sum(), step.copies, create_graph=True)
    return erm(step) + step.strength * gradients.shape[1] * _variance(gradients).sum(1)


def coral(step: TrainingStep) -> Tensor:
    """Correlation alignment: the features should have the same mean and covariance everywhere."""
    features, _ = step.activations
    _, environments, batch, _ = features.shape
    means = features.mean(2, keepdim=True)
    centred = features - means
    spread = _variance(means).mean((1, 2)) + _variance(centred.mT @ centred / (batch - 1)).mean((1, 2))
    # The mean squared gap between pairs is twice the sample variance.
    return erm(step) + step.strength * 2 * spread * environments / (environments - 1)


def mldg(step: TrainingStep) -> Tensor:
    """Meta-learning, to first order: a step on one environment should also help the next in the ring."""
    [gradients] = torch.autograd.grad(step.risks.sum(), step.copies, retain_graph=True)
    previous = step.ring.roll(1, 1).gather(1, step.ring.argsort(1))
    gradients = gradients.take_along_dim(previous[..., None], 1)
    adapted = step.copies - step.learning_rate[..., None] * gradients / (gradients.abs() + ADAM_EPSILON)
    return erm(step) + step.strength * step.losses(step.apply(adapted)[1]).mean((1, 2))


def _variance(values: Tensor) -> Tensor:
    """Over the environments. `Tensor.var` is several times slower along so short an axis."""
    return (values - values.mean(1, keepdim=True)).square().mean(1)


@dataclass(frozen=True)
class Algorithm:
    objective: Callable[[TrainingStep], Tensor]
    default_strength: float = 0.0
    strength_range: tuple[float, float] = (1.0, 1.0)
    warms_up: bool = False
    """Whether the strength is held at 1 at first."""


ALGORITHMS = {
    "ERM": Algorithm(erm),
    "GroupDRO": Algorithm(group_dro, 0.01, (1e-3, 1e-1)),
    "IRM": Algorithm(irm, 100, (0.1, 1e5), warms_up=True),
    "VREx": Algorithm(vrex, 10, (0.1, 1e5), warms_up=True),
    "RVP": Algorithm(rvp, 1e4, (0.1, 1e5), warms_up=True),
    "IGA": Algorithm(iga, 1e4, (0.1, 1e5)),
    "CORAL": Algorithm(coral, 1, (0.1, 10)),
    "MLDG": Algorithm(mldg, 1, (0.1, 10)),
}


def known_algorithms(names: Iterable[str]) -> list[str]:
    """The algorithms' own spelling of these names, each once."""
    spelling = {name.casefold(): name for name in ALGORITHMS}
    try:
        return list(dict.fromkeys(spelling[name.casefold()] for name in names))
    except KeyError as error:
        raise NightroundError(
            f"There is no algorithm {error}. Choose among {', '.join(ALGORITHMS)}."
        ) from None
