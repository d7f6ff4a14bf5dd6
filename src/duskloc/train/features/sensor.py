"""A random small camera, to record a photograph again in other light."""

from functools import cache, partial

import cv2
import numpy as np

from duskloc.train.features.lighting import bloom, in_infrared, light_field, reshading

_NOISE_SIZE = 2048
_RAW_WHITE, _RAW_BLACK = 56_000, 8_000  # 16-bit levels; the pedestal keeps negative noise through demosaicing


def record(bgr: np.ndarray, darkness: float, rng: np.random.Generator, harsh: bool) -> np.ndarray:
    """The grey image that the camera makes of a square photograph. `darkness` runs from 0 (day) to 1."""
    infrared, lamps, burnt, stacked = harsh & (rng.random(4) < (0.1, 0.1, 0.1, 0.1 * darkness))
    light = cv2.LUT(
        in_infrared(bgr, rng) if infrared else _mosaic(bgr),
        np.linspace(0, 1, 256, dtype=np.float32) ** rng.uniform(1.5, 2.9),
    )
    if rng.random() < 0.2:
        light *= reshading(bgr, rng)
    light[0::2, 0::2] *= np.exp(rng.normal(0, 0.35))  # colour cast
    light[1::2, 1::2] *= np.exp(rng.normal(-0.1, 0.45))
    light *= light_field(len(light), rng)
    mean_electrons = 1000 * 0.0006**darkness  # down to 0.6 a pixel
    light = light * np.float32(mean_electrons / (cv2.mean(light)[0] + 1e-12))
    mean_output = np.exp(rng.uniform(np.log(0.3) - 6 * min(1.0, darkness + 0.3), np.log(0.4) - 3 * darkness))
    gain = (rng.uniform(0.3, 1) if burnt and darkness < 0.6 else mean_output) / mean_electrons
    if lamps:
        light += bloom(len(light), rng) / np.float32(gain)
    if not stacked:
        return _develop(_expose(light, rng), gain, rng)
    frames = [_develop(_expose(light, rng), gain, rng) for _ in range(3)]
    shifts = [np.column_stack([np.eye(2), rng.normal(0, 0.7, 2)]) for _ in frames]  # no alignment is exact
    warp = partial(cv2.warpAffine, dsize=light.shape, borderMode=cv2.BORDER_REFLECT)
    return np.mean(list(map(warp, frames, shifts)), 0)


def blur(image: np.ndarray, rng: np.random.Generator, harsh: bool) -> np.ndarray:
    """Motion blur, defocus, or neither. Kernels are centred, so that points keep their places."""
    kind = rng.random()
    if kind < 0.3:
        reach, angle = 1 + 11 * rng.random() ** 2, rng.uniform(0, np.pi)
        if harsh and kind < 0.18:  # a robot that turns during a long exposure
            reach, angle = rng.uniform(8, 25), rng.normal(0, 0.25)
        half = int(reach) + 1
        steps = np.linspace(-reach, reach, 128)[:, None] * (np.sin(angle), np.cos(angle))
        kernel = np.zeros((2 * half + 1,) * 2, np.float32)
        np.add.at(kernel, tuple((half + np.rint(steps).astype(int)).T), 1 / len(steps))
        return cv2.filter2D(image, -1, kernel)
    return cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 2.0)) if kind < 0.5 else image


def _mosaic(bgr: np.ndarray) -> np.ndarray:
    mosaic = cv2.extractChannel(bgr, 1)
    mosaic[0::2, 0::2], mosaic[1::2, 1::2] = bgr[0::2, 0::2, 2], bgr[1::2, 1::2, 0]
    return mosaic


def _expose(electrons: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Adds shot, read and row noise. A normal law stands in for Poisson's: read noise hides the difference."""
    size, read_noise = len(electrons), rng.uniform(0.7, 3.0)
    top, left = rng.integers(0, _NOISE_SIZE - size, 2)
    noisy = electrons + cv2.sqrt(electrons + read_noise**2) * _white_noise()[top : top + size, left : left + size]
    noisy += rng.normal(0, read_noise * rng.uniform(0, 0.25), (size, 1)).astype(np.float32)
    if rng.random() < 0.1:  # hot pixels
        noisy[tuple(rng.integers(0, size, (2, 20)))] += rng.uniform(5, 60)
    return noisy


def _develop(electrons: np.ndarray, gain: float, rng: np.random.Generator) -> np.ndarray:
    """Demosaicing, a tone curve, 8 bits, and sometimes the camera's own denoising and JPEG."""
    raw = np.clip(electrons * np.float32(gain * _RAW_WHITE) + _RAW_BLACK, 0, _RAW_BLACK + _RAW_WHITE).astype(np.uint16)
    bgr = np.take(_tone_curve(int(rng.choice([12, 18, 22, 22, 24]))), cv2.cvtColor(raw, cv2.COLOR_BayerBG2BGR))
    grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
    if rng.random() < 0.15:
        grey = cv2.GaussianBlur(grey, (0, 0), rng.uniform(0.6, 1.3))
    if rng.random() < 0.25:
        encoded = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 96))])[1]
        grey = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))
    return grey


@cache
def _tone_curve(tenths_of_gamma: int) -> np.ndarray:
    linear = np.clip((np.arange(65536) - _RAW_BLACK) / _RAW_WHITE, 0, 1)
    return np.rint(255 * np.minimum(16 * linear, linear ** (10 / tenths_of_gamma))).astype(np.uint8)


@cache
def _white_noise() -> np.ndarray:
    """Cutting from one sheet of noise is ten times faster than drawing it afresh."""
    return np.random.default_rng(0).standard_normal((_NOISE_SIZE, _NOISE_SIZE), np.float32)
