"""`nightround generalize`: compare training algorithms at a site that they never saw."""

from pathlib import Path
from typing import Any

import click

from nightround_models.cli import json_option, show

SHIFTS = ("corrupted-label", "correlated-noise", "subsample-observed", "subsample-unobserved")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--train", required=True, metavar="A,B,C", help="Two or more sites to train on.")
@click.option("--validate", required=True, metavar="SITE", help="The site that selects among models.")
@click.option("--test", required=True, metavar="SITE", help="The site to score on.")
@click.option("--shift", type=click.Choice(SHIFTS, case_sensitive=False), help="Add a synthetic shift.")
@click.option("--strength", type=float, help="Mean chance of a flipped label (0.1), or mean noise (1).")
@click.option("--spread", type=float, help="How far training sites differ from that mean (0.1, or 0.5).")
@click.option("--target", metavar="NAME,...", help="CSV: the outcome, or several 0/1 labels.")
@click.option("--inputs", metavar="NAME,...", help="CSV: input columns; A..B is a span.")
@click.option("--group", metavar="NAME", help="CSV: the column for subsampling and fairness gaps.")
@click.option("--algorithms", metavar="NAME,...", help="Only some of the eight.")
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
@json_option
def generalize(file: Path, as_json: bool, **options: Any) -> None:
    """Compare training algorithms at a site that they never saw.

    Trains ERM, GroupDRO, IRM, VREx, RVP, IGA, CORAL and MLDG, and reports each one's AUROC at the test
    site. FILE is an .npz with x, y and site, or a CSV or Parquet file with the columns site and y.
    Splits keep each `subject` together, and `group` adds the fairness gaps.

    \b
    Example:
      nightround generalize stays.npz --train A,B,C --validate D --test E
      nightround generalize trial.csv --target died --inputs age..sbp \\
          --train UK,ITAL --validate POLA --test SWED --shift corrupted-label
    """
    from nightround_models.generalization.api import generalize

    show(generalize(file, **options), as_json)
