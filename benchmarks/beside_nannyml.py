"""`replay` beside NannyML, as whole processes: python -m benchmarks.beside_nannyml PEERS_PYTHON

Both are fitted beforehand. NannyML is handed the model's outputs and judges ten chunks, its default.
Nightround runs the certified model and its verifiers on every row, and judges every pool of 11.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet

from benchmarks import table_workload
from benchmarks.processes import cost, nightround

ROWS = 1_000_000
REPEATS = 3
JOB = Path(__file__).with_name("nannyml_job.py")


def compare(peer, folder):
    model = table_workload.write_recipe(folder)
    stream = dict(zip("xy", table_workload.rows(ROWS, seed=2), strict=True))
    np.savez(folder / "stream.npz", x=stream["x"])
    table = pyarrow.table({f"x{index}": column for index, column in enumerate(stream["x"].T)})
    pyarrow.csv.write_csv(table, folder / "stream.csv")
    pyarrow.parquet.write_table(table, folder / "stream.parquet")
    for name, data in (("reference", np.load(folder / "reference.npz")), ("stream", stream)):
        np.savez(folder / f"peer-{name}.npz", **data, p=model.predict_proba(data["x"])[:, 1])
    nightround("build", folder / "recipe.toml", "--out", folder / "bundle")
    cost(peer, JOB, "fit", folder)

    bundle = folder / "bundle"
    imported = "import os; os.environ['NML_DISABLE_USAGE_LOGGING'] = '1'; import nannyml"
    ours = nightround("replay", bundle, folder / "stream.npz", repeats=REPEATS)
    theirs = cost(peer, JOB, "all", folder, repeats=REPEATS)
    costs = {
        "nightround replay, .npz": ours,
        "nightround replay, CSV": nightround("replay", bundle, folder / "stream.csv"),
        "nightround replay, Parquet": nightround("replay", bundle, folder / "stream.parquet"),
        "nightround sudo, .npz": nightround("sudo", bundle, folder / "stream.npz"),
        "nightround sudo, CSV": nightround("sudo", bundle, folder / "stream.csv"),
        "NannyML CBPE, univariate and PCA": theirs,
        "NannyML CBPE alone": cost(peer, JOB, "cbpe", folder),
        "NannyML, imported": cost(peer, "-c", imported),
    }
    for work, figures in costs.items():
        print(f"{work:<36}{figures}")
    print(f"On {ROWS:,} rows, replay takes {ours.cpu_seconds / theirs.cpu_seconds:.0%} of NannyML's CPU time")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        compare(sys.argv[1], Path(scratch))
