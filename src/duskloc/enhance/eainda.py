"""EAINDA, the brightening step of NEALMF (Eqs. 1 to 14). Grey levels run from 0 to 255."""

from collections.abc import Callable

import cv2
import numpy as np

SCALES = (5, 20, 240)  # c of Eq. 3, in pixels
OUTLIERS = 0.1  # percent of the pixels, at either end, that the mended reading's extremes leave out
LEAST_SPAN = 16  # grey levels: the mended reading stretches no narrower range to white
BAND_PIXELS = 2**17


def eainda(image: np.ndarray, printed: bool) -> np.ndarray:
    """uint8, grey or BGR."""
    grey, result = np.empty(image.shape[:2], np.float32), np.empty(image.shape, np.uint8)
    for rows in bands(grey):
        planes = _planes(image[rows])
        grey[rows] = planes[0] if image.ndim == 2 else 0.114 * planes[0] + 0.587 * planes[1] + 0.299 * planes[2]
    floor = 1e-3 if printed else 1.0  # Eqs. 6 and 8 divide by the grey level, which is 0 in most dark images
    lift, surrounds = _lifting(grey, printed), [Surround(grey, scale) for scale in SCALES]
    for rows in bands(grey):
        bright = add_contrast(lift(grey[rows]), grey[rows], [surround.of(rows) for surround in surrounds], floor)
        if image.ndim == 2:
            result[rows] = cv2.convertScaleAbs(bright)
        else:
            result[rows] = cv2.merge(restore_colour(bright, grey[rows], _planes(image[rows]), floor))
    if image.ndim == 2:
        return result
    del grey, surrounds  # most of the memory
    blue, green, red = cv2.split(result)
    return cv2.merge([balance(blue, green, printed), green, balance(red, green, printed)], result)


def bands(plane: np.ndarray) -> list[slice]:
    """Rows to work on at a time, so that a photograph is never held in floats many times over."""
    step = max(BAND_PIXELS // plane[0].size, 1)
    return [slice(top, top + step) for top in range(0, len(plane), step)]


def _planes(image: np.ndarray) -> list[np.ndarray]:
    return [plane.astype(np.float32) for plane in cv2.split(image)]


def _lifting(grey: np.ndarray, printed: bool) -> Callable[[np.ndarray], np.ndarray]:
    """Eqs. 1 and 2, with the whole image's range."""
    if printed:
        low, high = float(grey.min()), float(grey.max())
        return lambda part: printed_curve(normalize(part, low, high))
    low, shadows, high = np.percentile(grey[::3, ::3], [OUTLIERS, 10, 100 - OUTLIERS]).tolist()
    low = max(min(low, high - LEAST_SPAN), 0)
    return lambda part: aindane_curve(normalize(part, low, max(high, low + LEAST_SPAN)), shadows)


def normalize(grey: np.ndarray, low: float, high: float) -> np.ndarray:
    """Eq. 1."""
    return ((grey - low) / max(high - low, 1e-3)).clip(0, 1)


def printed_curve(level: np.ndarray) -> np.ndarray:
    """Eq. 2. It takes black to 0.25 and white to 0.75."""
    return ((level**0.24 + (1 - level)) * 0.5 + level**2) / 2


def aindane_curve(level: np.ndarray, shadows: float) -> np.ndarray:
    """The curve that Eq. 2 derives from. It keeps white, and flattens out as the darkest tenth gets brighter."""
    z = min(max((shadows - 50) / 100, 0), 1)
    return (level ** (0.75 * z + 0.25) + 0.4 * (1 - z) * (1 - level) + level ** (2 - z)) / 2


class Surround:
    """Eqs. 3 to 5. A wide Gaussian runs on a reduced image."""

    def __init__(self, grey: np.ndarray, scale: float) -> None:
        sigma = scale / 2**0.5
        height, width = self._shape = grey.shape
        factor = max(1, min(int(sigma / 3.5), 16, min(height, width) // 8))
        size = round(width / factor), round(height / factor)
        small = cv2.resize(grey, size, interpolation=cv2.INTER_AREA) if factor > 1 else grey
        sigma_x, sigma_y = sigma * size[0] / width, sigma * size[1] / height
        self._blurred = cv2.GaussianBlur(small, (0, 0), sigmaX=sigma_x, sigmaY=sigma_y, borderType=cv2.BORDER_REFLECT)

    def of(self, rows: slice) -> np.ndarray:
        """At the image's own size."""
        (height, width), blurred = self._shape, self._blurred
        if blurred.shape == self._shape:
            return blurred[rows]
        centres = ((np.arange(height)[rows] + 0.5) * len(blurred) / height - 0.5).clip(0, len(blurred) - 1)
        above, below = blurred[np.floor(centres).astype(int)], blurred[np.ceil(centres).astype(int)]
        return cv2.resize(above + (below - above) * (centres % 1).astype(np.float32)[:, None], (width, len(centres)))


def add_contrast(lifted: np.ndarray, grey: np.ndarray, surrounds: list[np.ndarray], floor: float) -> np.ndarray:
    """Eqs. 6 and 7: a pixel brighter than its surround is raised, a darker one lowered."""
    exponent = np.log(np.maximum(lifted, 1e-6)) / (grey + floor)
    powers = (np.exp(np.maximum(exponent * (surround + floor), -20)) for surround in surrounds)
    return np.asarray(sum(powers)) * (255 / len(SCALES))


def restore_colour(bright: np.ndarray, grey: np.ndarray, planes: list[np.ndarray], floor: float) -> list[np.ndarray]:
    """Eq. 8, as uint8."""
    ratio = bright / (grey + floor)
    return [cv2.convertScaleAbs((plane + floor) * ratio) for plane in planes]


def balance(plane: np.ndarray, green: np.ndarray, printed: bool) -> np.ndarray:
    """Eqs. 9 to 14: the parabola that gives a channel the sum and the maximum of green."""
    levels = np.arange(256.0)
    counts, green_counts = (cv2.calcHist([p], [0], None, [256], [0, 256]).ravel().astype(float) for p in (plane, green))
    total, squares, green_total = counts @ levels, counts @ levels**2, green_counts @ levels
    if not total:
        return plane
    rank = plane.size * (1 if printed else 1 - OUTLIERS / 100)
    peak, green_peak = (int(np.searchsorted(c.cumsum(), rank)) for c in (counts, green_counts))
    determinant = peak * (squares - total * peak)  # 0 for a constant channel, which gets a plain gain
    delta = (green_total * peak - green_peak * total) / determinant if determinant else 0.0
    if not printed:  # the nearest parabola that rises all the way and still matches the sum
        delta = np.clip(delta, -green_total / (2 * 255 * total - squares), green_total / squares)
    gamma = (green_total - delta * squares) / total
    return cv2.LUT(plane, np.rint(delta * levels**2 + gamma * levels).clip(0, 255).astype(np.uint8))
