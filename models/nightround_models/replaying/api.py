"""`replay`, for Python and the command line."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from nightround.bundle.load import Bundle
from nightround.scoring.scorer import Scorer
from nightround_models import intake
from nightround_models.replaying.result import Replayed
from nightround_models.replaying.run import replay_dataset
from nightround_models.results import file_of


def replay(bundle: str | os.PathLike[str], data: Any, *, outcomes: bool = False) -> Replayed:
    """Run the device's engine over a file, a DataFrame or a mapping of arrays, from a fresh state.

    With `outcomes`, the labels are fed to it too, as late outcomes.
    """
    scorer = Scorer(Bundle.load(Path(bundle)))
    manifest = scorer.bundle.manifest
    dataset = intake.read_dataset(data, manifest.inputs, manifest.outputs, manifest.columns, outcomes)
    return replace(replay_dataset(scorer, dataset, outcomes), file=file_of(data))
