"""The report: one HTML file with no script, and nothing to fetch."""

from datetime import date
from functools import partial
from importlib.metadata import version
from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined

from nightround.vocabulary import AlarmName
from nightround_models.stressing import false_alarms, plots, trial, words
from nightround_models.stressing.study import Study
from nightround_models.stressing.trial import Verdict


def render(study: Study, today: date) -> str:
    manifest = study.manifest
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(
        study=study,
        manifest=manifest,
        words=words,
        trial=trial,
        Verdict=Verdict,
        RISE=plots.RISE,
        DELAY=plots.delay_axis(manifest.pool, study.stream_length),
        amount=partial(words.amount, manifest),
        measure_name=partial(words.measure_name, manifest),
        rise_of=partial(plots.rise_of, manifest),
    )
    compared = [
        each for result in study.results for each in result.figures if None not in (each.true, each.estimate)
    ]
    named = [each for each in study.results if each.culprit is not None and AlarmName.NOVELTY in each.alarms]
    return templates.get_template("report.html").render(
        today=today.isoformat(),
        version=version("nightround"),
        clinics=false_alarms,
        kinds=[
            (kind, list(its)) for kind, its in groupby([study.unchanged, *study.results], lambda r: r.kind)
        ],
        compared=len(compared),
        covered=sum(each.covered for each in compared),
        named=len(named),
        named_rightly=sum(result.suspect == result.culprit for result in named),
    )
