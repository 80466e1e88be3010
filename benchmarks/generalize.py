"""The results table of docs/methods/generalization.md: python benchmarks/generalize.py FOLDER

Runs `nightround generalize` on three open data sets, natural and under each shift. Finished settings are
kept in FOLDER, so a broken-off run resumes. NIGHTROUND_DATA names the folder that holds `data/`.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

STUDIES = {
    "Stroke": (
        "ist/ist.csv.gz",
        "--target dead_6m --inputs sex..stroke_type --train UK,SWIT,NETH --validate POLA --test ITAL",
    ),
    "ICU types": (
        "icu2012/icu2012.csv.gz",
        "--target died --inputs sex,age,saps1..WBC_last --train MICU,CSRU --validate CCU --test SICU",
    ),
    "eICU demo": (
        "eicu_demo/eicu_demo.csv.gz",
        "--target died --inputs sex,age,height_cm,weight_kg,intubated..electivesurgery "
        "--train Midwest,West,Northeast --validate Missing --test South",
    ),
}
SHIFTS = {
    "natural": "",
    "label": "--shift corrupted-label",
    "weak label": "--shift corrupted-label --strength 0.3",
    "noise": "--shift correlated-noise",
    "wide noise": "--shift correlated-noise --spread 1",
    "unobserved": "--shift subsample-unobserved",
    "observed": "--shift subsample-observed",
}
STROKE_ONLY = ("weak label", "wide noise")
SETTINGS = [
    (study, shift) for study in STUDIES for shift in SHIFTS if study == "Stroke" or shift not in STROKE_ONLY
]
RULES = {"training-domains": "T", "validation-domain": "V"}


def measure(study: str, shift: str, folder: Path, jobs: int) -> dict[tuple[str, str], dict]:
    file, options = STUDIES[study]
    kept = folder / f"{Path(file).parent}-{shift.replace(' ', '-')}.json"
    if not kept.exists():
        data = Path(os.environ["NIGHTROUND_DATA"], "data", file)
        command = [sys.executable, "-m", "nightround", "generalize", data, *options.split(), "--group", "sex"]
        command += ["--jobs", str(jobs), "--out", folder, "--json", *SHIFTS[shift].split()]
        kept.write_bytes(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return {(row["algorithm"], row["selection"]): row for row in json.loads(kept.read_text())["results"]}


def cell(row: dict, baseline: dict) -> str:
    """Bold where the gain over ERM, paired by trial, is at least 0.01 and three standard errors."""
    gains = np.subtract(row["aurocs"], baseline["aurocs"])
    is_clear = gains.mean() >= max(0.01, 3 * gains.std(ddof=1) / len(gains) ** 0.5)
    text = f"{row['auroc_mean']:.3f}±{row['auroc_sd']:.2f}".replace("0.", ".")
    return f"**{text}**" if is_clear else text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    lines = []
    for study, shift in SETTINGS:
        results = measure(study, shift, arguments.folder, arguments.jobs)
        algorithms = list(dict.fromkeys(algorithm for algorithm, _ in results))
        oracles = " / ".join(
            f"{results['ERM', name]['auroc_mean']:.3f}"[1:] if ("ERM", name) in results else "-"
            for name in ("oracle", "oracle-merged")
        )
        for rule, letter in RULES.items():
            erm = results["ERM", rule]
            cells = [cell(results[algorithm, rule], erm) for algorithm in algorithms]
            setting, ceiling = (f"{study}, {shift}", oracles) if letter == "T" else ("", "")
            lines.append([setting, letter, *cells, ceiling, f"{erm['gap_true_positive_rate']:+.2f}"])
    header = ["Data, shift", "", *algorithms, "Oracles", "TPR gap"]
    for line in (header, ["---"] * len(header), *lines):
        print("|", " | ".join(line), "|")


if __name__ == "__main__":
    main()
