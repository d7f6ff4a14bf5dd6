"""Landmarks from posed keyframes, a block of the building at a time."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.mapping.block import Block, map_block
from duskloc.mapping.partners import choose_partners, split_into_blocks
from duskloc.maps import Landmarks
from duskloc.maps.spool import Spool
from duskloc.progress import track
from duskloc.view import View

_FEWEST_A_KEYFRAME = 25


def build_landmarks(
    scales: Sequence[Sequence[View]],
    map_from_cameras: np.ndarray,
    doubt: np.ndarray,
    depths: Sequence[np.ndarray | None],
    places: np.ndarray,
    config: Config,
    scratch: Path,
) -> Landmarks:
    pairs, up = choose_partners(map_from_cameras, places), _upward(map_from_cameras)
    spools = {name: Spool(scratch / name) for name in ("positions", "descriptors", "footprints", "spreads", "errors")}
    lists: list[list[np.ndarray]] = [[] for _ in map_from_cameras]
    for own in track(split_into_blocks(map_from_cameras), "Triangulating"):
        near = pairs[np.isin(pairs, own).any(1)]
        members = np.union1d(own, near)
        poses, inside = map_from_cameras[members], members.searchsorted(own)
        images = [depths[k] for k in members]
        for views in reversed(scales):
            block = Block([views[k] for k in members], poses, images, members.searchsorted(near), inside)
            part = map_block(block, up, doubt, config.runtime.threads)
            for keyframe, index in zip(own, inside, strict=True):
                lists[keyframe].append(part.seen_by(index) + len(spools["positions"]))
            for name, spool in spools.items():
                spool.extend(getattr(part, name))
    seen = Spool(scratch / "seen")
    for of_keyframe in lists:
        seen.extend(np.concatenate(of_keyframe))
    offsets = seen.offsets()
    _require_enough(np.diff(offsets), map_from_cameras)
    arrays = {name: spool.array() for name, spool in spools.items()}
    return Landmarks(**arrays, offsets=offsets, seen=seen.array(), up=up, doubt=doubt)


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
