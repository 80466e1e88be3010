"""A study as text for the terminal, in plain ASCII, and as JSON."""

import math
import textwrap
from typing import Any

import numpy as np

from nightround.stats.arrays import Floats
from nightround.stats.sudo import Profile
from nightround_models.sudo_analysis.study import SudoStudy

HALF_CHART = 10
WIDTH = 96
CLEAR_GAP = 2  # standard errors, which err on the wide side


def as_json(study: SudoStudy) -> dict[str, Any]:
    profile, procedure = study.profile, study.procedure
    completeness, reliability = profile.curve()
    return {
        "model": study.model,
        "output": study.output.name,
        "records": int(profile.count.sum()),
        "sessions": study.sessions,
        "left_out": study.left_out,
        "metric": procedure.metric,
        "draw_size": procedure.draw_size,
        "repeats": procedure.repeats,
        "cutoff": profile.cutoff if profile.assessable.any() else None,
        "intervals": _intervals(
            profile,
            reference_count=study.reference_count.astype(int).tolist(),
            outside_count=study.outside_count.astype(int).tolist(),
            trusted=study.trusted_ranges.tolist(),
        ),
        "unreliable_ranges": _spans(profile),
        "unreliable_share": profile.mixed_share(),
        "reference_unreliable_share": profile.mixed_share(study.reference_count),
        "curve": {"completeness": completeness.tolist(), "reliability": reliability.tolist()},
        "aurcc": profile.aurcc,
        "outside_share": study.outside_share,
        "trusted": study.trusted,
        "warning": warning(study),
        "groups": {
            name: {"aurcc": group.aurcc, "intervals": _intervals(group)}
            for name, group in study.groups.items()
        },
        "gaps": [
            {
                "group": name,
                "against": next(iter(study.groups)),
                "gap": _numbers(gap),
                "standard_error": _numbers(error),
            }
            for name, (gap, error) in study.gaps.items()
        ],
        "ranking": [
            {"model": each.name, "aurcc": each.profile.aurcc, "reference_error": each.reference_error}
            for each in study.ranking
        ],
    }


def as_text(study: SudoStudy, title: str) -> str:
    procedure, records = study.procedure, int(study.profile.count.sum())
    heading = [
        f"{title}: {records} records of {study.sessions} sessions",
        f"Metric {procedure.metric}, {procedure.repeats} draws of {procedure.draw_size} records a range. "
        f"Ranges are of the {study.axis}.",
    ]
    if study.left_out:
        heading.append(f"{study.left_out} more records are left out, since a model gives no usable answer.")
    parts = [heading, _wrap(warning(study) or ""), _chart(study), _wrap(_finding(study))]
    if study.profile.assessable.any():
        parts += [_curve(study.profile), _gaps(study), _ranking(study)]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def warning(study: SudoStudy) -> str | None:
    if not study.trusted:
        return (
            f"SUDO cannot be trusted on this file: {study.outside_share:.0%} of its records lie outside the "
            f"reference ({study.usually_outside:.0%} is usual). `nightround replay` says what moved."
        )
    if doubtful := np.array(_labels(study.profile))[
        ~study.trusted_ranges & study.profile.assessable
    ].tolist():
        return (
            f"SUDO cannot be trusted in {', '.join(doubtful)}: most records there lie outside the reference."
        )
    return None


def _chart(study: SudoStudy) -> list[str]:
    profile, (positive, negative) = study.profile, study.sides
    labels = _labels(profile)
    lead = f"  {'range':<{len(labels[0])}}  records  reference  discrepancy     "
    reach = np.nanmax([*np.abs(profile.discrepancy), profile.cutoff]) or 1
    lines = [f"{lead}{'<-':<{HALF_CHART}}0{'->':>{HALF_CHART}}"]
    for index, (label, verdict) in enumerate(zip(labels, profile.verdicts, strict=True)):
        shares = (count[index] / count.sum() for count in (profile.count, study.reference_count))
        row = "  {}  {:7.0%}  {:9.0%}  ".format(label, *shares)
        if profile.assessable[index]:
            value, doubt = profile.discrepancy[index], "" if study.trusted_ranges[index] else ", untrusted"
            bar = _bar(value / reach, profile.cutoff / reach)
            row += f"{value:+.2f} +-{profile.standard_error[index]:.2f}    {bar}  {verdict}{doubt}"
        else:
            row += verdict
        lines.append(row)
    legend = [f"  To the left a range looks like {negative}, to the right like {positive}."]
    if profile.classes == 2:
        share = study.procedure.train.labels.mean()
        legend.append(
            f"  The probes weigh both alike, so 0 means the reference's own mix: {share:.0%} {negative}."
        )
    return [*lines, *legend] if profile.assessable.any() else lines


