"""What `build` tells the engineer about the bundle that it made."""

import textwrap
from dataclasses import asdict
from pathlib import PurePosixPath
from typing import Any

from nightround.bundle.metric_spec import MetricSpec
from nightround.bundle.specs import OutputSpec
from nightround_models.building.assemble import Built
from nightround_models.building.power import HORIZON, Detection, Power, harm_power, lost_class_delay


def as_json(built: Built) -> dict[str, Any]:
    manifest = built.bundle.manifest
    return {
        "bundle": str(built.bundle.folder),
        "name": manifest.name,
        "tag": manifest.tag,
        "bytes": _size(built),
        "reference_sessions": built.reference_sessions,
        "group_subjects": _group_sizes(built),
        "verifiers": [verifier.file for verifier in manifest.verifiers],
        "measures": [
            {
                **spec.model_dump(mode="json", exclude={"fitted", "part"}),
                "label": spec.label_in(manifest.outputs[manifest.output_index(spec.output)]),
                "reference": spec.metric.value(spec.reference),
                "detects": asdict(harm_power(built.bundle, index)),
            }
            for index, spec in enumerate(manifest.metrics)
        ],
        "notes": built.notes,
    }


def as_text(built: Built) -> str:
    manifest, subjects = built.bundle.manifest, built.bundle.statistics.baselines[0].subjects
    lines = [
        f"Built {manifest.name} {manifest.tag} in {built.bundle.folder} ({_size(built) / 1e6:.1f} MB).",
        "",
        f"Reference  {built.reference_sessions} sessions of {subjects} subjects",
        f"Verifiers  {', '.join(PurePosixPath(verifier.file).stem for verifier in manifest.verifiers)}",
    ]
    if manifest.groups:
        sizes = (f"{name} ({count} subjects)" for name, count in _group_sizes(built).items())
        lines.append(f"Groups     {', '.join(sizes)}")
    for index, spec in enumerate(manifest.metrics):
        output = manifest.outputs[manifest.output_index(spec.output)]
        lines += [
            "",
            *_metric_lines(spec, output, harm_power(built.bundle, index), len(manifest.outputs) > 1),
        ]
    for index in range(len(manifest.outputs)):
        if lost := lost_class_delay(built.bundle, index):
            lines += ["", _lost_class_line(*lost)]
    if built.notes:
        lines += [
            "",
            *(textwrap.fill(note, 100, initial_indent="- ", subsequent_indent="  ") for note in built.notes),
        ]
    return "\n".join([*lines, "", "Next, `nightround stress` shows which faults this bundle catches."])


def _metric_lines(spec: MetricSpec, output: OutputSpec, power: Power, several: bool) -> list[str]:
    amount, metric, label = output.task.format_error, spec.metric, spec.label_in(output)

    def delay(found: Detection) -> str:
        if found.rise > output.task.max_loss - spec.reference:
            return "more than there is to lose"
        return f"about {found.sessions} sessions" if found.sessions else f"over {HORIZON} sessions"

    whose = [*([output.name] if several else []), *([label] if label else [])]
    name = metric.label[0].upper() + metric.label[1:] + (f" of {', '.join(whose)}" if whose else "")
    reference, change = metric.value(spec.reference), "fall" if metric.higher_is_better else "rise"
    lines = [f"{name}: {amount(reference)} on the reference, with a tolerance of {amount(spec.tolerance)}."]
    if not power.smallest:
        return [
            *lines,
            f"  No {change} raises `harm` within {HORIZON} sessions: too few sessions bear on it.",
        ]
    return [
        *lines,
        f"  Smallest estimated {change} that raises `harm`: {amount(power.smallest.rise)}, "
        f"after {delay(power.smallest)}.",
        f"  One tolerance takes {delay(power.one_tolerance)}, and two take {delay(power.two_tolerances)}.",
        *(
            []
            if metric.counts_everyone
            else ["  A fault that also hides the cases from the verifiers takes longer."]
        ),
    ]


def _lost_class_line(name: str, sessions: int | None) -> str:
    if not sessions:
        return f'The reference has too few answers "{name}" for `predictions` to notice if they stop.'
    return f'If the model stops answering "{name}", `predictions` is raised within about {sessions} sessions.'


def _group_sizes(built: Built) -> dict[str, int]:
    groups = zip(built.bundle.manifest.groups, built.bundle.statistics.baselines[1:], strict=True)
    return {name: int(baseline.subjects) for name, baseline in groups}


def _size(built: Built) -> int:
    return sum(path.stat().st_size for path in built.bundle.folder.rglob("*") if path.is_file())
