"""The demo's clinical application: real patients, a certified model, and the client's three lines."""

from pathlib import Path

import numpy as np

from nightround.bundle.load import Bundle
from nightround.bundle.runtime import Model
from nightround.stats.arrays import Floats
from nightround_client import Monitor

BUNDLE = Path(__file__).with_name("bundle")
PATIENTS = Path(__file__).with_name("patients.csv")


class Ward:
    def __init__(self, socket: Path) -> None:
        bundle = Bundle.load(BUNDLE)
        manifest = bundle.manifest
        self._model = Model(bundle.read(manifest.certified.file), manifest.certified, manifest.outputs)
        self._input = manifest.inputs[0].name
        self._thermometer = manifest.channels.index("temp")
        self._patients = iter(np.loadtxt(PATIENTS, np.float32, delimiter=",", skiprows=1))
        self._monitor = Monitor(socket)
        self.in_fahrenheit = False

    def see_patient(self) -> bool:
        """Whether the model was wrong about the next patient. Only the study's follow-up can tell."""
        *measurements, died = next(self._patients)
        x = np.array(measurements)
        if self.in_fahrenheit:
            x[self._thermometer] = x[self._thermometer] * 1.8 + 32
        with self._monitor.session() as session:
            output = self._diagnose(x)
            session.record(x, output)
        return bool(output.argmax() != died)

    def _diagnose(self, x: Floats) -> Floats:
        (probabilities,) = self._model({self._input: x[np.newaxis]}).values()
        return np.asarray(probabilities[0])
