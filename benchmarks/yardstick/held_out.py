"""Write deep.py's workloads under other kinds of fault: python held_out.py FOLDER [SEED]

These were written after the trainer was fixed. Change no constant to suit them, or they show nothing.
"""

import sys

import deep
import numpy as np
from acquisition import Fault, spatial
from scipy import fft, ndimage, signal


def compression(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Coarse cosine coefficients in blocks, as in JPEG."""
    side = 8 if x.shape[-1] % 8 == 0 else 4
    blocks = x.reshape(*x.shape[:2], -1, side, x.shape[-1] // side, side)
    step = rng.uniform(15, 110)
    coarse = np.rint(fft.dctn(blocks, axes=(3, 5), norm="ortho") / step) * step
    return fft.idctn(coarse, axes=(3, 5), norm="ortho").reshape(x.shape)


def equalisation(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    flat = x.reshape(len(x), -1).astype(int)
    ranks = np.array([np.bincount(each, minlength=256).cumsum()[each] for each in flat]) / flat.shape[1]
    return x + rng.uniform(0.3, 1) * (255 * ranks.reshape(x.shape) - x)


def lens(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Barrel or pincushion."""
    middle = (x.shape[-1] - 1) / 2
    places = np.indices(x.shape[2:]) / middle - 1
    source = (places * (1 + rng.uniform(-0.25, 0.5) * (places**2).sum(axis=0)) + 1) * middle
    flat = [ndimage.map_coordinates(one, source, order=1) for one in x.reshape(-1, *x.shape[2:])]
    return np.reshape(flat, x.shape)


def interlacing(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    x[:, :, ::2] = np.roll(x[:, :, ::2], rng.integers(1, 2 + x.shape[-1] // 16), axis=-1)
    return x


def ringing(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A truncated spectrum, as in a fast MRI scan."""
    kept = np.abs(fft.fftfreq(x.shape[-1])) < rng.uniform(0.08, 0.3)
    return np.abs(fft.ifft2(fft.fft2(x) * np.outer(kept, kept)))


def dust(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The same shadows on every picture."""
    for centre in rng.uniform(0.1, 0.9, (rng.integers(2, 9), 2, 1, 1)):
        squares = ((np.indices(x.shape[2:]) / x.shape[-1] - centre) ** 2).sum(axis=0)
        x *= 1 - rng.uniform(0.2, 0.7) * np.exp(-squares / rng.uniform(0.02, 0.06) ** 2)
    return x


def bloom(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Bright parts glow."""
    glow = ndimage.gaussian_filter((x - np.median(x)).clip(0), spatial(x.shape[-1] * rng.uniform(0.03, 0.1)))
    return x + rng.uniform(0.5, 3) * glow


PICTURE_FAULTS = {
    "compression": Fault(compression),
    "equalisation": Fault(equalisation),
    "lens": Fault(lens, moves=True),
    "interlacing": Fault(interlacing),
    "ringing": Fault(ringing),
    "dust": Fault(dust),
    "bloom": Fault(bloom),
}


def packet_loss(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The last value is held through each lost packet."""
    size = rng.integers(4, 25)
    lost = (rng.random((*x.shape[:2], x.shape[-1] // size + 1)) < rng.uniform(0.03, 0.3)).repeat(
        size, axis=-1
    )
    source = np.maximum.accumulate(np.arange(x.shape[-1]) * ~lost[..., : x.shape[-1]], axis=-1)
    return np.take_along_axis(x, source, axis=-1)


def phase_shift(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An all-pass filter: the same spectrum in another shape."""
    pole = rng.uniform(0.4, 0.9)
    for _ in range(rng.integers(1, 4)):
        x = signal.lfilter([-pole, 1], [1, -pole], x)
    return x


def aliasing(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    step = rng.integers(2, 6)
    return x[..., ::step].repeat(step, axis=-1)[..., : x.shape[-1]]


SIGNAL_FAULTS = {
    "packet-loss": Fault(packet_loss),
    "phase-shift": Fault(phase_shift),
    "aliasing": Fault(aliasing),
    "other-patient": Fault(lambda x, r: x + r.uniform(0.1, 0.5) * np.roll(x, 1, axis=0)),
    "companding": Fault(lambda x, r: x.std() * np.sign(x) * np.abs(x / x.std()) ** r.uniform(0.4, 0.9)),
}

if __name__ == "__main__":
    deep.write_all(sys.modules[__name__])
