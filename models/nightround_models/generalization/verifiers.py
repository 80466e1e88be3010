"""The algorithms as verifiers: trained across the sites of a recipe's data, and exported to ONNX."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from nightround.bundle.inputs import InputSpec
from nightround.bundle.specs import OutputSpec
from nightround.errors import NightroundError
from nightround.stats.arrays import Floats, Ints
from nightround.tasks.names import plain
from nightround_models import progress
from nightround_models.dataset import Dataset
from nightround_models.generalization.encoding import Encoding
from nightround_models.generalization.network import Architecture
from nightround_models.generalization.objectives import known_algorithms
from nightround_models.generalization.search import Search
from nightround_models.generalization.splits import TRAINING_DOMAINS, Split, subject_positions
from nightround_models.generalization.training import Examples
from nightround_models.training.candidates import Candidate
from nightround_models.training.networks.export import to_onnx
from nightround_models.training.shifts.corruptions import CORRUPTIONS, UNSEEN
from nightround_models.training.shifts.sensors import faulty_streams, sensors_of

MOST_ENVIRONMENTS = 6
FEWEST_SUBJECTS = 10  # in an environment
VALIDATION_SHARE = 0.15
STREAMS, STREAM_SIZE = 1000, 16
SOUND_RECORDS = 8000  # few are repeated, or the faulty copies would drown them


class AcrossSites(nn.Module):
    """A network from the application's inputs to each output's prediction. Values are learnt standardised."""

    def __init__(self, train: Dataset, inputs: Sequence[InputSpec], outputs: Sequence[OutputSpec]) -> None:
        super().__init__()
        self.encoding = Encoding(inputs, train.inputs)
        self.architecture = Architecture(self.encoding.record_shape, tuple(output.task for output in outputs))
        targets = np.hstack([output.task.targets(train.labels[output.name]) for output in outputs])
        is_share = np.hstack([[output.task.probabilities] * output.width for output in outputs])
        centre, spread = np.where(is_share, [[0], [1]], [targets.mean(axis=0), targets.std(axis=0) + 1e-12])
        self.targets = np.asarray((targets - centre) / spread, np.float32)
        self.centre, self.spread = (nn.Buffer(torch.tensor(each).float()) for each in (centre, spread))
        self.weights = nn.Buffer(torch.empty(0))

    def forward(self, *blocks: Tensor) -> tuple[Tensor, ...]:
        _, logits = self.architecture.apply(self.weights[None], self.encoding(*blocks)[None])
        parts = self.architecture.by_task(logits[0] * self.spread + self.centre)
        return tuple(
            own.softmax(1) if task.exclusive else own.sigmoid() if task.probabilities else own
            for task, own in zip(self.architecture.tasks, parts, strict=True)
        )

    def score(self, predictions: Floats, targets: Floats) -> float:
        """The error estimate reads probabilities and values, of which AUROC would judge only the order."""
        return -float(self.architecture.loss(torch.from_numpy(predictions), torch.from_numpy(targets)).mean())


def train_across_sites(
    algorithms: Sequence[str],
    train: Dataset,
    inputs: Sequence[InputSpec],
    outputs: Sequence[OutputSpec],
    *,
    seed: int,
) -> list[Candidate]:
    """One candidate for each algorithm: its search's best, by the loss on subjects held out at every site."""
    if any(output.task.spatial for output in outputs):
        raise NightroundError("The networks of `generalize` draw no masks. Remove it from the recipe.")
    algorithms, environment = known_algorithms(algorithms), environments(train)
    rng = np.random.default_rng(seed)
    model = AcrossSites(train, inputs, outputs)

    # A verifier that has met no faulty sensor errs along with the certified model, so every site gets some.
    sensors = sensors_of(train, inputs, CORRUPTIONS.keys() - UNSEEN)
    repeats = max(1, SOUND_RECORDS // len(train))
    parts = [model.encoding.transform(train.inputs)] * repeats
    origins: list[Ints] = [np.arange(len(train))] * repeats
    for stream in faulty_streams(train, sensors, STREAMS, STREAM_SIZE, rng):
        parts.append(model.encoding.transform(stream.inputs))
        origins.append(stream.rows.ravel())
    origin = np.concatenate(origins)

    validates = (subject_positions(train.subject, environment, rng) < VALIDATION_SHARE)[origin]
    split = Split(
        [np.flatnonzero((environment[origin] == each) & ~validates) for each in np.unique(environment)],
        {TRAINING_DOMAINS: np.flatnonzero(validates)},
        test=np.arange(0),
    )
    examples = Examples(model.architecture, np.concatenate(parts), model.targets[origin], model.score)
    candidates = []
    for algorithm in progress.track(algorithms, "Training across sites", unit="algorithm"):
        best = Search(seed=seed).best(algorithm, examples, split)[TRAINING_DOMAINS]
        model.register_buffer("weights", best.weights)
        candidates.append(Candidate(algorithm, to_onnx(model, inputs, [output.name for output in outputs])))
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
