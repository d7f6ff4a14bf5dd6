"""Ties a drive to a map that exists: where the map recognizes its keyframes, and whether to believe that."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.geometry import Pose, invert
from duskloc.keypoints.view import View
from duskloc.localize import Localizer
from duskloc.mapping.solve.linear import differences, sizes
from duskloc.mapping.solve.loops import Loop
from duskloc.mapping.solve.tracks import Observations
from duskloc.maps import Map
from duskloc.process.progress import track

LARGEST_OFFSET = np.array([1.25, np.radians(12)])  # further from its given poses, a run may be in a look-alike place
_WITNESSES = 3  # fewer fixes than this could be of a look-alike corner
_FEWEST, _SHORTEST, _MAJORITY = 8, 1.0, 0.7  # anchors, metres of driving and share of the fixes that tie a drive
_SIGHTINGS = 40
_VOTERS = 200
_SLACK = np.array([0.02, 0.005])  # metres and radians that a fix may be off beyond what it says


def find_anchors(views: Sequence[View], map_: Map, config: Config, origin: np.ndarray) -> list[Loop]:
    """A loop from the map's `origin`, which counts as the pose after the last, to each keyframe that it places.

    The tracks of their sightings are the map's landmarks.
    """
    alone = config.localize.model_copy(update={"mode": "single", "planar": False})
    localizer, anchors = Localizer(map_, config.model_copy(update={"localize": alone})), []
    for keyframe, view in enumerate(track(views, "Finding the run in the map")):
        if fix := localizer(view.features).fix:
            pose, variances = fix.map_from_camera.copy(), fix.covariance.diagonal().reshape(2, 3).sum(1)
            pose[:3, 3] -= origin
            kept = np.unique(np.linspace(0, fix.inliers - 1, _SIGHTINGS).astype(int))
            seen = Observations(np.full(len(kept), keyframe), fix.landmarks[kept], fix.pixels[kept], 0.0 * kept)
            anchors.append(Loop(len(views), keyframe, pose, np.sqrt(variances) + _SLACK, fix.inliers, seen))
    return anchors


def near_given(anchors: list[Loop], given: Pose) -> list[Loop]:
    """Those that the given poses allow. A run that the map contradicts is refused."""
    if len(anchors) < _WITNESSES:
        return []
    apart = sizes(differences(_poses(anchors), given[[anchor.end for anchor in anchors]]))
    is_near = (apart < LARGEST_OFFSET).all(1)
    if (~is_near).sum() >= max(_WITNESSES, is_near.sum() + 1):
        metres, radians = np.median(apart[~is_near], 0)
        raise DusklocError(
            f"the map places {(~is_near).sum()} frames of this run about {metres:.2f} m and {np.degrees(radians):.0f}° "
            "from their given poses, so the two are not in one frame; record it while localized in the same map, add "
            "it without its poses, or pass --trust-poses if it is another place that looks the same"
        )
    return [anchors[number] for number in np.flatnonzero(is_near)] if is_near.sum() >= _WITNESSES else []


def best_backed(anchors: list[Loop], poses: Pose) -> int:
    """The anchor that most others agree with, given the drive's own `poses`, which drift."""
    ends, claims = np.array([anchor.end for anchor in anchors]), _poses(anchors)
    driven = _driven(poses)[ends]

    def backing(number: int) -> float:
        apart = sizes(differences(claims[number] @ invert(poses[ends[number]]) @ poses[ends], claims))
        way = np.abs(driven - driven[number])[:, None].clip(0, 30)
        return float(np.exp(-((apart / ((0.1, 0.03) + way * (0.02, 0.002))) ** 2).sum(1)).sum())

    return max(range(0, len(anchors), 1 + len(anchors) // _VOTERS), key=backing)


def require_tied(believed: list[Loop], found: int, poses: Pose) -> None:
    """For a drive with no poses of its own, of whose `found` anchors these fit its motion."""
    driven = _driven(poses)[[anchor.end for anchor in believed]]
    if len(believed) < _FEWEST or np.ptp(driven) < _SHORTEST:
        cause = f"the map recognizes too little of it ({len(believed)} of {len(poses)} keyframes)"
    elif len(believed) < _MAJORITY * found:
        cause = f"of the {found} keyframes that the map recognizes, only {len(believed)} agree on where it went"
    else:
        return
    raise DusklocError(
        f"this drive cannot be tied to the map beyond doubt: {cause}; "
        "begin and end it with a few metres through a mapped place that looks like no other"
    )


def as_tracks(anchors: list[Loop]) -> tuple[Observations, np.ndarray]:
    """Their sightings with the tracks numbered from 0, and the landmark of each track."""
    seen = Observations.join([anchor.seen for anchor in anchors])
    landmarks, tracks = np.unique(seen.tracks, return_inverse=True)
    return replace(seen, tracks=tracks), landmarks


def _poses(anchors: list[Loop]) -> Pose:
    return np.array([anchor.start_from_end for anchor in anchors])


def _driven(poses: Pose) -> np.ndarray:
    return np.append(0, np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1).cumsum())
