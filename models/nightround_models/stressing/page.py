"""The report: one HTML file with no script, and nothing to fetch."""

from datetime import date
from functools import partial
from importlib.metadata import version
from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined

from nightround_models.stressing import false_alarms, plots, runs, words
from nightround_models.stressing.result import StressResult


def render(result: StressResult, today: date) -> str:
    manifest = result.manifest
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(
        result=result,
        manifest=manifest,
        words=words,
        runs=runs,
        ShiftVerdict=runs.ShiftVerdict,
        RISE=plots.RISE,
        DELAY=plots.delay_axis(manifest.pool, result.stream_length),
        amount=partial(words.amount, manifest),
        at_rise=partial(words.at_rise, manifest),
        metric_name=partial(words.metric_name, manifest),
        rise_of=partial(plots.rise_of, manifest),
    )
    compared = [
        each for shift in result.shifts for each in shift.figures if None not in (each.true, each.estimate)
    ]
    named = [shift for shift in result.shifts if None not in (shift.culprit, shift.suspect)]
    by_kind = groupby([result.unchanged, *result.shifts], lambda shift: shift.kind)
    return templates.get_template("report.html").render(
        today=today.isoformat(),
        version=version("nightround"),
        clinics=false_alarms,
        kinds=[(kind, list(shifts)) for kind, shifts in by_kind],
        compared=len(compared),
        covered=sum(each.covered for each in compared),
        named=len(named),
        named_rightly=sum(shift.suspect == shift.culprit for shift in named),
    )
