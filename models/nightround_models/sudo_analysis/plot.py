"""A study as a picture: the discrepancies, where the predictions lie, and each model's curve."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nightround_models.sudo_analysis.describe import warning
from nightround_models.sudo_analysis.study import SudoStudy

COLOURS = {"reliable": "#9ecae1", "mixed": "#fdae6b"}


def draw(study: SudoStudy, title: str, figure: Figure) -> None:
    panels = figure.subplot_mosaic("AC;BC", height_ratios=[3, 1], width_ratios=[3, 2])
    _discrepancies(study, panels["A"])
    _shares(study, panels["B"])
    _curves(study, panels["C"])
    figure.suptitle(title)
    if text := warning(study):
        figure.supxlabel(textwrap.fill(text, 130), color="firebrick", fontsize=10)


def _discrepancies(study: SudoStudy, axes: Axes) -> None:
    profile, (positive, negative) = study.profile, study.sides
    middle, width = (profile.low + profile.high) / 2, np.diff(profile.edges)
    for verdict, colour in COLOURS.items():
        if (chosen := np.array(profile.verdicts) == verdict).any():
            height, error = profile.discrepancy[chosen], profile.standard_error[chosen]
            axes.bar(middle[chosen], height, 0.92 * width[chosen], yerr=error, color=colour, label=verdict)
    if (doubtful := profile.assessable & ~study.trusted_ranges).any():
        bars = middle[doubtful], profile.discrepancy[doubtful], 0.92 * width[doubtful]
        axes.bar(*bars, fill=False, hatch="//", edgecolor="0.4", linewidth=0, label="untrusted")
    for at in middle[~profile.assessable]:
        axes.text(at, 0, " not assessable", rotation=90, ha="center", va="bottom", color="0.4", fontsize=8)
    for (name, group), marker in zip(study.groups.items(), "os^D", strict=False):
        axes.plot(middle, group.discrepancy, marker, color="0.2", fillstyle="none", label=f"group {name}")
    axes.axhline(0, color="0.2", linewidth=0.8)
    if profile.assessable.any():
        axes.hlines([-profile.cutoff, profile.cutoff], 0, 1, "0.4", "dotted", label="cutoff")
        axes.legend(frameon=False, fontsize=9, ncols=2)
    axes.set(xlim=(0, 1), ylabel=f"Discrepancy in {study.procedure.metric}")
    axes.set_title(f"Above 0 a range looks like {positive}, below like {negative}", fontsize=10)


def _shares(study: SudoStudy, axes: Axes) -> None:
    here, usual = (100 * count / count.sum() for count in (study.profile.count, study.reference_count))
    axes.stairs(here, study.profile.edges, fill=True, color="0.8", label="this file")
    axes.stairs(usual, study.profile.edges, color="0.2", label="reference")
    axes.set(xlim=(0, 1), xlabel=study.axis[0].upper() + study.axis[1:], ylabel="% of records")
    axes.legend(frameon=False, fontsize=9, ncols=2)


def _curves(study: SudoStudy, axes: Axes) -> None:
    for each in study.ranking:
        if (aurcc := each.profile.aurcc) is not None:
            weight = 2.5 if each.profile is study.profile else 1
            axes.plot(*each.profile.curve(), ".-", linewidth=weight, label=f"{each.name}: {aurcc:.3f}")
    if axes.lines:
        axes.legend(title="AURCC", frameon=False, fontsize=9)
    axes.set(xlim=(0, 1.02), ylim=(0, 1.02), xlabel="Completeness", ylabel="Reliability")
    axes.set_title("As less confident ranges are admitted", fontsize=10)
