"""The candidate verifiers: networks and boosted trees, taught on sound records or on corrupted copies too."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from nightround.bundle.inputs import InputSpec
from nightround.bundle.specs import OutputSpec
from nightround.errors import NightroundError
from nightround_models.dataset import Dataset
from nightround_models.training.candidates import Budget, Candidate
from nightround_models.training.corruptions import CORRUPTIONS, UNSEEN
from nightround_models.training.frontend import FrontEnd
from nightround_models.training.heads import Heads
from nightround_models.training.layout import layouts_of, typical_length
from nightround_models.training.network import Network
from nightround_models.training.operations import count_operations
from nightround_models.training.shift_simulation import SecondOpinion
from nightround_models.training.simulation import Simulator, affordable_records, session_weights
from nightround_models.training.teacher import FOLDS, Learner, Teacher
from nightround_models.training.thumbnails import Thumbnails
from nightround_models.training.training_set import TrainingSet
from nightround_models.training.trees import Trees
from nightround_models.training.variants import make_variants

MOST_RECORDS = 20_000  # of the training data
WORK = 6e10  # operations spent on making faulty copies
FAULTY_COPIES = (4_000, 120_000)
COPIES_PER_RECORD = 200
STREAM_SIZE = 24
COPIES_PER_VARIANT = 6
SOUND_REPEATS = 2  # so a quarter of a hardened verifier's lessons are sound


def make_candidates(
    train: Dataset,
    reference: Dataset,
    inputs: Sequence[InputSpec],
    outputs: Sequence[OutputSpec],
    budget: Budget,
    rng: Generator,
    progress: Callable[[str], None],
) -> tuple[list[Candidate], SecondOpinion]:
    if len(train) > MOST_RECORDS:
        train = train[np.sort(rng.choice(len(train), MOST_RECORDS, replace=False, p=session_weights(train)))]
    subjects = len(np.unique(train.subject))
    if subjects < FOLDS:
        raise NightroundError(
            f"The training data has {subjects} subjects, too few to train verifiers on. "
            "Add more, or give the recipe your own `verifiers` in place of `train`."
        )
    progress("Learning from the training data")
    thumbnails = Thumbnails.of(inputs, layouts_of(train.inputs, inputs))
    train, layouts = replace(train, inputs=dict(thumbnails.shrink(train.inputs))), thumbnails.layouts
    kinds = CORRUPTIONS.keys() - UNSEEN
    sensors = Simulator(train, layouts, kinds).sensors
    heads = Heads.fit(outputs, train.labels)
    targets = heads.targets(train.labels)
    front = FrontEnd.fit(train.inputs, thumbnails.specs, sensors, targets, budget.megabytes * 1e6 / 6, rng)
    features = front.transform(train.inputs)
    teacher = Teacher.fit(TrainingSet(heads, features, targets), train.subject, rng)

    progress("Simulating sensor faults")
    operations = count_operations(
        front.graph.serialize({"features": (front.features, None)}), typical_length(layouts)
    )
    wanted = min(affordable_records(layouts, operations, WORK), COPIES_PER_RECORD * len(train))
    copies = int(np.clip(wanted, *FAULTY_COPIES))
    variants = make_variants(train, features, sensors, copies // COPIES_PER_VARIANT, rng)
    seen = front.transform(variants.inputs)
    sound = TrainingSet(heads, seen, teacher.predict(seen))
    parts = [(sound.features, sound.targets)] * SOUND_REPEATS + [
        (front.transform(faulty.inputs), sound.targets[faulty.rows])
        for faulty in Simulator(variants, layouts, kinds).streams(copies // STREAM_SIZE, STREAM_SIZE, rng)
    ]
    mixed = TrainingSet(heads, *map(np.concatenate, zip(*parts, strict=True)))

    steps = int(np.clip(copies // 20, 600, 5000))
    recipes: dict[str, Callable[[], Learner]] = {
        "hardened-network": lambda: Network.fit(mixed, rng, hidden=(128, 64), steps=steps),
        "hardened-deep-network": lambda: Network.fit(mixed, rng, hidden=(64, 48, 32), steps=steps),
        "hardened-small-network": lambda: Network.fit(mixed, rng, hidden=(24,), steps=steps // 2),
        "hardened-trees": lambda: Trees.fit(mixed, rng, count=80, leaves=48, rate=0.25, sample=2 * steps),
        "plain-network": lambda: Network.fit(sound, rng, hidden=(48,), steps=steps // 3),
        "plain-trees": lambda: Trees.fit(sound, rng, count=60, leaves=16, rate=0.25, sample=steps // 2),
    }
    candidates = []
    for name, recipe in recipes.items():
        progress(f"Training the candidate {name}")
        graph = front.graph.after(thumbnails.graph, thumbnails.tensors)
        candidates.append(Candidate(name, heads.export(graph, recipe().export(graph, front.features))))

    held_out, weights = heads.in_units(teacher.held_out), session_weights(train)
    return candidates, SecondOpinion(
        subjects,
        heads.in_units(teacher.predict(front.transform(thumbnails.shrink(reference.inputs)))),
        {
            out.name: weights @ np.abs(held_out[out.name] - train.labels[out.name])
            for out in outputs
            if out.kind == "regression"
        },
    )
