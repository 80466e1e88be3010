"""`replay` beside NannyML, as whole processes: python -m benchmarks.beside_nannyml PEERS_PYTHON

Both are fitted beforehand. NannyML is handed the model's outputs and judges ten chunks, its default.
Nightround runs the certified model and its verifiers on every row, and judges every pool of 11.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import table_workload
from benchmarks.processes import cost, nightround

ROWS = 100_000
REPEATS = 3
JOB = Path(__file__).with_name("nannyml_job.py")


def compare(peer, folder):
    model = table_workload.write_recipe(folder)
    stream = dict(zip("xy", table_workload.rows(ROWS, seed=2), strict=True))
    np.savez(folder / "stream.npz", x=stream["x"])
    for name, data in (("reference", np.load(folder / "reference.npz")), ("stream", stream)):
        np.savez(folder / f"peer-{name}.npz", **data, p=model.predict_proba(data["x"])[:, 1])
    nightround("build", folder / "recipe.toml", "--out", folder / "bundle")
    cost(peer, JOB, "fit", folder)

    ours = nightround("replay", folder / "bundle", folder / "stream.npz", repeats=REPEATS)
    theirs = cost(peer, JOB, "all", folder, repeats=REPEATS)
    print(f"nightround replay, {ROWS:,} rows     {ours}")
    print(f"NannyML CBPE, univariate and PCA    {theirs}")
    print(f"NannyML CBPE alone                  {cost(peer, JOB, 'cbpe', folder)}")
    imported = "import os; os.environ['NML_DISABLE_USAGE_LOGGING'] = '1'; import nannyml"
    print(f"NannyML, imported                   {cost(peer, '-c', imported)}")
    print(f"Nightround takes {ours.cpu_seconds / theirs.cpu_seconds:.0%} of NannyML's CPU time")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        compare(sys.argv[1], Path(scratch))
