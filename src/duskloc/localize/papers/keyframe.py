"""The answer of retrieval alone: a keyframe's pose, marked as such, with a covariance that admits it."""

import numpy as np

from duskloc.geometry import separation
from duskloc.maps import Map
from duskloc.types import Fix

# A view is still recognised from a metre away and with a third of it turned out of sight, however dense the map.
LEAST_METRES, LEAST_RADIANS = 0.5, np.radians(15)
ELSEWHERE = 0.05  # metres: keyframes closer than this share a standpoint


def keyframe_fix(map_: Map, keyframe: int) -> Fix:
    """The camera may be anywhere between this keyframe and the next standpoint, so their distance is its deviation."""
    pose = map_.map_from_cameras[keyframe]
    metres, _ = separation(map_.map_from_cameras, pose)
    others = metres[metres > ELSEWHERE]
    deviation = max(LEAST_METRES, others.min()) if len(others) else LEAST_METRES
    covariance = np.diag(np.repeat([deviation, LEAST_RADIANS], 3) ** 2)
    return Fix(np.array(pose), covariance, int(keyframe), is_keyframe_pose=True)
