"""A mask of each structure, in two dimensions or three."""

import math

import numpy as np

from nightround.stats.arrays import Array, Bools, Floats
from nightround.tasks.base import Activation, LabelError, Task, activate

DISAGREEMENT = 0.3  # one less Dice; masks that overlap by 0.7 are commonly said to agree well


class Segmentation(Task):
    """The loss is one less Dice, averaged over the structures. Two empty masks agree.

    A row holds (structures, *mask_shape) flat, without any background. Predictions are float32
    and labels are bool, since masks are large.
    """

    name = "segmentation"
    spatial = True

    @property
    def prediction_form(self) -> str:
        return f"probabilities of the shape {[self.parts + self.background, *self.mask_shape]}"

    @property
    def label_form(self) -> str:
        numbered = f"a mask of the shape {list(self.mask_shape)} with values from 0 to {self.parts}"
        return numbered + f", or {self.parts} such masks of 0 and 1" * (self.parts > 1)

    def by_structure(self, rows: Array) -> Array:
        """(..., records, structures, pixels)"""
        return rows.reshape(*rows.shape[:-1], self.parts, -1)

    def decode(self, raw: Array, activation: Activation = "none") -> Floats:
        """From a channel for each structure, after any for the background, or from a map of their numbers."""
        pixels = math.prod(self.mask_shape)
        if raw.shape[1] == pixels and self.parts > 1:
            return self._from_numbers(raw).astype(np.float32)
        if raw.shape[1] not in (self.width, self.width + self.background * pixels):
            raise ValueError(f"{raw.shape[1]} values, not {self.width + self.background * pixels}")
        if raw.shape[1] == self.width and activation == "softmax":
            activation = "none"  # the application has decoded it itself
        channels = activate(np.asarray(raw, np.float32).reshape(len(raw), -1, pixels), activation)
        return channels[:, -self.parts :].reshape(len(raw), -1)

    def parse_labels(self, given: Array) -> Array:
        """From a map of the structures' numbers, with 0 for none, or from a mask for each structure."""
        if given.dtype.kind not in "biuf":
            raise LabelError(self.label_form)
        given = self._channels_first(given)
        flat, pixels = given.reshape(len(given), -1), math.prod(self.mask_shape)
        if flat.shape[1] == pixels and self.parts > 1:
            return self._from_numbers(flat)
        if flat.shape[1] not in (self.width, self.width + self.background * pixels):
            raise LabelError(self.label_form)
        marked = (flat == 1) | (flat == 255)  # as an image editor saves a mask
        self.require(marked | (flat == 0))
        return np.asarray(marked[:, -self.width :])

    def targets(self, labels: Array) -> Floats:
        return np.asarray(labels, np.float32)

    def decide(self, predictions: Floats) -> Array:
        """The masks, as flat as the predictions."""
        channels = self.by_structure(predictions)
        if self.background and self.threshold is None:
            rest = 1 - channels.sum(axis=-2, keepdims=True)
            masks = (channels == channels.max(axis=-2, keepdims=True)) & (channels > rest)
        else:
            masks = channels > np.reshape(0.5 if self.threshold is None else self.threshold, (-1, 1))
        return np.asarray(masks.reshape(predictions.shape))

    def part_losses(self, predictions: Floats, labels: Array) -> Floats:
        masks, truth = self.by_structure(self.decide(predictions)), self.by_structure(labels)
        area = masks.sum(axis=-1) + truth.sum(axis=-1, dtype=float)
        overlap = (masks * truth).sum(axis=-1, dtype=float)
        return np.asarray((area - 2 * overlap) / np.maximum(area, 1))

    def implied_part_losses(self, predictions: Floats, belief: Floats, residual: Floats) -> Floats:
        """Against the mask that `belief` would draw: a faint haze over a large image is no structure."""
        return self.part_losses(predictions, belief * (self.decide(belief) | self.decide(predictions)))

    def distance(self, one: Floats, other: Floats) -> Floats:
        return self.loss(one, self.decide(other))

    def disagree(self, one: Floats, other: Floats) -> Bools:
        return np.asarray(self.distance(one, other) > DISAGREEMENT)

    def deviation(self, one: Floats, other: Floats) -> Floats:
        """Rounding flips pixels at an edge, and an application may record the mask after its threshold."""
        masks, others = (self.by_structure(self.decide(each)) for each in (one, other))
        area = masks.sum(axis=-1) + others.sum(axis=-1)
        return np.asarray(((masks != others).sum(axis=-1) / (area + 100)).max(axis=-1))

    def _channels_first(self, given: Array) -> Array:
        """Raises LabelError on masks that hold as many pixels in another shape."""
        shape, wanted = ([size for size in each if size > 1] for each in (given.shape[1:], self.mask_shape))
        if len(shape) <= 1 or wanted in (shape, shape[1:]):
            return given
        if shape[:-1] != wanted:
            raise LabelError(self.label_form)
        return np.moveaxis(given.reshape(len(given), *shape), -1, 1)

    def _from_numbers(self, flat: Array) -> Bools:
        masks = flat[:, np.newaxis] == np.arange(1, self.parts + 1)[:, np.newaxis]
        self.require(masks.any(axis=1) | (flat == 0))
        return np.asarray(masks.reshape(len(flat), -1))