def _bar(value: float, cutoff: float) -> str:
    """Both are within [-1, 1]."""
    length, mark = round(value * HALF_CHART), round(cutoff * HALF_CHART)
    marks = dict.fromkeys(range(-HALF_CHART, HALF_CHART + 1), " ") | {-mark: ":", mark: ":"}
    marks |= dict.fromkeys(range(min(length, 0), max(length, 0) + 1), "#")
    return "".join((marks | {0: "|"}).values())


def _finding(study: SudoStudy) -> str:
    profile, draw = study.profile, study.procedure.draw_size
    if not profile.assessable.any():
        return f"Not assessable: no range has {draw} sessions. Give more records, or fewer --intervals."
    spans = ", ".join(_span(profile, *ends) for ends in _spans(profile)) or "none"
    sentences = [f"Unreliable ranges, mixed at the cutoff of {profile.cutoff:.2g} (:): {spans}."]
    here, usual = profile.mixed_share(), profile.mixed_share(study.reference_count)
    if here:
        beside = "" if usual is None else f", and {usual:.0%} of the reference's"
        sentences.append(f"They hold {here:.0%} of these predictions{beside}.")
    if (thin := profile.count[~profile.assessable].sum() / profile.count.sum()) >= 0.01:
        sentences.append(f"{thin:.0%} of the predictions lie in ranges too thin to assess.")
    return " ".join(sentences)


def _curve(profile: Profile) -> list[str]:
    completeness, reliability = profile.curve()
    shown = np.unique(np.linspace(1, len(completeness) - 1, 12).round().astype(int))
    return [
        f"Reliability as less confident ranges are admitted: AURCC {profile.aurcc:.3f}",
        "  completeness" + "".join(f"{share:6.0%}" for share in completeness[shown]),
        "  reliability " + "".join(f"{value:6.2f}" for value in reliability[shown]),
    ]


def _gaps(study: SudoStudy) -> list[str]:
    lines, labels = [], _labels(study.profile)
    for name, (gap, error) in study.gaps.items():
        if np.isnan(gap).all():
            lines.append(f"  {name}: not assessable")
            continue
        at = int(np.nanargmax(np.abs(gap)))
        noise = "" if abs(gap[at]) > CLEAR_GAP * error[at] else ", which may be chance"
        lines.append(f"  {name}: {gap[at]:+.2f} +-{error[at]:.2f} in {labels[at]}{noise}")
    return [f"Widest gap in discrepancy from group {next(iter(study.groups))}", *lines] if lines else []


def _ranking(study: SudoStudy) -> list[str]:
    width = max(len(each.name) for each in study.ranking)
    lines = [f"{'Ranking':<{width + 5}}  AURCC  error on the reference"]
    for place, each in enumerate(study.ranking, start=1):
        aurcc, shown = each.profile.aurcc, study.output.task.format_error(each.reference_error)
        lines.append(
            f"  {place:>2} {each.name:<{width}}  {'    -' if aurcc is None else f'{aurcc:.3f}'}  {shown}"
        )
    return [*lines, "  AURCC rewards confidence as well as correctness."]


def _intervals(profile: Profile, **more: list[Any]) -> list[dict[str, Any]]:
    columns: dict[str, list[Any]] = {
        "low": profile.low.tolist(),
        "high": profile.high.tolist(),
        "count": profile.count.astype(int).tolist(),
        "discrepancy": _numbers(profile.discrepancy),
        "standard_error": _numbers(profile.standard_error),
        "verdict": profile.verdicts,
        **more,
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _spans(profile: Profile) -> list[list[float]]:
    """The mixed ranges, with neighbours joined."""
    turns = np.diff(profile.mixed, prepend=False, append=False)
    return list(profile.edges[turns].reshape(-1, 2).tolist())


def _labels(profile: Profile) -> list[str]:
    return [_span(profile, low, high) for low, high in zip(profile.low, profile.high, strict=True)]


def _span(profile: Profile, low: float, high: float) -> str:
    """With the digits that show the cuts exactly, or failing that, tell them apart."""
    exact = next((at for at in range(1, 6) if np.allclose(profile.edges.round(at), profile.edges)), 6)
    digits = min(exact, 1 + math.ceil(-math.log10(np.diff(profile.edges).min())))
    return f"{low:.{digits}f}-{high:.{digits}f}"


def _numbers(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]


def _wrap(text: str) -> list[str]:
    return textwrap.wrap(text, WIDTH, break_on_hyphens=False)
