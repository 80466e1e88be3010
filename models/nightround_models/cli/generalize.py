"""`nightround generalize`: compare training algorithms at a site that they never saw."""

import json
import re
from pathlib import Path

import click

from nightround.cli.progress import say
from nightround.errors import NightroundError

SHIFTS = ("corrupted-label", "correlated-noise", "subsample-observed", "subsample-unobserved")


def _names(context: click.Context, parameter: click.Parameter, value: str | None) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, (value or "").split(","))))


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--train", required=True, callback=_names, metavar="A,B,C", help="Two or more sites to train on."
)
@click.option("--validate", required=True, metavar="SITE", help="The site that selects among models.")
@click.option("--test", required=True, metavar="SITE", help="The site to score on.")
@click.option("--shift", type=click.Choice(SHIFTS, case_sensitive=False), help="Add a synthetic shift.")
@click.option("--strength", type=float, help="Mean chance of a flipped label (0.1), or mean noise (1).")
@click.option("--spread", type=float, help="How far training sites differ from that mean (0.1, or 0.5).")
@click.option(
    "--target", callback=_names, metavar="NAME,...", help="CSV: the outcome, or several 0/1 labels."
)
@click.option("--inputs", callback=_names, metavar="NAME,...", help="CSV: input columns; A..B is a span.")
@click.option("--group", metavar="NAME", help="CSV: the column for subsampling and fairness gaps.")
@click.option("--algorithms", callback=_names, metavar="NAME,...", help="Only some of the eight.")
@click.option("--trials", type=click.IntRange(1, 1000), default=5, show_default=True, help="Fresh splits.")
@click.option(
    "--configurations", type=click.IntRange(1, 1000), default=10, show_default=True, help="Tried per trial."
)
@click.option("--steps", type=click.IntRange(10), default=2000, show_default=True, help="At most, per run.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Of every random draw.")
@click.option("--jobs", type=click.IntRange(1), help="Local processes.  [default: one per core]")
@click.option("--cluster", metavar="ADDRESS", help="Send the data and the work to this Dask scheduler.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="generalization",
    show_default=True,
    help="The folder for the table and the plot.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
def generalize(
    file: Path,
    train: tuple[str, ...],
    validate: str,
    test: str,
    shift: str | None,
    strength: float | None,
    spread: float | None,
    target: tuple[str, ...],
    inputs: tuple[str, ...],
    group: str | None,
    algorithms: tuple[str, ...],
    trials: int,
    configurations: int,
    steps: int,
    seed: int,
    jobs: int | None,
    cluster: str | None,
    out: Path,
    as_json: bool,
) -> None:
    """Compare training algorithms at a site that they never saw.

    Trains ERM, GroupDRO, IRM, VREx, RVP, IGA, CORAL and MLDG, and reports each one's AUROC at the test
    site. FILE is an .npz with x, y and site, or a CSV with the columns site and y. Splits keep each
    `subject` together, and `group` adds the fairness gaps.

    \b
    Example:
      nightround generalize stays.npz --train A,B,C --validate D --test E
      nightround generalize trial.csv --target died --inputs age..sbp \\
          --train UK,ITAL --validate POLA --test SWED --shift corrupted-label
    """
    from nightround_models.generalize import report
    from nightround_models.generalize.cohort import Shift
    from nightround_models.generalize.columns import Columns
    from nightround_models.generalize.comparison import compare, draw_trials
    from nightround_models.generalize.objectives import ALGORITHMS, known_algorithms
    from nightround_models.generalize.preparation import make_cohort, read_sites
    from nightround_models.generalize.search import Search
    from nightround_models.generalize.splits import Sites
    from nightround_models.generalize.workers import workers

    if len(train) < 2:
        raise NightroundError("The algorithms learn from how sites differ. Give --train two or more: A,B.")
    if not shift and (strength, spread) != (None, None):
        raise NightroundError("--strength and --spread describe a shift. Name one with --shift.")
    names = known_algorithms(algorithms or ALGORITHMS)
    sites = Sites(train, validate.strip(), test.strip())
    change = Shift(shift, strength, spread) if shift else None
    data, input_names = read_sites(file, Columns(target, inputs, group), say)
    cohort = make_cohort(data, sites, say)
    if change:
        cohort = change.apply(cohort, sites, seed)
    drawn = draw_trials(cohort, sites, trials, seed)
    out.mkdir(parents=True, exist_ok=True)
    with workers(jobs, cluster):
        results = compare(cohort, drawn, names, Search(configurations, steps, seed), say)

    setting = change.description if change else "no synthetic shift"
    title = (
        f"Test site {sites.test}, {setting}\nTrained on {', '.join(train)}; validation site {sites.validate}"
    )
    stem = re.sub(
        r"[^\w.]+", "-", f"{file.name.partition('.')[0]} {sites.test} {setting if change else 'natural'}"
    )
    table, plot = (out / f"{stem.strip('-')}.{suffix}" for suffix in ("csv", "png"))
    if as_json:
        rows = [{**report.as_row(result), "aurocs": result.aurocs} for result in results]
        study = {**vars(sites), "shift": shift, "inputs": input_names, "group": cohort.group}
        click.echo(json.dumps({**study, "results": rows, "table": str(table), "plot": str(plot)}))
    else:
        click.echo(report.as_text(results, title, cohort.group))
    report.write_table(results, table)
    report.write_plot(results, title, plot)
    say(f"Wrote {table} and {plot}")
