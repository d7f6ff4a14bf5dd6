"""At camera rate most frames show nothing new. Their keypoints are followed by optical flow, and not found afresh."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from duskloc.config import Config
from duskloc.features import Extractor
from duskloc.features.contrast import normalize_contrast
from duskloc.files.images import binning, to_grey
from duskloc.transforms import SECOND
from duskloc.types import Features, Frame

_LONGEST_STEP = SECOND // 8  # between frames: a slower camera has each of them described
_LONGEST, _LONGEST_STILL = SECOND // 3, SECOND  # between described frames
_AFRESH = 3  # frames in a row are described once the view has broken off, so that a new place is soon believed
_FEWEST, _MOST = 60, 100  # keypoints that stand clear of noise
_KEPT = 0.7  # of them must still be seen
_STILL, _FURTHEST = 1.0, 30.0  # pixels of the binned image, by which they have moved
_WINDOW, _MISFIT = (11, 11), 22.0  # pixels, and grey levels
_CONTRAST = 40  # grey levels to one standard deviation


@dataclass(eq=False)
class _Trail:
    """Of one camera, from its last described frame."""

    features: Features
    first: np.ndarray  # the image, binned and normalized
    last: np.ndarray
    stamp: int
    afresh: int  # frames that are yet to be described
    rows: np.ndarray  # (N,) of the features
    starts: np.ndarray  # (N, 2) pixels in the first image
    points: np.ndarray  # (N, 2) in the last
    pace: np.ndarray | float = 0.0  # (2,) from the one before it


class Follower:
    """The whole stage. It goes by the images alone, so a separate node describes the same frames as the pipeline."""

    def __init__(self, extract: Extractor, config: Config) -> None:
        self._extract, self._trails = extract, dict[str, _Trail]()
        self._is_on = config.features.follow and config.localize.is_tracking

    def __call__(self, frame: Frame) -> Features:
        if not self._is_on or min(frame.image.shape[:2]) < _WINDOW[0] * binning(frame.image):
            return self._extract(frame)
        trail, image = self._trails.get(frame.camera_name), _normalized(frame.image)
        afresh = _AFRESH - 1
        is_repeat = trail is not None and np.array_equal(image, trail.last)
        if trail and not is_repeat and _continues(trail, frame, image):
            if trail.afresh or not len(trail.rows):
                afresh = max(trail.afresh - 1, 0)
            elif _advance(trail, image):
                trail.stamp, afresh = frame.stamp, 0
                if not _is_due(trail):
                    return _followed(trail, frame)
        features = self._extract(frame)
        rows = np.arange(min(features.clear_keypoints, _MOST) if features.clear_keypoints >= _FEWEST else 0)
        points = (features.keypoints[rows] + 0.5) / binning(frame.image) - 0.5
        pace = trail.pace if trail and not afresh else 0.0
        self._trails[frame.camera_name] = _Trail(
            features, image, image, frame.stamp, afresh, rows, points, points, pace
        )
        return replace(features, is_repeat=is_repeat)


def _normalized(image: np.ndarray) -> np.ndarray:
    side = binning(image)
    height, width = (length // side for length in image.shape[:2])
    binned = cv2.resize(to_grey(image)[: side * height, : side * width], (width, height), interpolation=cv2.INTER_AREA)
    detail = normalize_contrast(binned.astype(np.float32))
    return cv2.addWeighted(detail, _CONTRAST, detail, 0, 128, dtype=cv2.CV_8U)


def _continues(trail: _Trail, frame: Frame, image: np.ndarray) -> bool:
    is_next = 0 < frame.stamp - trail.stamp <= _LONGEST_STEP and frame.camera == trail.features.camera
    return is_next and image.shape == trail.last.shape


def _advance(trail: _Trail, image: np.ndarray) -> bool:
    """Each keypoint is sought as it looked in the first image, so that errors do not add up. False if most are gone."""
    points, found, misfits = cv2.calcOpticalFlowPyrLK(
        trail.first,
        image,
        trail.starts,
        trail.points + np.float32(trail.pace),
        winSize=_WINDOW,
        maxLevel=2,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 0.05),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    kept = (found[:, 0] == 1) & (misfits[:, 0] < _MISFIT) & (points > 0).all(1) & (points < image.shape[::-1]).all(1)
    if kept.mean() < 0.5:
        return False
    trail.pace, trail.last = (points - trail.points)[kept].mean(0), image
    trail.rows, trail.starts, trail.points = trail.rows[kept], trail.starts[kept], points[kept]
    return True


def _is_due(trail: _Trail) -> bool:
    moved = np.hypot(*(trail.points - trail.starts).T).mean()
    is_old = trail.stamp - trail.features.stamp >= (_LONGEST_STILL if moved < _STILL else _LONGEST)
    return is_old or moved > _FURTHEST or len(trail.rows) < _KEPT * min(trail.features.clear_keypoints, _MOST)


def _followed(trail: _Trail, frame: Frame) -> Features:
    return replace(
        trail.features,
        stamp=frame.stamp,
        keypoints=(trail.points + 0.5) * binning(frame.image) - 0.5,
        descriptors=trail.features.descriptors[trail.rows],
        clear_keypoints=len(trail.rows),
        exposures=frame.exposures,
        followed_from=trail.features.stamp,
        followed_rows=trail.rows,
    )
