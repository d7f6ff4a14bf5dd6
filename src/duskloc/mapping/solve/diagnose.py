"""How well the given poses agree with the images and, when they do not, why."""

from collections.abc import Callable, Sequence

import numpy as np

from duskloc.errors import DusklocError
from duskloc.geometry import BODY_FROM_OPTICAL, invert, pose_from_tum, tum_from_pose
from duskloc.keypoints.view import View
from duskloc.mapping.epipolar import disagreement, sure_matches

_JUDGED_PAIRS, _ENOUGH_MATCHES = 41, 15
_HOPELESS = 15.0  # pixels: about 3°


def _reorder_quaternion(poses: np.ndarray, order: list[int]) -> np.ndarray:
    return pose_from_tum(tum_from_pose(poses)[:, [0, 1, 2, *order]])


_MISREADINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "they seem to be inverted: give the camera's pose in the map, not the map's in the camera": invert,
    "their quaternions seem to be written w x y z: write x y z w": lambda poses: _reorder_quaternion(
        poses, [4, 5, 6, 3]
    ),
    "they seem to have body axes (x forward, z up): give the optical frame (z forward, y down), or see "
    "--source.poses-of and --source.camera-frame-id": lambda poses: poses @ BODY_FROM_OPTICAL,
    "they seem to have OpenGL's axes (z backward, y up): give the optical frame (z forward, y down)": (
        lambda poses: poses @ np.diag([1.0, -1, -1, 1])
    ),
}


def pose_disagreement(keyframes: Sequence[View], pairs: np.ndarray, map_from_cameras: np.ndarray) -> float | None:
    """The typical disagreement, in pixels, over a sample of the `pairs`, or None if too few of them match.

    Raises when the poses cannot be right.
    """
    pairs = pairs[:: 1 + len(pairs) // _JUDGED_PAIRS]
    views = {keyframe: keyframes[keyframe] for keyframe in np.unique(pairs).tolist()}
    matched = [(pair, *sure_matches(views[pair[0]], views[pair[1]])[:2]) for pair in pairs]
    matched = [(pair, rows, columns) for pair, rows, columns in matched if len(rows) >= _ENOUGH_MATCHES]
    if len(matched) <= len(pairs) / 4:
        return None

    def quartiles(poses: np.ndarray) -> np.ndarray:
        """Over the pairs: the median, and the upper quartile. A straight corridor forgives most misreadings."""
        errors = (disagreement(views[a], views[b], rows, columns, poses[[a, b]]) for (a, b), rows, columns in matched)
        return np.percentile([np.median(error) for error in errors], [50, 75])

    as_given, upper = quartiles(map_from_cameras)
    best, cause = min((quartiles(correct(map_from_cameras))[1], cause) for cause, correct in _MISREADINGS.items())
    if upper > 1.5 and best < min(upper / 3, _HOPELESS):
        raise DusklocError(f"the mapping poses do not fit the images; {cause}")
    if as_given > _HOPELESS:
        raise DusklocError(
            f"the mapping poses do not fit the images (by {as_given:.0f} pixels): check that they are the camera's "
            "optical frame in the map, taken at the images' stamps, and that the calibration is this camera's"
        )
    return float(as_given)
