"""Reads bundles of format 1 as today's. A field that is new since then takes its default."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nightround.stats.arrays import Array
from nightround.stats.variation import Variation

RENAMED = {
    "measures": "metrics",
    "signs": "features",
    "luck": "residual_sd",
    "traits": "channel_stats",
    "trait_mean": "channel_mean",
    "trait_scale": "channel_scale",
    "trait_design_effect": "channel_design_effect",
}


def manifest(content: Mapping[str, Any]) -> dict[str, Any]:
    renamed = {RENAMED.get(key, key): value for key, value in content.items()}
    return renamed | {"outputs": [_output(dict(output)) for output in content["outputs"]]}


def _output(output: dict[str, Any]) -> dict[str, Any]:
    given = {name: output.pop(f"{name}_tolerance") for name in ("sensitivity", "specificity")}
    tolerances = {"error": output["tolerance"], **given}
    return output | {"tolerances": {name: [value] for name, value in tolerances.items() if value}}


def statistics(arrays: Mapping[str, Array]) -> dict[str, Array]:
    renamed = {
        ".".join(RENAMED.get(part, part) for part in name.split(".")): each for name, each in arrays.items()
    }
    for name, stats in list(renamed.items()):
        if (baseline := name.removesuffix("decoys.channel_stats")) != name:
            variation = Variation.fit(stats, np.arange(len(stats)))
            renamed |= {
                f"{baseline}variation.{key}": np.asarray(each) for key, each in vars(variation).items()
            }
    return renamed
