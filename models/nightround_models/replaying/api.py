"""`replay`, for Python and the command line."""

import os
from dataclasses import replace
from pathlib import Path

from nightround.bundle.load import Bundle
from nightround.errors import NightroundError
from nightround.scoring.scorer import Scorer
from nightround_models import intake
from nightround_models.replaying.result import Replayed
from nightround_models.replaying.run import replay_chunks
from nightround_models.results import file_of, plot_path


def replay(
    bundle: str | os.PathLike[str],
    data: intake.Data,
    *,
    outcomes: bool = False,
    plot: bool | str | os.PathLike[str] | None = None,
) -> Replayed:
    """Run the device's engine over a file, a DataFrame or a mapping of arrays, from a fresh state.

    With `outcomes`, the labels are fed to it too, as late outcomes. `plot` is a picture to save, or True
    to keep the `timeline` that the result's `plot()` draws.
    """
    picture = None if plot is None or isinstance(plot, bool) else plot_path(plot)
    scorer, file = Scorer(Bundle.load(Path(bundle))), file_of(data)

    def run(labelled: bool | None) -> Replayed:
        chunks = intake.DataReader.of(scorer.bundle.manifest).chunks(data, labelled)
        found = replay_chunks(scorer, chunks if file else list(chunks), outcomes, timeline=bool(plot))
        return replace(found, file=file)

    try:
        result = run(labelled=outcomes or None)
    except NightroundError as error:
        if outcomes:
            raise
        # Field data often has a label column with gaps. Any other fault is met again here.
        result = run(labelled=False)
        result.notes.extend([f"The plot leaves out the true error. {error}"] if plot else [])
    if picture:
        result.plot(picture)
    return result
