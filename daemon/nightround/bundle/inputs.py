"""What a bundle says about each input."""

from nightround.bundle.specs import Spec
from nightround.stats.arrays import Array


class InputSpec(Spec):
    """One input of the certified model, without its batch axis."""

    name: str
    dtype: str = "float32"
    shape: tuple[int | None, ...]
    """None marks the one axis along which records may differ in length."""
    channel_axis: int | None = 0
    """The axis of columns, sensors or keypoints, along which a suspect is named. None if there is none."""
    channel_names: tuple[str, ...] = ()

    def fits(self, shape: tuple[int, ...]) -> bool:
        return len(shape) == len(self.shape) and all(
            size > 0 and wanted in (None, size) for wanted, size in zip(self.shape, shape, strict=True)
        )

    def conform(self, record: Array) -> Array | None:
        """The record in this shape, if it differs only by axes of length one, such as a batch axis."""
        shape = conformed(record.shape, self.shape)
        return None if shape is None else record.reshape(shape)


def conformed(shape: tuple[int, ...], wanted: tuple[int | None, ...]) -> tuple[int, ...] | None:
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
