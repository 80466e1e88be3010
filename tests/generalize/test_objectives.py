"""Each objective against the textbook formula in numpy, with backpropagation written out by hand."""

from itertools import combinations

import numpy as np
import pytest
import torch
from scipy.special import expit, logsumexp, softmax

from nightround.tasks.classification import Classification
from nightround.tasks.multilabel import Multilabel
from nightround_models.generalization.network import Architecture
from nightround_models.generalization.objectives import ALGORITHMS, TrainingStep

ENVIRONMENTS, BATCH, COLUMNS = 3, 10, 4
STRENGTH, LEARNING_RATE, RING = 7.0, 0.01, (2, 0, 1)
EARLIER_RISKS = np.array([[0.70, 0.75, 0.60], [0.62, 0.71, 0.66]])
TASKS = {
    "binary": Multilabel(),
    "classes": Classification(width=3),
    "labels": Multilabel(width=2),
}


class Textbook:
    def __init__(self, task):
        rng = np.random.default_rng(0)
        self.task, self.network = task, Architecture((COLUMNS,), (task,))
        self.weights = 2 * self.network.initial_weights(rng).astype(float)
        self.x = rng.normal(np.arange(ENVIRONMENTS)[:, None, None], size=(ENVIRONMENTS, BATCH, COLUMNS))
        draws = rng.random((ENVIRONMENTS, BATCH, task.width))
        self.y = 1.0 * (draws == draws.max(-1, keepdims=True) if task.exclusive else draws > 0.5)

    def layers(self, weights):
        blocks = np.split(weights, np.cumsum([(COLUMNS + 1) * 32, 33 * 32]))
        matrices = [
            block.reshape(inputs + 1, -1) for block, inputs in zip(blocks, (COLUMNS, 32, 32), strict=True)
        ]
        return [(matrix[:-1], matrix[-1]) for matrix in matrices]

    def forward(self, weights, environment):
        (first, first_bias), (second, second_bias), (last, last_bias) = self.layers(weights)
        hidden = np.maximum(self.x[environment] @ first + first_bias, 0)
        features = np.maximum(hidden @ second + second_bias, 0)
        return hidden, features, features @ last + last_bias

    def risk(self, weights, environment):
        logits, y = self.forward(weights, environment)[2], self.y[environment]
        if self.task.exclusive:
            return np.mean(logsumexp(logits, axis=1) - (y * logits).sum(axis=1))
        return np.mean(np.logaddexp(0, logits) - y * logits)

    def residuals(self, logits, environment):
        if self.task.exclusive:
            return softmax(logits, axis=1) - self.y[environment]
        return (expit(logits) - self.y[environment]) / self.task.width

    def gradient(self, weights, environment):
        hidden, features, logits = self.forward(weights, environment)
        _, (second, _), (last, _) = self.layers(weights)
        at_logits = self.residuals(logits, environment) / BATCH
        at_features = at_logits @ last.T * (features > 0)
        at_hidden = at_features @ second.T * (hidden > 0)
        pairs = ((self.x[environment], at_hidden), (hidden, at_features), (features, at_logits))
        return np.concatenate([np.append(below.T @ error, error.sum(axis=0)) for below, error in pairs])

    def risks(self, weights):
        return np.array([self.risk(weights, environment) for environment in range(ENVIRONMENTS)])

    def objective(self, name, weights):
        """What an algorithm holds constant is taken at `self.weights`."""
        risks = self.risks(weights)
        if name == "GroupDRO":
            shares = np.ones(ENVIRONMENTS) / ENVIRONMENTS
            for seen in (*EARLIER_RISKS, self.risks(self.weights)):
                shares = shares * np.exp(STRENGTH * seen)
                shares /= shares.sum()
            return shares @ risks / ENVIRONMENTS
        variance = np.sum((risks - risks.mean()) ** 2) / ENVIRONMENTS
        simple = {"ERM": 0, "VREx": variance, "RVP": variance**0.5}
        penalty = simple[name] if name in simple else getattr(self, name.lower())(weights)
        return risks.mean() + STRENGTH * penalty

    def irm(self, weights):
        products = []
        for environment in range(ENVIRONMENTS):
            logits = self.forward(weights, environment)[2]
            slopes = (self.residuals(logits, environment) * logits).sum(axis=1)
            products.append(slopes[0::2].mean() * slopes[1::2].mean())
        return np.mean(products)

    def iga(self, weights):
        gradients = [self.gradient(weights, environment) for environment in range(ENVIRONMENTS)]
        return sum(np.linalg.norm(gradient - sum(gradients) / ENVIRONMENTS) ** 2 for gradient in gradients)

    def coral(self, weights):
        features = [self.forward(weights, environment)[1] for environment in range(ENVIRONMENTS)]
        width = features[0].shape[1]
        gaps = [
            np.linalg.norm(one.mean(axis=0) - other.mean(axis=0)) ** 2 / width
            + np.linalg.norm(np.cov(one.T) - np.cov(other.T)) ** 2 / width**2
            for one, other in combinations(features, 2)
        ]
        return np.mean(gaps)

    def mldg(self, weights):
        later = []
        for first, second in zip(RING, (*RING[1:], RING[0]), strict=True):
            gradient = self.gradient(self.weights, first)
            later.append(self.risk(weights - LEARNING_RATE * gradient / (abs(gradient) + 1e-8), second))
        return np.mean(later)


def value_and_gradient(name, book, x=None, y=None):
    x, y = (book.x, book.y) if x is None else (x, y)
    given = (book.weights, x, y, STRENGTH, [LEARNING_RATE], EARLIER_RISKS.sum(axis=0), RING)
    weights, *others = (torch.tensor(np.array([each])) for each in given)
    value = ALGORITHMS[name].objective(TrainingStep(book.network, weights.requires_grad_(), *others))
    value.backward()
    return value.item(), weights.grad[0].numpy()


@pytest.mark.parametrize(
    ("name", "task"),
    [*((name, "binary") for name in ALGORITHMS), ("IRM", "classes"), ("IRM", "labels"), ("IGA", "classes")],
)
def test_value_and_gradient_match_the_formula(name, task):
    book = Textbook(TASKS[task])
    value, gradient = value_and_gradient(name, book)
    assert value == pytest.approx(book.objective(name, book.weights), rel=1e-9)
    for direction in np.random.default_rng(1).normal(size=(20, len(gradient))):
        above, below = (book.objective(name, book.weights + step * direction) for step in (1e-7, -1e-7))
        assert gradient @ direction == pytest.approx((above - below) / 2e-7, rel=1e-5, abs=1e-6)


def test_rvp_has_the_gradient_of_erm_where_all_risks_are_equal():
    book = Textbook(TASKS["binary"])
    _, gradient = value_and_gradient("RVP", book, book.x[[0, 0, 0]], book.y[[0, 0, 0]])
    np.testing.assert_allclose(gradient, book.gradient(book.weights, 0), atol=1e-9)
