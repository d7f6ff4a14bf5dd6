"""Takes keyframes and landmarks out of one run."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from duskloc.maps import Appearance, Landmarks, Map
from duskloc.maps.landmarks import OF_EACH_LANDMARK
from duskloc.maps.paged import Table
from duskloc.maps.spool import Spool

_ROWS_A_STEP = 2**16


def with_keyframes(map_: Map, kept: np.ndarray) -> Map:
    """Those in a mask. All landmarks keep their rows."""
    keyframes, landmarks, appearance = np.flatnonzero(kept), map_.landmarks, map_.appearance
    if landmarks:
        landmarks = landmarks.keeping(np.repeat(kept, np.diff(landmarks.offsets)))
        landmarks = replace(landmarks, offsets=landmarks.offsets[np.append(keyframes, -1)])
    if appearance:
        sizes = np.diff(appearance.offsets)
        rows, offsets = np.repeat(kept, sizes), np.cumsum([0, *sizes[kept]])
        tables = appearance.keypoints[rows], appearance.descriptors[rows]
        appearance = Appearance(offsets, *tables, appearance.phashes[kept], appearance.histograms[kept])
    return replace(
        map_,
        survey=map_.survey.only(keyframes),
        map_from_cameras=map_.map_from_cameras[kept],
        places=map_.places[kept],
        landmarks=landmarks,
        appearance=appearance,
    )


def pruned(map_: Map, kept: np.ndarray, scratch: Path, name: str = "kept") -> Map:
    """Only the keyframes in a mask, and the landmarks that those see. It lasts until the next call with this `name`."""
    map_ = with_keyframes(map_, kept)
    return replace(map_, landmarks=map_.landmarks and _without_unseen(map_.landmarks, scratch / name))


def _without_unseen(landmarks: Landmarks, stem: Path) -> Landmarks:
    is_seen = np.zeros(len(landmarks.ids), bool)
    is_seen[landmarks.seen] = True

    def kept(name: str) -> Table:
        spool, table = Spool(stem.with_suffix(f".{name}")), getattr(landmarks, name)
        for start in range(0, len(table) + 1, _ROWS_A_STEP):
            spool.extend(table[start : start + _ROWS_A_STEP][is_seen[start : start + _ROWS_A_STEP]])
        return spool.array()

    rows = np.cumsum(is_seen, dtype=np.int32) - np.int32(1)
    tables: dict[str, Any] = {name: kept(name) for name in OF_EACH_LANDMARK}
    return replace(landmarks, **tables, seen=rows[landmarks.seen])
