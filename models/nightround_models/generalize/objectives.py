"""The eight algorithms. Each is a pure function of one step, whose gradient goes to Adam."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import jax
import jax.numpy as jnp

from nightround.errors import NightroundError
from nightround_models.generalize.network import Network

ADAM_EPSILON = 1e-8


@dataclass(frozen=True)
class Step:
    """A minibatch of equal size from each environment, and all else that an objective may depend on."""

    network: Network
    weights: jax.Array
    records: jax.Array
    """(environments, batch, ...), like the targets."""
    targets: jax.Array
    strength: jax.Array
    """The algorithm's own hyperparameter."""
    learning_rate: jax.Array
    past_risks: jax.Array
    """Each environment's risks at all earlier steps, summed."""
    ring: jax.Array
    """The environments in a random order."""

    @cached_property
    def activations(self) -> tuple[jax.Array, jax.Array]:
        """Features and logits, by environment."""
        environments, batch, *shape = self.records.shape
        features, logits = self.network.apply(self.weights, self.records.reshape(-1, *shape))
        return features.reshape(environments, batch, -1), logits.reshape(environments, batch, -1)

    @cached_property
    def risks(self) -> jax.Array:
        """The mean loss in each environment."""
        return self.network.loss(self.activations[1], self.targets).mean(axis=1)

    @cached_property
    def gradients(self) -> jax.Array:
        """The gradient of each environment's risk."""
        by_environment = jax.vmap(jax.grad(self.risk), (None, 0, 0))
        return jnp.asarray(by_environment(self.weights, self.records, self.targets))

    def risk(self, weights: jax.Array, records: jax.Array, targets: jax.Array) -> jax.Array:
        return self.network.loss(self.network.apply(weights, records)[1], targets).mean()


def erm(step: Step) -> jax.Array:
    """Empirical risk minimisation. Environments count equally, whatever their size."""
    return step.risks.mean()


def group_dro(step: Step) -> jax.Array:
    """Weigh the environments that have fared worst. Multiplying by exp(risk) at each step is a softmax."""
    shares = jax.nn.softmax(step.strength * (step.past_risks + step.risks))
    return (jax.lax.stop_gradient(shares) * step.risks).mean()


def irm(step: Step) -> jax.Array:
    """Invariant risk minimisation: no environment should gain from scaling the logits."""
    _, logits = step.activations
    _, slopes = jax.jvp(lambda scale: step.network.loss(scale * logits, step.targets), (1.0,), (1.0,))
    # The product of two halves is unbiased for the squared slope.
    squared: jax.Array = slopes[:, ::2].mean(axis=1) * slopes[:, 1::2].mean(axis=1)
    return erm(step) + step.strength * squared.mean()


def vrex(step: Step) -> jax.Array:
    """Risk extrapolation: penalise the variance of the risks."""
    return erm(step) + step.strength * step.risks.var()


def rvp(step: Step) -> jax.Array:
    """Risk variance penalisation: their standard deviation, whose gradient needs a floor at zero."""
    return erm(step) + step.strength * jnp.sqrt(jnp.maximum(step.risks.var(), 1e-16))


def iga(step: Step) -> jax.Array:
    """Inter-environment gradient alignment: every environment should pull the weights the same way."""
    return erm(step) + step.strength * jnp.square(step.gradients - step.gradients.mean(axis=0)).sum()


def coral(step: Step) -> jax.Array:
    """Correlation alignment: the features should have the same mean and covariance everywhere."""
    features, _ = step.activations
    batch = features.shape[1]
    means = features.mean(axis=1, keepdims=True)
    covariances = (features - means).mT @ (features - means) / (batch - 1)
    # The mean squared gap between pairs is twice the sample variance.
    gaps = sum(2 * moment.var(axis=0, ddof=1).mean() for moment in (means, covariances))
    return erm(step) + step.strength * gaps


def mldg(step: Step) -> jax.Array:
    """Meta-learning, to first order: a step on one environment should also help the next in the ring."""
    gradients = jax.lax.stop_gradient(step.gradients)
    adapted = step.weights - step.learning_rate * gradients / (jnp.abs(gradients) + ADAM_EPSILON)
    following = jnp.roll(step.ring, -1)
    later_risks = jax.vmap(step.risk)(adapted[step.ring], step.records[following], step.targets[following])
    return erm(step) + step.strength * later_risks.mean()


@dataclass(frozen=True)
class Algorithm:
    objective: Callable[[Step], jax.Array]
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
