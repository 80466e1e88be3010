"""Faults of a camera or a scanner.

An image is (planes, height, width), or has frames or slices after its planes.
"""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from nightround.stats.arrays import Floats
from nightround_models.stressing.arranged import Change
from nightround_models.stressing.shift import ShiftKind

EXPOSURE = ShiftKind("Exposure", "The image is darker or brighter, by a share of the range of its values.")
CONTRAST = ShiftKind("Contrast", "The differences from the image's mean are scaled.")
GAMMA = ShiftKind("Tone curve", "The image has passed through another gamma curve.")
BLUR = ShiftKind("Blur", "The image is out of focus. The radius is a share of its side.")
GRAIN = ShiftKind("Image noise", "Random error is added to each pixel, as a share of the range of values.")
MOVED = ShiftKind("Camera moved", "The subject is off centre or turned.", moves_subject=True)
RESIZED = ShiftKind(
    "Size of the subject",
    "The camera is nearer or farther, or the field of view differs.",
    moves_subject=True,
)
FLIPPED = ShiftKind("Wrong orientation", "The image arrives flipped.", moves_subject=True)
COVERED = ShiftKind("Covered image", "Something hides a square in the same part of every image.")
DEAD_LINES = ShiftKind("Dead lines", "Rows of the detector give nothing.")
FORMAT = ShiftKind(
    "Wrong format", "The image arrives inverted, on another scale, or with its colours swapped."
)
SHADING = ShiftKind("Shading", "Brightness falls from one side to the other, as with a weak lamp or coil.")
THICK_SLICES = ShiftKind("Thick slices", "The scan was taken in thicker slices, and resampled.")
LOST_SLICES = ShiftKind("Lost slices", "Some slices arrive empty.")
SLICE_ORDER = ShiftKind(
    "Slice order", "The slices are stacked the other way, or begin elsewhere.", moves_subject=True
)


def image_faults(low: float, high: float, planes: int) -> dict[ShiftKind, dict[str, Change]]:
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
        SHADING: {f"by {by:.0%}": toned(_shaded, by) for by in (0.25, 0.6)},
        BLUR: {f"{by:.0%}": _blur(by) for by in (0.02, 0.05, 0.1)},
        GRAIN: {f"{by:.0%}": grain(by) for by in (0.03, 0.1, 0.3)},
        MOVED: {
            **{f"sideways by {by:.0%}": _moved(sideways=by) for by in (0.05, 0.15)},
            **{f"turned by {by}°": _moved(degrees=by) for by in (5, 20)},
        },
        RESIZED: {f"{by:.0%}": _moved(zoom=by) for by in (0.7, 0.85, 1.25)},
        FLIPPED: {"mirrored": lambda x, _: x[..., ::-1], "upside down": lambda x, _: x[..., ::-1, :]},
        COVERED: {f"{by:.0%} of the area": _covered(by, low) for by in (0.04, 0.15, 0.35)},
        DEAD_LINES: {f"one in {every}": _dead_lines(every, low) for every in (14, 4)},
        FORMAT: {
            "negative": lambda x, _: low + high - x,
            "divided by 255" if high > 16 else "times 255": lambda x, _: x / 255 if high > 16 else x * 255,
            **colours,
        },
    }


def volume_faults(dark: float) -> dict[ShiftKind, dict[str, Change]]:
    """Beyond those of each slice as an image."""

    def thick(by: int) -> Change:
        return lambda x, _: ndimage.uniform_filter1d(x, by, axis=1)[:, np.arange(x.shape[1]) // by * by]

    def lost(share: float) -> Change:
        return lambda x, rng: np.where(rng.random((x.shape[1], 1, 1)) < share, dark, x)

    return {
        THICK_SLICES: {f"times {by}": thick(by) for by in (2, 4)},
        LOST_SLICES: {f"{share:.0%}": lost(share) for share in (0.1, 0.3)},
        SLICE_ORDER: {
            "reversed": lambda x, _: x[:, ::-1],
            "begins 20% late": lambda x, _: ndimage.shift(
                x, (0, -0.2 * x.shape[1], 0, 0), order=0, mode="nearest"
            ),
        },
    }


def _shaded(x: Floats, by: float) -> Floats:
    return x * np.linspace(1, 1 - by, x.shape[-1])


def _contrast(x: Floats, by: float) -> Floats:
    return np.asarray(x.mean() + by * (x - x.mean()))


def _blur(share: float) -> Change:
    return lambda x, _: ndimage.gaussian_filter(x, share * min(x.shape[-2:]), axes=(-2, -1))


def _moved(sideways: float = 0, degrees: float = 0, zoom: float = 1) -> Change:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    source = np.array([[cos, -sin], [sin, cos]]) / zoom

    def moved(x: Floats, _: np.random.Generator) -> Floats:
        centre = (np.array(x.shape[-2:]) - 1) / 2
        offset = centre - source @ centre - [0, sideways * x.shape[-1]]
        planes = x.reshape(-1, *x.shape[-2:])
        each = [ndimage.affine_transform(one, source, offset, order=1, mode="nearest") for one in planes]
        return np.reshape(each, x.shape)

    return moved


def _covered(area: float, dark: float) -> Change:
    def covered(x: Floats, _: np.random.Generator) -> Floats:
        rows, columns = (slice(side // 4, side // 4 + round(side * area**0.5)) for side in x.shape[-2:])
        x[..., rows, columns] = dark
        return x

    return covered


def _dead_lines(every: int, dark: float) -> Change:
    def dead(x: Floats, _: np.random.Generator) -> Floats:
        x[..., every // 2 :: every, :] = dark
        return x

    return dead
