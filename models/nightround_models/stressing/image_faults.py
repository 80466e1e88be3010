"""Faults of a camera or a scanner. An image is (planes, height, width)."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from nightround.stats.arrays import Floats
from nightround_models.stressing.forms import Change
from nightround_models.stressing.shift import Kind

EXPOSURE = Kind("Exposure", "The image is darker or brighter, by a share of the range of its values.")
CONTRAST = Kind("Contrast", "The differences from the image's mean are scaled.")
GAMMA = Kind("Tone curve", "The image has passed through another gamma curve.")
BLUR = Kind("Blur", "The image is out of focus. The radius is a share of its side.")
GRAIN = Kind("Image noise", "Random error is added to each pixel, as a share of the range of values.")
MOVED = Kind("Camera moved", "The subject is off centre, turned, or nearer or farther than it should be.")
COVERED = Kind("Covered image", "Something hides a square in the same part of every image.")
DEAD_LINES = Kind("Dead lines", "Rows of the detector give nothing.")
FORMAT = Kind("Wrong format", "The image arrives flipped, inverted, or on another scale.")


def image_faults(low: float, high: float, planes: int) -> dict[Kind, dict[str, Change]]:
    """`low` and `high` are the darkest and the brightest value that the device can give."""
    span = high - low

    def toned(curve: Callable[[Floats, float], Floats], by: float) -> Change:
        return lambda x, _: low + span * curve(((x - low) / (span or 1)).clip(0, 1), by).clip(0, 1)

    def grain(by: float) -> Change:
        return lambda x, rng: rng.normal(x, by * span).clip(low, high)

    colours: dict[str, Change] = {"colours in reverse order": lambda x, _: x[::-1]} if planes == 3 else {}
    return {
        EXPOSURE: {f"{by:+.0%}": toned(np.add, by) for by in (-0.3, -0.1, 0.1, 0.3)},
        CONTRAST: {f"times {by}": toned(_contrast, by) for by in (0.4, 0.7, 1.6)},
        GAMMA: {f"gamma {by}": toned(np.power, by) for by in (0.45, 1.5, 2.2)},
        BLUR: {f"{by:.0%}": _blur(by) for by in (0.02, 0.05, 0.1)},
        GRAIN: {f"{by:.0%}": grain(by) for by in (0.03, 0.1, 0.3)},
        MOVED: {
            **{f"sideways by {by:.0%}": _moved(sideways=by) for by in (0.05, 0.15)},
            **{f"turned by {by}°": _moved(degrees=by) for by in (5, 20)},
            **{f"zoomed to {by:.0%}": _moved(zoom=by) for by in (0.8, 1.25)},
        },
        COVERED: {f"{by:.0%} of the area": _covered(by, low) for by in (0.04, 0.15, 0.35)},
        DEAD_LINES: {f"one in {every}": _dead_lines(every, low) for every in (14, 4)},
        FORMAT: {
            "mirrored": lambda x, _: x[:, :, ::-1],
            "upside down": lambda x, _: x[:, ::-1],
            "negative": lambda x, _: low + high - x,
            "divided by 255" if high > 16 else "times 255": lambda x, _: x / 255 if high > 16 else x * 255,
            **colours,
        },
    }


def _contrast(x: Floats, by: float) -> Floats:
    return np.asarray(x.mean() + by * (x - x.mean()))


def _blur(share: float) -> Change:
    return lambda x, _: ndimage.gaussian_filter(x, share * min(x.shape[1:]), axes=(1, 2))


def _moved(sideways: float = 0, degrees: float = 0, zoom: float = 1) -> Change:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    source = np.array([[cos, -sin], [sin, cos]]) / zoom

    def moved(x: Floats, _: np.random.Generator) -> Floats:
        centre = (np.array(x.shape[1:]) - 1) / 2
        offset = centre - source @ centre - [0, sideways * x.shape[2]]
        return np.array([ndimage.affine_transform(one, source, offset, order=1, mode="nearest") for one in x])

    return moved


def _covered(area: float, dark: float) -> Change:
    def covered(x: Floats, _: np.random.Generator) -> Floats:
        rows, columns = (slice(side // 4, side // 4 + round(side * area**0.5)) for side in x.shape[1:])
        x[:, rows, columns] = dark
        return x

    return covered


def _dead_lines(every: int, dark: float) -> Change:
    def dead(x: Floats, _: np.random.Generator) -> Floats:
        x[:, every // 2 :: every] = dark
        return x

    return dead
