"""Score each kind of fault on a bundle that never met its like: python left_out.py FOLDER

The corruptions that resemble it are left out of training, selection and calibration alike.
Run score.py on the folder first, for the figures to compare with.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import pandas as pd
from score import PEER, PRODUCT, collect, figures

from nightround_models.building.assemble import build_bundle
from nightround_models.recipe import read_recipe
from nightround_models.training.shifts.corruptions import CORRUPTIONS

RESEMBLING = {
    "offset": {"shift"},
    "gain": {"scale"},
    "dead": {"stuck"},
    "noise": {"noise"},
    "swap": {"miswire", "stale"},
    "brightness": {"shift", "wander", "scale"},
    "blur": {"smooth"},
    "bumped": {"displace", "stretch"},
    "occluded": {"mask"},
}


def stage(source: Path, facts: dict, fault: str, root: Path) -> None:
    """A workload with only this fault's streams, and a bundle built without it."""
    folder, truth = root / source.name, root / f"{source.name}.truth"
    (folder / "streams").mkdir(parents=True)
    truth.mkdir()
    streams = {name: stream for name, stream in facts["streams"].items() if name.startswith(f"{fault}-")}
    (truth / "answers.json").write_text(json.dumps({**facts, "streams": streams}))
    for name in streams:
        shutil.copy(source / "streams" / f"{name}.npz", folder / "streams")
    kept = {kind: each for kind, each in CORRUPTIONS.items() if kind not in RESEMBLING[fault]}
    with patch.dict(CORRUPTIONS, kept, clear=True):
        build_bundle(read_recipe(source / "recipe.toml"), folder / "bundle")


def score_unseen(root: Path, fault: str) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as scratch:
        for truth in sorted(root.glob("*.truth")):
            facts = json.loads((truth / "answers.json").read_text())
            if f"{fault}-0" in facts["streams"]:
                stage(truth.with_suffix(""), facts, fault, Path(scratch))
        rows = collect(Path(scratch), [str(Path(sys.executable).with_name(PRODUCT))], reuse=True)
    return rows[rows.tool == PRODUCT].assign(tool="left out")


if __name__ == "__main__":
    root = Path(sys.argv[1])
    usual = pd.read_csv(root / "streams.csv")
    usual = usual[(usual.kind == "fault") & usual.tool.isin([PRODUCT, PEER])]
    rows = pd.concat([usual, *(score_unseen(root, fault) for fault in RESEMBLING)])
    rows.to_csv(root / "left-out.csv", index=False)
    with pd.option_context("display.width", 240, "display.max_columns", None, "display.precision", 2):
        print(rows.assign(fault=rows.stream.str.split("-").str[0]).pivot_table("miss", "fault", "tool"))
        print(rows.groupby("tool").apply(figures).dropna(axis=1, how="all"))
