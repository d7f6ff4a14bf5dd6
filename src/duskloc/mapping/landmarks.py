"""Landmarks from posed keyframes, a block of the building at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from duskloc.errors import DusklocError
from duskloc.keypoints.view import View
from duskloc.mapping.block import Block, map_block
from duskloc.mapping.partners import choose_partners, split_into_blocks
from duskloc.maps import Landmarks
from duskloc.maps.spool import Spool
from duskloc.process.progress import track

FEWEST_A_KEYFRAME = 25
BYTES_A_KEYFRAME = 53_000  # with its image and its place descriptor, that is under 100 KB
_SHARES = {1: [1.0], 2: [0.6, 0.4]}  # of that, for each scale from the finest


@dataclass(frozen=True, eq=False)
class Scene:
    """Keyframes whose poses are settled."""

    scales: Sequence[Sequence[View]]  # finest last
    map_from_cameras: np.ndarray
    depths: Sequence[np.ndarray | None]
    places: np.ndarray
    up: np.ndarray  # as in `Landmarks`
    budget: int  # bytes of landmarks for each keyframe


def build_landmarks(
    scene: Scene, keyframes: np.ndarray, doubt: np.ndarray, first_id: int, threads: int, scratch: Path
) -> Landmarks:
    """Those that these `keyframes`, in rising order, see. The scene's other keyframes only help to place them."""
    pairs = choose_partners(scene.map_from_cameras, scene.places, keyframes)
    spools = {name: Spool(scratch / name) for name in ("positions", "descriptors", "footprints", "spreads", "errors")}
    sightings: dict[int, list[tuple[np.ndarray, np.ndarray]]] = {keyframe: [] for keyframe in keyframes}
    for numbers in track(split_into_blocks(scene.map_from_cameras[keyframes]), "Triangulating"):
        own = keyframes[numbers]
        near = pairs[np.isin(pairs, own).any(1)]
        members = np.union1d(own, near)
        poses, inside = scene.map_from_cameras[members], members.searchsorted(own)
        depths = [scene.depths[k] for k in members]
        for views, share in zip(reversed(scene.scales), _SHARES[len(scene.scales)], strict=True):
            budget = int(share * scene.budget * len(own))
            block = Block([views[k] for k in members], poses, depths, members.searchsorted(near), inside)
            part, first = map_block(block, scene.up, budget, threads), np.int32(len(spools["positions"]))
            for keyframe, index in zip(own, inside, strict=True):
                rows = slice(*part["offsets"][index : index + 2])
                sightings[keyframe].append((part["seen"][rows] + first, part["observations"][rows].copy()))
            for name, spool in spools.items():
                spool.extend(part[name])
    count, seen, observations = len(spools["positions"]), Spool(scratch / "seen"), Spool(scratch / "observations")
    for of_keyframe in sightings.values():
        for spool, of_scales in zip((seen, observations), zip(*of_keyframe, strict=True), strict=True):
            spool.extend(np.concatenate(of_scales))
    return Landmarks(
        **{name: spool.array() for name, spool in spools.items()},
        ids=np.arange(first_id, first_id + count),
        counts=np.zeros((count, 2), np.uint8),
        offsets=seen.offsets(),
        seen=seen.array(),
        observations=observations.array(),
        up=scene.up,
        doubt=doubt,
    )


def upward(map_from_cameras: np.ndarray) -> np.ndarray:
    """A direction that is mostly upward in the images and that no camera looks along, even one facing the ceiling."""
    down, ahead = map_from_cameras[:, :3, 1], map_from_cameras[:, :3, 2]
    axis = np.linalg.eigh(down.T @ down - 2 * ahead.T @ ahead)[1][:, -1]
    return -axis if axis @ down.sum(0) > 0 else axis


def require_enough(in_view: np.ndarray, map_from_cameras: np.ndarray) -> None:
    """`in_view` is the number of landmarks that each keyframe sees."""
    if np.mean(in_view >= FEWEST_A_KEYFRAME) >= 0.3:
        return
    reach = np.linalg.norm(np.ptp(map_from_cameras[:, :3, 3], axis=0))
    if reach < 0.3:
        cause = f"the camera only turned (it moved {reach:.2f} m), which shows no depth: move it, or record depth too"
    else:
        cause = "the images are too dark, blank or far apart: map in good light, with a frame every 25 cm or so"
    raise DusklocError(f"too few landmarks for a map; {cause}")
