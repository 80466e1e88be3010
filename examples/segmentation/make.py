"""Made-up scans of a cyst, and a small network that outlines it."""

import numpy as np
import torch
from torch import nn

SIDE = 32


def scans(count, seed, noise=0.25):
    """One in ten has no cyst."""
    rng = np.random.default_rng(seed)
    centre, radius = rng.uniform(10, 22, (count, 2, 1, 1)), rng.uniform(4, 9, (count, 2, 1, 1))
    inside = (((np.indices((SIDE, SIDE)) - centre) / radius) ** 2).sum(axis=1) < 1
    masks = inside & (rng.random((count, 1, 1)) > 0.1)
    images = rng.normal(1, 0.05, (count, 1, 1)) - 0.6 * masks + rng.normal(0, noise, masks.shape)
    return {"x": images[:, np.newaxis].astype(np.float32), "y": masks}


def trained_on(data):
    torch.manual_seed(0)
    layers = [nn.Conv2d(1, 8, 3, padding="same"), nn.ReLU(), nn.Conv2d(8, 1, 3, padding="same")]
    model, x, y = nn.Sequential(*layers), torch.tensor(data["x"]), torch.tensor(data["y"]).float()
    optimiser = torch.optim.Adam(model.parameters(), 0.03)
    for rows in torch.randint(len(x), (300, 16)):
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(model(x[rows])[:, 0], y[rows]).backward()
        optimiser.step()
    return model.eval()


np.savez("train.npz", **(train := scans(300, seed=0)))
np.savez("reference.npz", **scans(200, seed=1))
np.savez("other-clinic.npz", x=scans(110, seed=2)["x"])
visits = np.concatenate([scans(55, seed=3)["x"], scans(55, seed=4, noise=0.7)["x"]])
np.savez("visits.npz", x=visits, session=np.arange(len(visits)))
torch.onnx.export(trained_on(train), (torch.tensor(visits[:1]),), "cyst.onnx", verbose=False)
