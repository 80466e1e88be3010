"""The algorithms as verifiers: trained across the sites of a recipe's data, and exported to ONNX."""

from collections.abc import Callable, Sequence

import jax
import numpy as np

from nightround.bundle.inputs import InputSpec
from nightround.bundle.specs import OutputSpec, plain
from nightround.errors import NightroundError
from nightround.stats.arrays import Floats, Ints
from nightround_models.dataset import Dataset
from nightround_models.generalize.encoding import Encoding
from nightround_models.generalize.loop import Examples
from nightround_models.generalize.network import Head, Network
from nightround_models.generalize.objectives import known_algorithms
from nightround_models.generalize.search import Search, search
from nightround_models.generalize.splits import TRAINING_DOMAINS, Split, subject_positions
from nightround_models.training.candidates import Candidate
from nightround_models.training.corruptions import CORRUPTIONS, UNSEEN
from nightround_models.training.heads import Heads
from nightround_models.training.layout import Layout
from nightround_models.training.simulation import Simulator

MOST_ENVIRONMENTS = 6
FEWEST_SUBJECTS = 10  # in an environment
VALIDATION_SHARE = 0.15
STREAMS, STREAM_SIZE = 1000, 16
SOUND_RECORDS = 8000  # few are repeated, or the faulty copies would drown them


def train_across_sites(
    algorithms: Sequence[str],
    train: Dataset,
    inputs: Sequence[InputSpec],
    outputs: Sequence[OutputSpec],
    *,
    seed: int,
    progress: Callable[[str], None],
) -> list[Candidate]:
    """One candidate for each algorithm: its search's best, by the loss on subjects held out at every site."""
    algorithms, environment = known_algorithms(algorithms), environments(train)
    rng = np.random.default_rng(seed)
    encoding, heads = Encoding.fit(inputs, train.inputs), Heads.fit(outputs, train.labels)
    targets = heads.targets(train.labels)

    # A verifier that has met no faulty sensor errs along with the certified model, so every site gets some.
    layouts = {spec.name: Layout.of(train.inputs[spec.name], spec) for spec in inputs}
    simulator = Simulator(train, layouts, CORRUPTIONS.keys() - UNSEEN)
    repeats = max(1, SOUND_RECORDS // len(train))
    parts = [encoding.transform(train.inputs)] * repeats
    origins: list[Ints] = [np.arange(len(train))] * repeats
    for stream in simulator.streams(STREAMS, STREAM_SIZE, rng):
        parts.append(encoding.transform(stream.inputs))
        origins.append(stream.rows)
    origin = np.concatenate(origins)

    validates = (subject_positions(train.subject, environment, rng) < VALIDATION_SHARE)[origin]
    split = Split(
        [np.flatnonzero((environment[origin] == each) & ~validates) for each in np.unique(environment)],
        {TRAINING_DOMAINS: np.flatnonzero(validates)},
    )
    network = Network(encoding.record_shape, tuple(Head(output.kind, output.width) for output in outputs))
    examples = Examples(network, np.concatenate(parts), targets[origin], _minus_loss(network))
    candidates = []
    for algorithm in algorithms:
        progress(f"Training {algorithm} across sites")
        best = search(algorithm, examples, {0: split}, Search(seed=seed))[0][TRAINING_DOMAINS]
        candidates.append(Candidate(algorithm, heads.export(*encoding.followed_by(network, best.weights))))
    return candidates


def environments(train: Dataset) -> Ints:
    """Each record's environment. All count equally in training, so small sites are pooled."""
    names = [""] * len(train) if train.site is None else [plain(name) for name in train.site.tolist()]
    site = np.unique(names, return_inverse=True)[1]
    subjects = np.bincount(site[np.unique(train.subject, return_index=True)[1]], minlength=site.max() + 1)
    for count in range(MOST_ENVIRONMENTS, 1, -1):
        sizes, environment = np.zeros(count, int), np.zeros(len(subjects), int)
        for each in np.argsort(-subjects, kind="stable"):
            environment[each] = sizes.argmin()
            sizes[environment[each]] += subjects[each]
        if sizes.min() >= FEWEST_SUBJECTS:
            return environment[site]
    raise NightroundError(
        f"`generalize` learns from how sites differ, so the training data needs two or more sites of at "
        f"least {FEWEST_SUBJECTS} subjects. Give each record its `site`, or remove `generalize`."
    )


def _minus_loss(network: Network) -> Callable[[Floats, Floats], float]:
    """The error estimate reads probabilities and values, of which AUROC would judge only the order."""
    loss = jax.jit(lambda predictions, targets: network.loss(predictions, targets).mean())
    return lambda predictions, targets: -float(loss(predictions, targets))
