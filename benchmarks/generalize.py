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
RULES = ("training-domains", "validation-domain")


def measure(study: str, shift: str, folder: Path, jobs: int) -> dict[tuple[str, str], dict]:
    file, options = STUDIES[study]
    kept = folder / f"{Path(file).parent}-{shift.replace(' ', '-')}.json"
    if not kept.exists():
        data = Path(os.environ["NIGHTROUND_DATA"], "data", file)
        command = [sys.executable, "-m", "nightround", "generalize", data, *options.split(), "--group", "sex"]
        command += ["--jobs", str(jobs), "--out", folder, "--json", *SHIFTS[shift].split()]
        kept.write_bytes(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return {(row["algorithm"], row["selection"]): row for row in json.loads(kept.read_text())["results"]}


def best_rival(results: dict[tuple[str, str], dict], rule: str) -> str:
    """Bold where its gain over ERM, paired by trial, is at least 0.01 and three standard errors."""
    rivals = [row for (name, selection), row in results.items() if selection == rule and name != "ERM"]
    best = max(rivals, key=lambda row: row["auroc_mean"])
    gains = np.subtract(best["aurocs"], results["ERM", rule]["aurocs"])
    is_clear = gains.mean() >= max(0.01, 3 * gains.std(ddof=1) / len(gains) ** 0.5)
    text = f"{cell(best)} {best['algorithm']}"
    return f"**{text}**" if is_clear else text


def cell(row: dict) -> str:
    return f"{row['auroc_mean']:.3f} ± {row['auroc_sd']:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    print(
        "| Data, shift | ERM (T) | Best other (T) | ERM (V) | Best other (V) | Oracle |\n"
        + "| --- " * 6
        + "|"
    )
    for study, shift in SETTINGS:
        results = measure(study, shift, arguments.folder, arguments.jobs)
        cells = [text for rule in RULES for text in (cell(results["ERM", rule]), best_rival(results, rule))]
        print(f"| {study}, {shift} |", " | ".join(cells), f"| {results['ERM', 'oracle']['auroc_mean']:.3f} |")


if __name__ == "__main__":
    main()
