"""The protocol: a search for each algorithm and oracle in repeated trials, scored at the test site."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass
from math import ceil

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
    Trial,
    draw_trial,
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


def draw_trials(cohort: Cohort, sites: Sites, count: int, seed: int) -> dict[str, list[Trial]]:
    """The algorithms' trials, under `TRAINING_DOMAINS`, and those of each oracle that the sites can serve."""
    drawn = [draw_trial(sites, cohort.site, cohort.subject, cohort.positive, seed, at) for at in range(count)]
    trials = {kind: [each[kind] for each in drawn] for kind in drawn[0]}
    for trial in trials[TRAINING_DOMAINS]:
        _check_usable(trial, cohort, sites)
    return {kind: some for kind, some in trials.items() if all(_is_usable(trial, cohort) for trial in some)}


def compare(
    cohort: Cohort,
    trials: Mapping[str, Sequence[Trial]],
    algorithms: Sequence[str],
    settings: Search,
    progress: Callable[[str], None],
) -> list[Result]:
    """A result for each algorithm under each selection rule, then one for each oracle."""
    studies = [(name, TRAINING_DOMAINS) for name in algorithms]
    for oracle in ORACLES:
        if oracle in trials:
            studies.append(("ERM", oracle))
        else:
            progress(f"Left out {oracle}: a site has too few subjects with each outcome to be split")
    # Each job compiles anew, so trials are parted only to occupy workers that would stand idle.
    count = len(trials[TRAINING_DOMAINS])
    parts = np.array_split(range(count), min(count, ceil(joblib.effective_n_jobs(None) / len(studies))))
    jobs = [(name, {int(at): trials[kind][at] for at in part}) for name, kind in studies for part in parts]
    progress(f"Training {len(studies) * count * settings.configurations:,} networks")
    finished = joblib.Parallel(return_as="generator", batch_size=1)(
        joblib.delayed(_search_and_score)(*job, cohort, settings) for job in jobs
    )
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


def _has_auroc(rows: Ints, cohort: Cohort) -> bool:
    return not np.isnan(mean_auroc(cohort.targets[rows], cohort.targets[rows]))


def _is_usable(trial: Trial, cohort: Cohort) -> bool:
    scored = (*trial.split.validation.values(), trial.test)
    return all(map(len, trial.split.environments)) and all(_has_auroc(rows, cohort) for rows in scored)


def _check_usable(trial: Trial, cohort: Cohort, sites: Sites) -> None:
    def refuse(names: Sequence[str], purpose: str) -> NightroundError:
        counts = "; ".join(
            f"{name} has {len(np.unique(cohort.subject[here])):,} subjects, "
            f"{len(np.unique(cohort.subject[here & cohort.positive])):,} of them positive"
            for name in names
            for here in [cohort.site == name]
        )
        return NightroundError(
            f"Too few subjects are left {purpose} once the sites are split: {counts}. "
            "Choose a larger site, or give small sites one name."
        )

    split = trial.split
    for name, rows in zip(sites.train, split.environments, strict=True):
        if not len(rows):
            raise refuse([name], "to train on")
    for rows, names, purpose in (
        (trial.test, [sites.test], "to test on"),
        (split.validation[TRAINING_DOMAINS], sites.train, "to validate on"),
        (split.validation[VALIDATION_DOMAIN], [sites.validate], "to validate on"),
    ):
        if not _has_auroc(rows, cohort):
            raise refuse(names, f"with each outcome {purpose}")


def _search_and_score(
    algorithm: str, trials: Mapping[int, Trial], cohort: Cohort, settings: Search
) -> list[_Score]:
    network = cohort.examples.network
    splits = {number: trial.split for number, trial in trials.items()}
    scores = []
    for number, chosen in search(algorithm, cohort.examples, splits, settings).items():
        for selection, checkpoint in chosen.items():
            test, validation = trials[number].test, splits[number].validation[selection]
            tested = _predict(network, checkpoint.weights, cohort.records, test)
            gaps = None
            if cohort.in_group is not None and network.outputs == 1:
                validated = expit(_predict(network, checkpoint.weights, cohort.records, validation)[:, 0])
                threshold = shifts.best_f1_threshold(validated, cohort.positive[validation])
                decided = expit(tested[:, 0]) >= threshold
                gaps = shifts.fairness_gaps(decided, cohort.positive[test], cohort.in_group[test])
            scores.append(_Score(selection, mean_auroc(tested, cohort.targets[test]), gaps))
    return scores


_compiled_predict = jax.jit(Network.predict, static_argnums=0)


def _predict(network: Network, weights: Floats, records: Floats, rows: Ints) -> Floats:
    """In blocks of one size, so that it is compiled once."""
    blocks = np.resize(rows, (ceil(len(rows) / PREDICTED_AT_ONCE), PREDICTED_AT_ONCE))
    return np.vstack([_compiled_predict(network, weights, records[block]) for block in blocks])[: len(rows)]


def _mean_gaps(scores: Sequence[_Score]) -> shifts.FairnessGaps | None:
    gaps = [astuple(score.gaps) for score in scores if score.gaps]
    if not gaps:
        return None
    return shifts.FairnessGaps(*np.ma.masked_invalid(gaps).mean(axis=0).filled(np.nan).tolist())
