"""Stands in for a device's clinical application: python application.py MODEL.onnx VISITS.npz SOCKET"""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # must precede the import

import numpy as np
import onnxruntime

from nightround_client import Monitor

model_file, visits_file, socket = sys.argv[1:]
model = onnxruntime.InferenceSession(model_file)
visits = dict(np.load(visits_file))
monitor = Monitor(socket)

for visit in np.unique(visits["session"]):
    with monitor.session() as session:
        for row in np.flatnonzero(visits["session"] == visit):
            x = visits["x"][row]
            if "lengths" in visits:
                x = x[..., : visits["lengths"][row]]
            output = model.run(None, {model.get_inputs()[0].name: x[np.newaxis]})[-1]
            session.record(x, output[0])
