"""The protocol: a search for each algorithm and oracle in repeated trials, scored at the test site."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass

import jax
import joblib
import numpy as np
from scipy.special import expit

from nightround.errors import NightroundError
from nightround.stats.arrays import Floats, Ints
from nightround_models import shifts
from nightround_models.generalize.cohort import Cohort
from nightround_models.generalize.network import Network
from nightround_models.generalize.scores import mean_auroc
from nightround_models.generalize.search import Search, search
from nightround_models.generalize.splits import (
    MERGED_ORACLE,
    ORACLE,
    TRAINING_DOMAINS,
    VALIDATION_DOMAIN,
    Sites,
    Split,
    draw_splits,
)

ORACLES = (ORACLE, MERGED_ORACLE)
PREDICTED_AT_ONCE = 512


@dataclass(frozen=True)
class Result:
    algorithm: str
    selection: str
    aurocs: Sequence[float]
    """On the test site, one for each trial."""
    gaps: shifts.FairnessGaps | None
    """Averaged over the trials. Only for two classes and two groups."""

    @property
    def auroc_mean(self) -> float:
        return float(np.mean(self.aurocs))

    @property
    def auroc_sd(self) -> float:
        return float(np.std(self.aurocs, ddof=1)) if len(self.aurocs) > 1 else 0.0


@dataclass(frozen=True)
class _Score:
    selection: str
    auroc: float
    gaps: shifts.FairnessGaps | None


@contextmanager
def workers(jobs: int | None, cluster: str | None) -> Iterator[None]:
    """Inside, `compare` runs on a Dask cluster or else on local processes, by default one per core."""
    if cluster is None:
        with joblib.parallel_config(n_jobs=jobs or -1):
            yield
        return
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise NightroundError(
            "A cluster needs Dask here and on its workers: pip install distributed"
        ) from None
    try:
        client = Client(cluster)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise NightroundError(
            f"No Dask scheduler answers at {cluster} ({error}). Check the address."
        ) from None
    with client, joblib.parallel_config(backend="dask", n_jobs=-1):
        yield


def compare(
    cohort: Cohort,
    sites: Sites,
    algorithms: Sequence[str],
    trials: int,
    settings: Search,
    progress: Callable[[str], None],
) -> list[Result]:
    """A result for each algorithm under each selection rule, then one for each oracle."""
    splits = [
        draw_splits(
            sites,
            cohort.site,
            cohort.subject,
            cohort.positive,
            np.random.default_rng([settings.seed, 1 + trial]),
        )
        for trial in range(trials)
    ]
    for trial_splits in splits:
        _check_usable(trial_splits, cohort, sites)
    studies = [*((name, TRAINING_DOMAINS) for name in algorithms), *(("ERM", oracle) for oracle in ORACLES)]
    # Each job compiles anew, so trials are parted only to occupy workers that would stand idle.
    parts = np.array_split(range(trials), min(trials, -(-joblib.effective_n_jobs(None) // len(studies))))
    jobs = [
        (algorithm, {int(trial): splits[trial][kind] for trial in part})
        for algorithm, kind in studies
        for part in parts
    ]
    finished = joblib.Parallel(return_as="generator", batch_size=1)(
        joblib.delayed(_search_and_score)(algorithm, cohort, part, settings) for algorithm, part in jobs
    )
    progress(f"Training {len(studies) * trials * settings.configurations:,} networks")
    scores = defaultdict(list)
    for done, (job_scores, (algorithm, _)) in enumerate(zip(finished, jobs, strict=True), 1):
        for score in job_scores:
            scores[algorithm, score.selection].append(score)
        selection = job_scores[0].selection
        progress(f"[{done}/{len(jobs)}] Trained {selection if selection in ORACLES else algorithm}")
    return [
        Result(algorithm, selection, [score.auroc for score in some], _mean_gaps(some))
        for (algorithm, selection), some in scores.items()
    ]


def _check_usable(splits: Mapping[str, Split], cohort: Cohort, sites: Sites) -> None:
    def refuse(names: Sequence[str], purpose: str) -> NightroundError:
        counts = ", ".join(
            f"{name} has {len(np.unique(cohort.subject[here]))} subjects, "
            f"{len(np.unique(cohort.subject[here & cohort.positive]))} of them with the outcome"
            for name in names
            for here in [cohort.site == name]
        )
        return NightroundError(
            f"Too few subjects are left {purpose} once the sites are split: {counts}. "
            "Choose a larger site, or give small sites one name."
        )

    main = splits[TRAINING_DOMAINS]
    for name, rows in zip(sites.names, splits[MERGED_ORACLE].environments, strict=True):
        if not len(rows):
            raise refuse([name], "to train on")
    for rows, names, purpose in (
        (main.test, [sites.test], "to test on"),
        (main.validation[TRAINING_DOMAINS], sites.train, "to validate on"),
        (main.validation[VALIDATION_DOMAIN], [sites.validate], "to validate on"),
        (splits[ORACLE].validation[ORACLE], [sites.test], "for the oracle to validate on"),
    ):
        if np.isnan(mean_auroc(cohort.targets[rows], cohort.targets[rows])):
            raise refuse(names, f"with each outcome {purpose}")


def _search_and_score(
    algorithm: str, cohort: Cohort, splits: Mapping[int, Split], settings: Search
) -> list[_Score]:
    network = cohort.examples.network
    chosen = search(algorithm, cohort.examples, splits, settings)
    scores = []
    for trial, split in splits.items():
        for selection, checkpoint in chosen[trial].items():
            tested, validated = (
                _predict(network, checkpoint.weights, cohort.records, rows)
                for rows in (split.test, split.validation[selection])
            )
            gaps = None
            if cohort.in_group is not None and network.outputs == 1:
                judged = cohort.positive[split.validation[selection]]
                decided = expit(tested[:, 0]) >= shifts.best_f1_threshold(expit(validated[:, 0]), judged)
                gaps = shifts.fairness_gaps(decided, cohort.positive[split.test], cohort.in_group[split.test])
            scores.append(_Score(selection, mean_auroc(tested, cohort.targets[split.test]), gaps))
    return scores


_compiled_predict = jax.jit(Network.predict, static_argnums=0)


def _predict(network: Network, weights: Floats, records: Floats, rows: Ints) -> Floats:
    """In blocks of one size, so that it is compiled once."""
    blocks = np.resize(rows, (-(-len(rows) // PREDICTED_AT_ONCE), PREDICTED_AT_ONCE))
    return np.vstack([_compiled_predict(network, weights, records[block]) for block in blocks])[: len(rows)]


def _mean_gaps(scores: Sequence[_Score]) -> shifts.FairnessGaps | None:
    gaps = [astuple(score.gaps) for score in scores if score.gaps]
    if not gaps:
        return None
    return shifts.FairnessGaps(*np.ma.masked_invalid(gaps).mean(axis=0).filled(np.nan).tolist())
