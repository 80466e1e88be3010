"""A replay as a picture: the estimated error with its interval, the truth, and the alarms."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from nightround.engine.figures import first_error
from nightround.vocabulary import Level

if TYPE_CHECKING:
    from nightround_models.replaying.result import Replayed

BLUE, GREY = "#1f6fb2", "0.45"
LEVEL_STYLES: dict[Level, dict[str, Any]] = {
    Level.ALERT: {"color": "#c0392b", "zorder": 3},
    Level.WATCH: {"color": "#b9770e", "linewidth": 1},
}


def draw(result: "Replayed", title: str, figure: Figure) -> None:
    figure.set_size_inches(9, 4.2)
    axes = figure.subplots()
    axes.set(xlabel="Session", xlim=(0, result.sessions))
    axes.set_title(title, loc="left")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    if not result.timeline or not (recent := result.summary.recent or result.whole):
        axes.text(
            0.5, 0.5, "Too few verified sessions for an estimate", ha="center", transform=axes.transAxes
        )
        return

    session, estimate, low, high, truth = np.array(result.timeline, float).T
    error = first_error(recent.estimates)
    axes.plot(session, estimate, color=BLUE, linewidth=2, label="Estimated without labels")
    axes.fill_between(session, low, high, color=BLUE, alpha=0.15, linewidth=0, label="90% interval")
    if not np.isnan(truth).all():
        axes.plot(session, truth, color="black", linewidth=1.2, label="True")
    axes.axhline(error.reference, color=GREY, linestyle=":", linewidth=1, label="Reference")
    axes.axhline(error.limit, color=GREY, linestyle="--", linewidth=1, label="Limit")
    unit = f" ({error.unit})" if error.unit else ""
    axes.set(ylabel=f"Error of the recent sessions{unit}")
    if error.unit is None:
        axes.yaxis.set_major_formatter(PercentFormatter(1))

    axes.set_ylim(bottom=0)
    figure.legend(loc="outside lower center", ncols=5, frameon=False)

    alarms = [
        axes.axvline(
            alarm.session,
            label=f"{alarm.level}: {alarm.name} at {alarm.session:,}",
            **LEVEL_STYLES[alarm.level],
        )
        for alarm in sorted(result.summary.alarms, key=lambda alarm: alarm.session)
    ]
    if alarms:
        axes.legend(handles=alarms, labelcolor="linecolor", handlelength=0, edgecolor="white")
