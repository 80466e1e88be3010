"""The results of a comparison as rows, as a table for the screen, and as a plot."""

import csv
from collections.abc import Sequence
from dataclasses import asdict
from math import isnan
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from nightround_models.generalize.comparison import ORACLES, Result
from nightround_models.generalize.splits import MERGED_ORACLE, ORACLE, TRAINING_DOMAINS, VALIDATION_DOMAIN

RULES = {TRAINING_DOMAINS: "training sites", VALIDATION_DOMAIN: "validation site"}
ORACLE_NAMES = {ORACLE: "ERM trained at the test site", MERGED_ORACLE: "ERM trained at all sites"}


def as_row(result: Result) -> dict[str, Any]:
    gaps = asdict(result.gaps) if result.gaps else {}
    return {
        "algorithm": result.algorithm,
        "selection": result.selection,
        "auroc_mean": result.auroc_mean,
        "auroc_sd": result.auroc_sd,
        **{f"gap_{name}": None if isnan(gap) else gap for name, gap in gaps.items()},
    }


def write_table(results: Sequence[Result], path: Path) -> None:
    rows = [as_row(result) for result in results]
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def as_text(results: Sequence[Result], title: str, group: str | None) -> str:
    has_gaps = any(result.gaps for result in results)
    headings = "  TPR gap  TNR gap  PPR gap    MCC" if has_gaps else ""
    lines = [title]
    for selections, heading in (
        *(((rule,), f"Selected on the {name}") for rule, name in RULES.items()),
        (ORACLES, "Oracles, which see the test site"),
    ):
        if rows := [_line(result) for result in results if result.selection in selections]:
            lines += ["", f"{heading:<33} AUROC     SD{headings}", *rows]
    if has_gaps:
        lines += ["", "Gaps in the true-positive, true-negative and predicted-positive rates are those of"]
        lines += [f"group {group} minus everyone else's. MCC correlates the decision with being in it."]
    return "\n".join(lines)


def _line(result: Result) -> str:
    name = ORACLE_NAMES.get(result.selection, result.algorithm)
    sd = f"{result.auroc_sd:.3f}" if len(result.aurocs) > 1 else "-"
    gaps = zip(asdict(result.gaps).values(), (9, 9, 9, 7), strict=True) if result.gaps else ()
    cells = [("-" if isnan(gap) else f"{gap:+.2f}").rjust(width) for gap, width in gaps]
    return f"  {name:<31}{result.auroc_mean:6.3f}{sd:>7}{''.join(cells)}"


def write_plot(results: Sequence[Result], title: str, path: Path) -> None:
    figure = Figure(figsize=(8, 4.8), dpi=120, layout="constrained")
    axes = figure.subplots()
    for (rule, name), offset, marker in zip(RULES.items(), (-0.12, 0.12), "os", strict=True):
        chosen = [result for result in results if result.selection == rule]
        axes.errorbar(
            [position + offset for position in range(len(chosen))],
            [result.auroc_mean for result in chosen],
            [result.auroc_sd for result in chosen],
            fmt=marker,
            capsize=3,
            label=f"Selected on the {name}",
        )
    axes.set_xticks(range(len(chosen)), [result.algorithm for result in chosen])
    for result in results:
        if result.selection in ORACLES:
            label = f"Oracle: {ORACLE_NAMES[result.selection]}"
            style = "--" if result.selection == ORACLE else ":"
            axes.axhline(result.auroc_mean, color="0.3", linestyle=style, linewidth=1, label=label)
    bottom, top = axes.get_ylim()
    if bottom < 0.5:
        axes.axhspan(bottom, 0.5, color="0.93", zorder=0, label="Worse than chance")
    axes.set_title(title, fontsize=11, parse_math=False, wrap=True)
    axes.set(ylabel="AUROC, mean and SD over trials", xlim=(-0.5, len(chosen) - 0.5), ylim=(bottom, top))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path)
