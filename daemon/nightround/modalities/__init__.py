"""The kinds of input. A new kind is one subclass of `Modality`, registered in `MODALITIES`."""

from nightround.modalities.base import Axes, Modality, Shape
from nightround.modalities.guess import guess_modality
from nightround.modalities.image import Image
from nightround.modalities.pose import Pose
from nightround.modalities.signal import Signal
from nightround.modalities.table import Table
from nightround.modalities.video import Video
from nightround.modalities.volume import Volume
from nightround.registry import Registry

MODALITIES = Registry[Modality]("modality", Table, Signal, Image, Volume, Video, Pose)

__all__ = [
    "MODALITIES",
    "Axes",
    "Image",
    "Modality",
    "Pose",
    "Shape",
    "Signal",
    "Table",
    "Video",
    "Volume",
    "guess_modality",
]
