"""Lets the training data steady the reference's noisy labels."""

from dataclasses import dataclass

import numpy as np

from nightround.bundle.specs import OutputSpec
from nightround.stats.arrays import Floats, Ints
from nightround_models.dataset import Dataset, number_in_order
from nightround_models.training.shifts.sensors import record_weights

CLEAR_BIAS = 3.0  # standard errors


@dataclass(frozen=True)
class SecondOpinion:
    """What a model of the training data says about one output on the reference."""

    subjects: int
    belief: Floats
    """A prediction for each record of the reference."""
    residual: Floats
    """Its mean absolute error on held-out training subjects: by column, or by record and column."""

    def implied_loss(self, output: OutputSpec, answers: Floats, rows: Ints | slice = slice(None)) -> Floats:
        residual = np.broadcast_to(self.residual, self.belief.shape)
        return output.task.implied_loss(answers, self.belief[rows], residual[rows])

    def share(self, output: OutputSpec, reference: Dataset, reference_weight: float) -> float:
        """Its say in each record's loss, beside the label. It moves the level by half a tolerance at most."""
        labels, answers = reference.labels[output.name], reference.answers[output.name]
        weights, subject = record_weights(reference), number_in_order(reference.subject)

        def mean_and_variance(values: Floats) -> tuple[float, float]:
            return float(weights @ values), float((cluster_pulls(weights, values, subject) ** 2).sum())

        # A lucky reference flatters the opinion too. What it has not gained, it is merely too weak to see.
        gaps = self.implied_loss(output, answers) - output.task.loss(answers, labels)
        chance = self.implied_loss(output, self.belief) - output.task.loss(self.belief, labels)
        (gap, noise), (bias, bias_noise) = mean_and_variance(gaps), mean_and_variance(gaps - chance)
        clear_bias = max(bias**2 - CLEAR_BIAS**2 * bias_noise, 0)
        worth = self.subjects / (reference_weight * (subject.max() + 1))
        share = worth / (1 + worth + worth * clear_bias / (noise + 1e-30))
        return float(min(share, 0.5 / max(abs(gap) / output.tolerance, 0.5)))


def cluster_pulls(weights: Floats, values: Floats, cluster: Ints) -> Floats:
    """How far each cluster pulls the weighted mean. Their squares add up to its variance."""
    pulls = np.zeros((cluster.max() + 1, *values.shape[1:]))
    np.add.at(pulls, cluster, (weights * (values - weights @ values).T).T)
    return pulls
