"""What a bundle says about each input."""

from functools import cache
from typing import Any, Literal, Self

from pydantic import model_validator

from nightround.bundle.specs import Spec
from nightround.modalities import MODALITIES, Modality, Shape, guess_modality
from nightround.modalities.statistics import LENGTH
from nightround.stats.arrays import Array

MOST_CHANNELS = 4096


class InputSpec(Spec):
    """One input of the certified model, without its batch axis."""

    name: str
    dtype: str = "float32"
    shape: Shape
    modality: str = ""
    """A name in `MODALITIES`. Format 1 has none, and gets the guess."""
    channel_axis: int | None = 0
    """The axis of columns, sensors or keypoints, along which a suspect is named. None if there is none."""
    channel_names: tuple[str, ...] = ()
    most_channels: int = 256
    """More are watched in bands of neighbours."""
    statistics: tuple[str, ...] = ()
    """By name, what is measured beyond each channel's level, spread and gaps."""

    @model_validator(mode="before")
    @classmethod
    def _with_modality(cls, keys: dict[str, Any]) -> dict[str, Any]:
        if keys.get("modality"):
            return keys
        guess = guess_modality(tuple(keys["shape"]), len(keys.get("channel_names", ())))
        return {**keys, "modality": guess.name}

    @classmethod
    def settle(
        cls,
        name: str,
        dtype: str,
        shape: Shape,
        *,
        modality: str | None = None,
        channel_axis: int | Literal["none"] | None = None,
        channel_names: tuple[str, ...] = (),
        records: Array | None = None,
    ) -> Self:
        """For a new bundle. What the recipe leaves open is guessed, with the help of any `records`."""
        kind = MODALITIES[modality] if modality else guess_modality(shape, len(channel_names), records)
        if channel_axis is None and len(channel_names) in shape:
            channel_axis = shape.index(len(channel_names))
        axis = None if channel_axis == "none" else channel_axis
        usual_axis = kind(shape, axis).axes.channel
        statistics = (*kind.statistics, LENGTH) if None in shape else kind.statistics
        return cls(
            name=name,
            dtype=dtype,
            shape=shape,
            modality=kind.name,
            channel_axis=usual_axis if channel_axis is None else axis,
            channel_names=channel_names,
            most_channels=MOST_CHANNELS,
            statistics=tuple(statistic.name for statistic in statistics),
        )

    @property
    def form(self) -> Modality:
        """Its modality, for this shape."""
        return _form(MODALITIES[self.modality], self.shape, self.channel_axis)

    def fits(self, shape: tuple[int, ...]) -> bool:
        return len(shape) == len(self.shape) and all(
            size > 0 and wanted in (None, size) for wanted, size in zip(self.shape, shape, strict=True)
        )

    def conform(self, record: Array) -> Array | None:
        """The record in this shape, if it differs only by axes of length one, such as a batch axis."""
        shape = conformed(record.shape, self.shape)
        return None if shape is None else record.reshape(shape)


@cache
def _form(kind: type[Modality], shape: Shape, channel_axis: int | None) -> Modality:
    return kind(shape, channel_axis)


def conformed(shape: tuple[int, ...], wanted: Shape) -> tuple[int, ...] | None:
    """`wanted` with its free axes filled in from `shape`, if they differ only by axes of length one."""
    if 0 in shape:
        return None
    if len(shape) == len(wanted) and all(
        want in (None, size) for want, size in zip(wanted, shape, strict=True)
    ):
        return shape
    sizes = [size for size in shape if size != 1]
    if len(sizes) != sum(want != 1 for want in wanted):
        return None
    filled = tuple(1 if want == 1 else sizes.pop(0) for want in wanted)
    return filled if all(want in (None, size) for want, size in zip(wanted, filled, strict=True)) else None
