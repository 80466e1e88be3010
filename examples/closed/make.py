"""A made-up pulse monitor that has no ONNX file, and its data.

python make.py            trains it, and writes the data files
python make.py SOCKET     is its clinical application
"""

import sys

import numpy as np
import pandas as pd
import torch

from nightround_client import Monitor

SECONDS = np.arange(0, 10, 0.02)


def patients(count, seed, gain=1.0):
    """Ten seconds of each one's pulse wave, and whether they are in shock: a fast, weak pulse."""
    rng = np.random.default_rng(seed)
    shock = rng.random(count) < 0.3
    rate = rng.normal(1.3 + 0.4 * shock, 0.25)[:, np.newaxis]
    strength = rng.lognormal(-0.6 * shock, 0.3)[:, np.newaxis]
    waves = strength * np.sin(2 * np.pi * rate * SECONDS) + rng.normal(0, 0.1, (count, len(SECONDS)))
    return gain * waves + rng.normal(0, 0.3, (count, 1)), shock


def measure(wave):
    """The pipeline's first stage. The monitor watches what it hands to the second."""
    spectrum = np.abs(np.fft.rfft(wave - wave.mean(), 4096))
    return {"rate": 60 * 50 * spectrum.argmax() / 4096, "amplitude": wave.std(), "baseline": wave.mean()}


def as_tensor(measurements):
    return torch.tensor(pd.DataFrame(measurements).to_numpy(np.float32))


def network():
    layers = [torch.nn.BatchNorm1d(3), torch.nn.Linear(3, 16), torch.nn.ReLU(), torch.nn.Linear(16, 1)]
    return torch.nn.Sequential(*layers, torch.nn.Sigmoid(), torch.nn.Flatten(0))


def make():
    torch.manual_seed(0)
    model, (waves, shock) = network(), patients(1500, seed=0)
    x, optimiser = as_tensor(map(measure, waves)), torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(150):
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy(model(x), torch.tensor(shock).float()).backward()
        optimiser.step()
    torch.save(model.eval().state_dict(), "pulse.pt")
    for seed, (name, count) in enumerate({"train": 1500, "reference": 800, "other-ward": 400}.items()):
        waves, shock = patients(count, seed)
        table = pd.DataFrame(map(measure, waves))
        table.assign(output=model(as_tensor(table)).detach(), y=shock).to_csv(f"{name}.csv", index=False)


def serve(socket):
    model, monitor = network().eval(), Monitor(socket)
    model.load_state_dict(torch.load("pulse.pt"))
    for wave in [*patients(110, seed=3)[0], *patients(110, seed=4, gain=0.25)[0]]:
        with monitor.session() as session:
            measurements = measure(wave)
            risk = model(as_tensor([measurements])).item()
            session.record(measurements, risk)


if __name__ == "__main__":
    serve(sys.argv[1]) if sys.argv[1:] else make()
