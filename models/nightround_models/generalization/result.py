"""What `generalize` found: as rows, as a table for the screen, and as a plot."""

import csv
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from nightround_models import progress
from nightround_models.generalization.comparison import ORACLES, AlgorithmScore
from nightround_models.generalization.site_data import SyntheticShift
from nightround_models.generalization.splits import (
    MERGED_ORACLE,
    ORACLE,
    TRAINING_DOMAINS,
    VALIDATION_DOMAIN,
    Sites,
)
from nightround_models.results import PlottedResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RULES = {TRAINING_DOMAINS: "training sites", VALIDATION_DOMAIN: "validation site"}
ORACLE_NAMES = {ORACLE: "ERM trained at the test site", MERGED_ORACLE: "ERM trained at all sites"}


@dataclass(frozen=True)
class GeneralizeResult(PlottedResult):
    scores: Sequence[AlgorithmScore]
    sites: Sites
    shift: SyntheticShift | None
    inputs: Sequence[str]
    group: str | None
    file: str | None
    table_file: str | None = None
    plot_file: str | None = None

    def rows(self) -> list[dict[str, Any]]:
        return [_row(score) for score in self.scores]

    def as_json(self) -> dict[str, Any]:
        return {
            **vars(self.sites),
            "shift": self.shift and self.shift.name,
            "inputs": self.inputs,
            "group": self.group,
            "results": [{**_row(score), "aurocs": score.aurocs} for score in self.scores],
            "table": self.table_file,
            "plot": self.plot_file,
        }

    def as_text(self) -> str:
        has_gaps = any(score.gaps for score in self.scores)
        headings = "  TPR gap  TNR gap  PPR gap    MCC" if has_gaps else ""
        lines = [self._title]
        for selections, heading in (
            *(((rule,), f"Selected on the {name}") for rule, name in RULES.items()),
            (ORACLES, "Oracles, which see the test site"),
        ):
            if rows := [_line(score) for score in self.scores if score.selection in selections]:
                lines += ["", f"{heading:<33} AUROC     SD{headings}", *rows]
        if has_gaps:
            lines += [
                "",
                "Gaps in the true-positive, true-negative and predicted-positive rates are those of",
            ]
            lines += [
                f"group {self.group} minus everyone else's. MCC correlates the decision with being in it."
            ]
        return "\n".join(lines)

    def draw(self, figure: "Figure") -> None:
        axes = figure.subplots()
        for (rule, name), offset, marker in zip(RULES.items(), (-0.12, 0.12), "os", strict=True):
            chosen = [score for score in self.scores if score.selection == rule]
            axes.errorbar(
                [position + offset for position in range(len(chosen))],
                [score.auroc_mean for score in chosen],
                [score.auroc_sd for score in chosen],
                fmt=marker,
                capsize=3,
                label=f"Selected on the {name}",
            )
        axes.set_xticks(range(len(chosen)), [score.algorithm for score in chosen])
        for score in self.scores:
            if score.selection in ORACLES:
                label = f"Oracle: {ORACLE_NAMES[score.selection]}"
                style = "--" if score.selection == ORACLE else ":"
                axes.axhline(score.auroc_mean, color="0.3", linestyle=style, linewidth=1, label=label)
        bottom, top = axes.get_ylim()
        if bottom < 0.5:
            axes.axhspan(bottom, 0.5, color="0.93", zorder=0, label="Worse than chance")
        axes.set_title(self._title, fontsize=11, wrap=True)
        axes.set(ylabel="AUROC, mean and SD over trials", xlim=(-0.5, len(chosen) - 0.5), ylim=(bottom, top))
        figure.legend(loc="outside lower center", ncols=2, frameon=False)

    def saved_in(self, folder: Path) -> Self:
        """Writes the table and the plot, named after the file, the test site and the shift."""
        setting = self.shift.description if self.shift else "natural"
        words = f"{Path(self.file or '').name.partition('.')[0]} {self.sites.test} {setting}"
        stem = re.sub(r"[^\w.]+", "-", words).strip("-")
        table, plot = (folder / f"{stem}.{suffix}" for suffix in ("csv", "png"))
        with table.open("w", encoding="utf-8", newline="") as stream:
            writer = csv.DictWriter(stream, list(self.rows()[0]))
            writer.writeheader()
            writer.writerows(self.rows())
        self.plot(plot)
        progress.say(f"Wrote {table} and {plot}")
        return replace(self, table_file=str(table), plot_file=str(plot))

    @property
    def _title(self) -> str:
        sites, setting = self.sites, self.shift.description if self.shift else "no synthetic shift"
        trained = f"Trained on {', '.join(sites.train)}; validation site {sites.validate}"
        return f"Test site {sites.test}, {setting}\n{trained}"


def _row(score: AlgorithmScore) -> dict[str, Any]:
    gaps = asdict(score.gaps) if score.gaps else {}
    return {
        "algorithm": score.algorithm,
        "selection": score.selection,
        "auroc_mean": score.auroc_mean,
        "auroc_sd": score.auroc_sd,
        **{f"gap_{name}": None if isnan(gap) else gap for name, gap in gaps.items()},
    }


def _line(score: AlgorithmScore) -> str:
    name = ORACLE_NAMES.get(score.selection, score.algorithm)
    sd = f"{score.auroc_sd:.3f}" if len(score.aurocs) > 1 else "-"
    gaps = zip(asdict(score.gaps).values(), (9, 9, 9, 7), strict=True) if score.gaps else ()
    cells = [("-" if isnan(gap) else f"{gap:+.2f}").rjust(width) for gap, width in gaps]
    return f"  {name:<31}{score.auroc_mean:6.3f}{sd:>7}{''.join(cells)}"
