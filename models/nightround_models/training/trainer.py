"""Makes verifiers that fail differently from the certified model and from each other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from nightround.bundle.runtime import Model
from nightround.bundle.specs import InputSpec, OutputSpec
from nightround_models.dataset import Dataset
from nightround_models.training.candidates import Budget, Candidate
from nightround_models.training.corruptions import CORRUPTIONS, UNSEEN
from nightround_models.training.heads import Heads
from nightround_models.training.layout import Layout
from nightround_models.training.lessons import Lessons
from nightround_models.training.network import Network
from nightround_models.training.simulation import Simulator


@dataclass(frozen=True)
class Training:
    verifiers: list[Candidate]
    controls: None


def train_verifiers(
    train: Dataset,
    reference: Dataset,
    inputs: Sequence[InputSpec],
    outputs: Sequence[OutputSpec],
    certified: Model,
    *,
    budget: Budget,
    seed: int = 0,
    progress: Callable[[str], None] = lambda _: None,
    operations: int = 0,
    extra: Sequence[Candidate] = (),
) -> Training:
    from nightround_models.training.frontend import FrontEnd
    from nightround_models.training.teacher import Teacher

    rng = np.random.default_rng(seed)
    progress("Training verifiers")
    layouts = {spec.name: Layout.of(train.inputs[spec.name], spec) for spec in inputs}
    simulator = Simulator(train, layouts, CORRUPTIONS.keys() - UNSEEN)
    heads = Heads.fit(outputs, train.labels)
    targets = heads.targets(train.labels)
    front = FrontEnd.fit(train.inputs, inputs, simulator.sensors, targets, rng)
    features = front.transform(train.inputs)
    guesses = Teacher.fit(heads, features, targets, train.subject, rng).held_out
    streams = list(simulator.streams(1000, 16, features, rng))
    lessons = Lessons(
        heads,
        np.array([front.transform(stream.inputs) for stream in streams]),
        np.array([guesses[stream.rows] for stream in streams]),
    )
    verifiers = []
    for name, learner in (
        ("network", Network.fit(lessons, rng, hidden=(64, 32), steps=1000, decay=0.05)),
        ("shallow-network", Network.fit(lessons, rng, hidden=(32,), steps=1000, decay=0.05)),
    ):
        graph = front.graph.copy()
        verifiers.append(Candidate(name, heads.export(graph, learner.export(graph, front.features))))
    return Training([*verifiers, *extra], None)
