"""The protocol: a search for each algorithm and oracle in repeated trials, scored at the test site."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass

import joblib
import numpy as np
from scipy.special import expit

from nightround.errors import NightroundError
from nightround.stats.arrays import Ints
from nightround_models import progress, shifts
from nightround_models.generalization.scores import mean_auroc
from nightround_models.generalization.search import Search
from nightround_models.generalization.site_data import SiteData
from nightround_models.generalization.splits import (
    MERGED_ORACLE,
    ORACLE,
    TRAINING_DOMAINS,
    VALIDATION_DOMAIN,
    Sites,
    Split,
    draw_trial,
)
from nightround_models.generalization.training import one_thread

ORACLES = (ORACLE, MERGED_ORACLE)
Tested = tuple[float, shifts.FairnessGaps | None]


@dataclass(frozen=True)
class AlgorithmScore:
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


def draw_trials(cohort: SiteData, sites: Sites, count: int, seed: int) -> dict[str, list[Split]]:
    """The algorithms' trials, under `TRAINING_DOMAINS`, and those of each oracle that the sites can serve."""
    drawn = [draw_trial(sites, cohort.site, cohort.subject, cohort.positive, seed, at) for at in range(count)]
    trials = {kind: [each[kind] for each in drawn] for kind in drawn[0]}
    for trial in trials[TRAINING_DOMAINS]:
        _check_usable(trial, cohort, sites)
    return {kind: some for kind, some in trials.items() if all(_is_usable(trial, cohort) for trial in some)}


def compare(
    cohort: SiteData, trials: Mapping[str, Sequence[Split]], algorithms: Sequence[str], search: Search
) -> list[AlgorithmScore]:
    """A score for each algorithm under each selection rule, then one for each oracle."""
    studies = [(name, TRAINING_DOMAINS) for name in algorithms]
    for oracle in ORACLES:
        if oracle in trials:
            studies.append(("ERM", oracle))
        else:
            progress.say(f"Left out {oracle}: a site has too few subjects with each outcome to be split")
    jobs = [(name, number, split) for name, kind in studies for number, split in enumerate(trials[kind])]
    finished = joblib.Parallel(return_as="generator", batch_size=1)(
        joblib.delayed(_search_and_test)(*job, cohort, search) for job in jobs
    )
    tracked = progress.track(
        finished, f"Training {len(jobs) * search.configurations:,} networks", len(jobs), "search"
    )
    found = defaultdict(list)
    for by_selection, (algorithm, *_) in zip(tracked, jobs, strict=True):
        for selection, tested in by_selection.items():
            found[algorithm, selection].append(tested)
    return [
        AlgorithmScore(algorithm, selection, [auroc for auroc, _ in tests], _mean_gaps(tests))
        for (algorithm, selection), tests in found.items()
    ]


def _has_auroc(rows: Ints, cohort: SiteData) -> bool:
    return not np.isnan(mean_auroc(cohort.targets[rows], cohort.targets[rows]))


def _is_usable(split: Split, cohort: SiteData) -> bool:
    scored = (*split.validation.values(), split.test)
    return all(map(len, split.environments)) and all(_has_auroc(rows, cohort) for rows in scored)


def _check_usable(split: Split, cohort: SiteData, sites: Sites) -> None:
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

    for name, rows in zip(sites.train, split.environments, strict=True):
        if not len(rows):
            raise refuse([name], "to train on")
    for rows, names, purpose in (
        (split.test, [sites.test], "to test on"),
        (split.validation[TRAINING_DOMAINS], sites.train, "to validate on"),
        (split.validation[VALIDATION_DOMAIN], [sites.validate], "to validate on"),
    ):
        if not _has_auroc(rows, cohort):
            raise refuse(names, f"with each outcome {purpose}")


@one_thread()
def _search_and_test(
    algorithm: str, trial: int, split: Split, cohort: SiteData, search: Search
) -> dict[str, Tested]:
    examples, found = cohort.examples, {}
    for selection, checkpoint in search.best(algorithm, examples, split, trial).items():
        test, validation = split.test, split.validation[selection]
        tested, validated = (
            examples.predict(checkpoint.weights[None], rows)[0] for rows in (test, validation)
        )
        gaps = None
        if cohort.in_group is not None and cohort.task.width == 1:
            threshold = shifts.best_f1_threshold(expit(validated[:, 0]), cohort.positive[validation])
            decided = expit(tested[:, 0]) >= threshold
            gaps = shifts.fairness_gaps(decided, cohort.positive[test], cohort.in_group[test])
        found[selection] = mean_auroc(tested, cohort.targets[test]), gaps
    return found


def _mean_gaps(tests: Sequence[Tested]) -> shifts.FairnessGaps | None:
    if gaps := [astuple(each) for _, each in tests if each]:
        return shifts.FairnessGaps(*np.ma.masked_invalid(gaps).mean(axis=0).filled(np.nan).tolist())
    return None
