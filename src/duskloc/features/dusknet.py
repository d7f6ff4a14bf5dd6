"""Our own network: keypoints, descriptors and place in one pass, trained to see through sensor noise."""

import cv2
import numpy as np

from duskloc.config import Config
from duskloc.features.contrast import normalize_contrast
from duskloc.files.images import to_grey
from duskloc.keypoints.matching import stored_descriptors
from duskloc.models import model_path
from duskloc.process.runtime import Network
from duskloc.types import Features, Frame

# Frames are reduced to about this focal length, so that the same scene looks the same size through any lens,
# as far as a budget of pixels allows.
_FOCAL = 262.0
_FEWEST_PIXELS, _MOST_PIXELS = 70_000, 102_000
_SIZE_STEP = 16
_LEAST_DENSITY, _CLEAR_DENSITY = 0.004, 0.03  # keypoints a pixel; noise alone stays below the second
_CLEAR_STACKED = 0.1  # aligning frames smooths their noise, which then looks more like detail
PEAK_RADIUS = 2  # a keypoint is the highest pixel within this, and lies at the centroid of the same square
_PEAK_SQUARE = np.ones((2 * PEAK_RADIUS + 1,) * 2, np.uint8)
_MARGIN = 3


class DuskNet:
    def __init__(self, config: Config) -> None:
        self._network = Network(config.features.model or model_path("dusknet"), config.runtime)
        self._count = config.features.keypoints
        # A network that was trained to keep another's descriptors goes by that one's name, and so serves its maps.
        self.descriptors_of = self._network.metadata.get("descriptors_of", self._network.digest)
        self.identity = f"dusknet:{self.descriptors_of}"

    def __call__(self, frame: Frame, zoom: float = 1.0) -> Features:
        grey = _reduce(to_grey(frame.image), _working_size(frame, zoom))
        heat, fine, coarse, place = self._network(normalize_contrast(grey)[None, None])
        # Where the image is clipped flat the network guesses at hidden corners, and would guess the same every time.
        heat[cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _PEAK_SQUARE) < 0.01] = -30
        points, heights = _peaks(heat, self._count)
        scale = np.divide(frame.image.shape[1::-1], grey.shape[::-1], dtype=np.float32)
        return Features(
            frame.stamp,
            frame.camera,
            self.identity,
            place,
            keypoints=(points + 0.5) * scale - 0.5,
            descriptors=stored_descriptors(_sample(fine, points, 4) + _sample(coarse, points, 8)),
            pixel_size=float(scale.mean()),
            clear_keypoints=int((heights > np.log(_CLEAR_STACKED if frame.exposures > 1.5 else _CLEAR_DENSITY)).sum()),
            brightness=cv2.mean(grey)[0] / np.iinfo(frame.image.dtype).max,
        )


def _working_size(frame: Frame, zoom: float) -> tuple[int, int]:
    height, width = frame.image.shape[:2]
    wanted = width * height * (_FOCAL / frame.camera.focal) ** 2 if frame.camera else 0
    scale = zoom * (np.clip(wanted, _FEWEST_PIXELS, _MOST_PIXELS) / (width * height)) ** 0.5
    columns, rows = (_SIZE_STEP * max(1, round(side * scale / _SIZE_STEP)) for side in (width, height))
    return columns, rows


def _reduce(grey: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Averages in floating point: in the dark, the signal lies in fractions of a grey level."""
    while grey.shape[1] >= 4 * size[0] and grey.shape[0] % 2 == grey.shape[1] % 2 == 0:
        # Exact halving is far faster than other ratios. What it rounds away, the next averaging wins back.
        grey = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    method = cv2.INTER_AREA if grey.shape[1] > size[0] else cv2.INTER_LINEAR
    return cv2.resize(grey.astype(np.float32), size, interpolation=method)


def _peaks(heat: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """(N, 2) sub-pixel x, y of the highest peaks, best first, and their heights."""
    is_peak = (heat >= cv2.dilate(heat, _PEAK_SQUARE)) & (heat > np.log(_LEAST_DENSITY))
    is_peak[:_MARGIN] = is_peak[-_MARGIN:] = is_peak[:, :_MARGIN] = is_peak[:, -_MARGIN:] = False
    found = np.flatnonzero(is_peak)
    found = found[np.argsort(-heat.ravel()[found], kind="stable")[:count]]
    width = heat.shape[1]
    around = (np.indices(_PEAK_SQUARE.shape).reshape(2, -1).T - PEAK_RADIUS).astype(np.float32)
    weights = np.exp(heat.ravel()[found[:, None] + (around @ (1, width)).astype(int)])
    offsets = weights @ around / weights.sum(1, keepdims=True)
    return np.column_stack([found % width, found // width]).astype(np.float32) + offsets, heat.ravel()[found]


def _sample(field: np.ndarray, points: np.ndarray, stride: int) -> np.ndarray:
    """(N, D) bilinear samples of an (H, W, D) field."""
    if not len(points):
        return np.zeros((0, field.shape[2]), np.float32)
    cells = ((points + 0.5) / stride - 0.5)[None]
    return cv2.remap(field, cells, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0]  # type: ignore[call-overload]
