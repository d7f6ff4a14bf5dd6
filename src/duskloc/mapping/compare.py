"""Holds a drive whose poses are solved against the map: what is new, what is still there, and what is gone."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import cKDTree

from duskloc.files.images import to_grey
from duskloc.geometry import Pose, invert, roll_of, stance_of, transform
from duskloc.keypoints.matching import unit_descriptors
from duskloc.keypoints.view import View
from duskloc.maps import Map
from duskloc.maps.landmarks import FULL_SIDE
from duskloc.maps.survey import shown_pixels

_KEYFRAMES, _CLOSE = 16, 0.8  # those whose landmarks are looked for; in stance, those that prove them unobstructed
_RADIUS, _SIMILAR = 4.0, 0.6  # pixels of a `View`, and cosine
_FAMILIAR_ANGLE, _FAMILIAR_ZOOM = np.radians(25), 1.3
_NEIGHBOURS = 12  # landmarks of a patch: one is missed by chance, all of them are not
_FAIR_RECALL = 0.4  # in the best quarter of the patches, if the light is like that of mapping
_DARK, _BURNT = 25, 250  # grey levels
_WITNESSES = 2  # keyframes of a drive that must miss a landmark
_CELLS, _STRONGEST, _BUSY = 6, 400, 3  # cells a side; keypoints that count; how many of them make a cell worth knowing
_NEW_SHARE, _OFF_THE_MAP = 0.3, 0.8  # of such cells, in which nothing is recognized


@dataclass(frozen=True, eq=False)
class Glance:
    """What one keyframe says. Landmarks are rows of the map's."""

    position: np.ndarray
    found: np.ndarray
    missed: np.ndarray
    busy: np.ndarray  # a mask of the image's cells that have something to show
    unknown: np.ndarray  # of those, the ones in which nothing is recognized

    @property
    def may_be_new(self) -> bool:
        return self.unknown.sum() >= _NEW_SHARE * self.busy.sum()

    def is_new(self, observations: np.ndarray) -> bool:
        """Given where its own landmarks are seen. Someone who walks by is unknown too, but gives no landmarks."""
        gained = self.unknown & (_per_cell(observations / (FULL_SIDE + 1)) >= _BUSY)
        return 2 * gained.sum() >= self.unknown.sum() or self.unknown.sum() >= _OFF_THE_MAP * self.busy.sum()


class Comparer:
    def __init__(self, map_: Map) -> None:
        assert map_.landmarks is not None
        self._landmarks, self._runs = map_.landmarks, map_.run_numbers()
        self._stances = cKDTree(stance_of(map_.map_from_cameras))

    def __call__(self, view: View, map_from_camera: Pose, image: np.ndarray, mask: str) -> Glance:
        landmarks = self._landmarks
        distances, near = self._stances.query(stance_of(map_from_camera), [*range(1, _KEYFRAMES + 1)])
        near, close = near[distances < np.inf], near[distances < _CLOSE]
        rows = np.unique(landmarks.seen_by_any(near))
        local = transform(invert(map_from_camera), landmarks.positions.take(rows, 0))
        rows, local = rows[local[:, 2] > 0.1], local[local[:, 2] > 0.1]
        light = _light_on(local, view, image, mask)
        rows, local, light = rows[light >= 0], local[light >= 0], light[light >= 0]
        points = local[:, :2] / local[:, 2:] * view.focal
        keypoints = self._recognize(view, map_from_camera, rows, points)
        is_found = keypoints >= 0

        now, then = -local @ map_from_camera[:3, :3].T / view.focal, landmarks.footprints.take(rows, 0)
        size, mapped_size = np.linalg.norm(now, axis=1), np.linalg.norm(then, axis=1)
        is_facing = (now * then).sum(1) > np.cos(_FAMILIAR_ANGLE) * size * mapped_size
        is_easy = is_facing & (np.abs(np.log(size / mapped_size)) < np.log(_FAMILIAR_ZOOM))
        missed = [rows[:0]]
        for run in np.unique(self._runs[close]):  # each has its own light, and is judged only in light like that
            own = np.isin(rows, landmarks.seen_by_any(close[self._runs[close] == run]))
            recall = _recall_around(points[own], points[own & is_easy], is_found[own & is_easy])
            if len(recall) and np.percentile(recall, 75) >= _FAIR_RECALL:
                missed.append(rows[own][(recall == 0) & (is_facing & (light > _DARK) & (light < _BURNT))[own]])
        across = (view.pixels + 0.5) / image.shape[1::-1]
        busy = _per_cell(across[: min(_STRONGEST, view.features.clear_keypoints or _STRONGEST)]) >= _BUSY
        unknown = busy & (_per_cell(across[keypoints[is_found]]) == 0)
        return Glance(map_from_camera[:3, 3], rows[is_found], np.concatenate(missed), busy, unknown)

    def _recognize(self, view: View, map_from_camera: Pose, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        """For each landmark, the keypoint that shows it near the point where it should be, or -1."""
        if not len(view) or not len(rows):
            return np.full(len(rows), -1)
        near = view.tree.query(points, 3, distance_upper_bound=_RADIUS)[1]
        seen = view.upright(roll_of(map_from_camera, self._landmarks.up)).take(near, 0, mode="clip")
        alike = np.einsum("nkd,nd->nk", seen, unit_descriptors(self._landmarks.descriptors.take(rows, 0)))
        alike[near == len(view)] = 0
        return np.where(alike.max(1) > _SIMILAR, near[np.arange(len(near)), alike.argmax(1)], -1)


def verdicts(glances: Iterable[Glance]) -> tuple[np.ndarray, np.ndarray]:
    """The landmarks that a drive found, and those that it missed. One sighting outweighs all who stood in the way."""
    found, missed = map(np.concatenate, zip(*((glance.found, glance.missed) for glance in glances), strict=True))
    missed, witnesses = np.unique(missed, return_counts=True)
    return np.unique(found), np.setdiff1d(missed[witnesses >= _WITNESSES], found)


def _light_on(in_camera: np.ndarray, view: View, image: np.ndarray, mask: str) -> np.ndarray:
    """The grey level around each point; -1 outside the image or under its mask."""
    camera = view.features.camera
    assert camera is not None
    size = 40, 30
    light = cv2.resize(to_grey(image), size, interpolation=cv2.INTER_AREA).astype(float)
    if mask:
        light[~shown_pixels(mask, *light.shape)] = -1
    cells = np.nan_to_num((camera.project(in_camera) + 0.5) * size / (camera.width, camera.height), nan=-1)
    is_inside = ((cells > 0.5) & (cells < np.subtract(size, 0.5))).all(1)
    x, y = np.where(is_inside[:, None], cells, 0).astype(int).T
    return np.where(is_inside, light[y, x], -1)


def _recall_around(points: np.ndarray, witnesses: np.ndarray, is_found: np.ndarray) -> np.ndarray:
    """The share of its nearest `witnesses` that were found; NaN if they are too few to tell."""
    if len(witnesses) < 3 * _NEIGHBOURS:
        return np.full(len(points), np.nan)
    return is_found[cKDTree(witnesses).query(points, _NEIGHBOURS)[1]].mean(1)


def _per_cell(across: np.ndarray) -> np.ndarray:
    """How many of (N, 2) points, from 0 to 1 across the image, lie in each of its cells."""
    return np.bincount((across * _CELLS).astype(int).clip(0, _CELLS - 1) @ (1, _CELLS), minlength=_CELLS**2)
