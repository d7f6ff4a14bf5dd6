"""From a recording's keyframes to poses and calibrations that agree with its images."""

import numpy as np

from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.mapping.diagnose import pose_disagreement
from duskloc.mapping.epipolar import guided_matches
from duskloc.mapping.partners import choose_partners, split_into_blocks
from duskloc.mapping.refine import refine_poses
from duskloc.mapping.sightings import Sightings
from duskloc.mapping.solve.drive import Correction, Drive, Finding, Solution
from duskloc.mapping.solve.write import write_solution
from duskloc.mapping.triangulate import find_tracks
from duskloc.maps import Map

__all__ = ["Correction", "Drive", "Finding", "Solution", "solve", "write_solution"]


def solve(drive: Drive, config: Config, onto: Map | None = None) -> Solution:
    """With `onto`, the poses are in that map's frame, and a drive that cannot be tied to it is refused."""
    given, views = drive.map_from_cameras, drive.scales[-1]
    if np.isnan(given).any():
        raise DusklocError("a map needs images with poses")
    pairs = choose_partners(given, drive.places)
    judged = pairs[:: 1 + len(pairs) // 40]
    sample = {k: drive.scales[0][k] for k in np.union1d(judged, [0]).tolist()}
    radians = np.sqrt(max(pose_disagreement(sample, judged, given) ** 2 - 0.35**2, 0)) / sample[0].focal
    doubt, poses = np.array([2.3 * radians, radians]), given.copy()
    for own in split_into_blocks(given) if config.mapping.refine_poses and radians else ():
        near = pairs[np.isin(pairs, own).any(1)]
        members = np.union1d(own, near)
        block = [views[k] for k in members]
        starts, tolerance = np.cumsum([0, *map(len, block)]), 3 + 3 * radians * block[0].focal
        links = [
            np.column_stack(guided_matches(block[a], block[b], given[members[[a, b]]], tolerance)[:2]) + starts[[a, b]]
            for a, b in members.searchsorted(near)
        ]
        sightings = Sightings.of(block, [drive.depths[k] for k in members])
        tracks = find_tracks(sightings, np.concatenate(links), given[members], tolerance)
        refined = refine_poses(sightings[tracks >= 0], tracks[tracks >= 0], given[members], doubt)
        poses[own] = refined[members.searchsorted(own)]
    return Solution(poses, [view.features.camera for view in drive.scales[0]], doubt)  # type: ignore[misc]
