"""Which keyframes are worth matching with each other."""

import numpy as np
from scipy.spatial import cKDTree

from duskloc.geometry import gaze_of, stance_of

_NEIGHBOURS = 80
_PARTNERS = 4  # chosen by each keyframe; it is also chosen by others
_REACH = 1.2  # in stance, or as far as the nearest few are in a sparse survey
_BLOCK = 128
_WIDEST_ANGLE = np.radians(65)


def choose_partners(map_from_cameras: np.ndarray, places: np.ndarray, own: np.ndarray | None = None) -> np.ndarray:
    """(P, 2) pairs, the smaller number first: similar views, from standpoints far enough apart to give depth.

    All keyframes choose, or only those that are `own`.
    """
    positions, headings = map_from_cameras[:, :3, 3], map_from_cameras[:, :3, 2]
    stances = stance_of(map_from_cameras)
    tree, centre = cKDTree(stances), places.mean(0)
    # A dense survey has hundreds of neighbours within a step, so wider circles are sampled too.
    ranks = [
        *range(2, _NEIGHBOURS // 2),
        *np.geomspace(_NEIGHBOURS // 2, 8 * _NEIGHBOURS, _NEIGHBOURS // 2).astype(int),
    ]
    pairs = set()
    for keyframe in range(len(stances)) if own is None else own:
        distances, near = tree.query(stances[keyframe], ranks)
        # In a building that repeats itself, the most similar view is of another floor or corridor.
        near = near[(near < len(stances)) & (distances <= max(_REACH, distances[2 * _PARTNERS - 1]))]
        near = near[headings[near] @ headings[keyframe] > np.cos(_WIDEST_ANGLE)]
        others = places[near] - centre
        likeness = others @ (places[keyframe] - centre) / (np.linalg.norm(others, axis=1) + 1e-9)
        near = near[np.argsort(np.arange(len(near)) + 2 * np.argsort(np.argsort(-likeness)), kind="stable")]
        baselines = np.linalg.norm(positions[near] - positions[keyframe], axis=1)
        chosen: list[int] = []
        for wanted in (0.0, *np.geomspace(0.08, 0.32, _PARTNERS - 1)):
            fresh = [
                other for other in (*near[baselines >= wanted][:_PARTNERS], *near[:_PARTNERS]) if other not in chosen
            ]
            chosen += fresh[:1]
        pairs |= {(min(keyframe, other), max(keyframe, other)) for other in chosen if other != keyframe}
    return np.array(sorted(pairs), np.int64).reshape(-1, 2)


def split_into_blocks(map_from_cameras: np.ndarray, size: int = _BLOCK) -> list[np.ndarray]:
    """Groups of keyframes that look at one part of the building. Mapping a block at a time bounds the memory."""
    targets = gaze_of(map_from_cameras)

    def split(keyframes: np.ndarray) -> list[np.ndarray]:
        if len(keyframes) <= size:
            return [np.sort(keyframes)]
        longest = np.ptp(targets[keyframes], axis=0).argmax()
        halves = np.array_split(keyframes[np.argsort(targets[keyframes, longest], kind="stable")], 2)
        return [block for half in halves for block in split(half)]

    return split(np.arange(len(targets)))
