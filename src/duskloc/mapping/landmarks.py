"""Landmarks from posed keyframes, a block of the building at a time."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.mapping.block import Block, map_block
from duskloc.mapping.diagnose import pose_disagreement
from duskloc.mapping.fixed import FixedPoints
from duskloc.mapping.partners import choose_partners, split_into_blocks
from duskloc.maps import Landmarks
from duskloc.maps.spool import Spool
from duskloc.progress import track
from duskloc.types import Features
from duskloc.view import View

_JUDGED_PAIRS = 40
_KEYPOINT_NOISE = 0.35  # pixels of a `View`: poses that disagree by no more are as good as the images can tell
_METRES_A_RADIAN = 2.3  # laser SLAM is good to about 2 cm and 0.5°
_FEWEST_A_KEYFRAME = 25


def build_landmarks(
    scales: Sequence[Sequence[Features]],
    map_from_cameras: np.ndarray,
    depths: Sequence[np.ndarray | None],
    places: np.ndarray,
    config: Config,
    scratch: Path,
) -> tuple[Landmarks, np.ndarray]:
    """The landmarks, and the keyframes' poses after refinement. `scales` hold their features, finest last."""
    fixed, pairs = [FixedPoints(features) for features in scales], choose_partners(map_from_cameras, places)

    def views(scale: int, keyframes: np.ndarray) -> list[View]:
        return [View(found, fixed[scale].avoided_by(found)) for found in map(scales[scale].__getitem__, keyframes)]

    judged = pairs[:: 1 + len(pairs) // _JUDGED_PAIRS]
    witnesses = np.union1d(judged, [0])
    sample = dict(zip(witnesses.tolist(), views(0, witnesses), strict=True))
    disagreement = pose_disagreement(sample, judged, map_from_cameras)
    radians = np.sqrt(max(disagreement**2 - _KEYPOINT_NOISE**2, 0)) / sample[0].focal
    up, doubt = _upward(map_from_cameras), np.array([_METRES_A_RADIAN * radians, radians])

    refined = map_from_cameras.copy()
    spools = {name: Spool(scratch / name) for name in ("positions", "descriptors", "footprints", "spreads", "errors")}
    lists: list[list[np.ndarray]] = [[] for _ in refined]
    for own in track(split_into_blocks(map_from_cameras), "Triangulating"):
        near = pairs[np.isin(pairs, own).any(1)]
        members = np.union1d(own, near)
        poses, inside, refine = map_from_cameras[members], members.searchsorted(own), config.mapping.refine_poses
        images = [depths[k] for k in members]
        for scale in reversed(range(len(scales))):
            block = Block(views(scale, members), poses, images, members.searchsorted(near), inside)
            part, poses = map_block(block, up, doubt, refine and radians > 0, config.runtime.threads)
            for keyframe, index in zip(own, inside, strict=True):
                lists[keyframe].append(part.seen_by(index) + len(spools["positions"]))
            for name, spool in spools.items():
                spool.extend(getattr(part, name))
            refine = False
        refined[own] = poses[inside]
    seen = Spool(scratch / "seen")
    for of_keyframe in lists:
        seen.extend(np.concatenate(of_keyframe))
    offsets = seen.offsets()
    _require_enough(np.diff(offsets), map_from_cameras)
    arrays = {name: spool.array() for name, spool in spools.items()}
    return Landmarks(**arrays, offsets=offsets, seen=seen.array(), up=up, doubt=doubt), refined


def _upward(map_from_cameras: np.ndarray) -> np.ndarray:
    """A direction that is mostly upward in the images and that no camera looks along, even one facing the ceiling."""
    down, ahead = map_from_cameras[:, :3, 1], map_from_cameras[:, :3, 2]
    axis = np.linalg.eigh(down.T @ down - 2 * ahead.T @ ahead)[1][:, -1]
    return -axis if axis @ down.sum(0) > 0 else axis


def _require_enough(in_view: np.ndarray, map_from_cameras: np.ndarray) -> None:
    if np.mean(in_view >= _FEWEST_A_KEYFRAME) >= 0.3:
        return
    reach = np.linalg.norm(np.ptp(map_from_cameras[:, :3, 3], axis=0))
    if reach < 0.3:
        cause = f"the camera only turned (it moved {reach:.2f} m), which shows no depth: move it, or record depth too"
    else:
        cause = "the images are too dark, blank or far apart: map in good light, with a frame every 25 cm or so"
    raise DusklocError(f"too few landmarks for a map; {cause}")
