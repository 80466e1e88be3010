"""Reads bundles of format 1 as today's. A field that is new since then takes its default."""

from collections.abc import Mapping
from typing import Any

from nightround.stats.arrays import Array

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
    return {RENAMED.get(key, key): value for key, value in content.items()}


def statistics(arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {
        ".".join(RENAMED.get(part, part) for part in name.split(".")): array for name, array in arrays.items()
    }
