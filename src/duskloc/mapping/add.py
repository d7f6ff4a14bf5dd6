"""Adds a drive to a map, in files of its own."""

import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from duskloc.config import Config
from duskloc.geometry import stance_of
from duskloc.mapping.build import changing
from duskloc.mapping.describe import Keyframes
from duskloc.mapping.keyframes import select_keyframes, too_many_keyframes
from duskloc.mapping.landmarks import require_enough
from duskloc.mapping.runs import Draft, name_of
from duskloc.maps import Map
from duskloc.maps.manifest import MAX_KEYFRAMES, Run
from duskloc.maps.writer import commit, free_name, stage_run
from duskloc.types import Sample

log = logging.getLogger(__name__)

_BORROWED, _WITHIN = 2, 1.5  # keyframes of the map that each new one may triangulate with, and how near in stance


def add_to_map(
    samples: Iterable[Sample], folder: str | Path, config: Config, trust_poses: bool = False, name: str | None = None
) -> Map:
    """Aligns a drive to the map, unless `trust_poses`, and adds it. The map's frame does not move."""
    with changing(folder) as (reader, scratch):
        old, manifest, keyframes = Map.read(reader), reader.manifest, Keyframes(scratch, config)
        old.require(keyframes.identity)
        keyframes.add_views(select_keyframes(samples, config))
        if _holds(old, keyframes):
            log.warning("the map holds this recording already, and is unchanged")
            return old
        taken = (run.name for version in manifest.versions() for run in version.runs)
        name = free_name(name or name_of(samples), reader.folder, taken)
        run = Run(number=manifest.runs_made + 1, name=name, fingerprint=keyframes.fingerprint())
        draft, own = Draft(keyframes, config, reader.folder), np.arange(len(keyframes))
        draft.cameras = [old.calibrated(rig.camera, rig.name) for rig in draft.survey.rigs]
        run = draft.solve(own, run, None if trust_poses else old)
        if len(old) + len(own) > MAX_KEYFRAMES:
            raise too_many_keyframes()
        if old.landmarks:
            draft.borrow(old, _neighbours(old, draft.map_from_cameras[own]))
        part = draft.assemble(own, run, manifest.landmarks_made, old.landmarks.up if old.landmarks else None)
        if part.landmarks:
            require_enough(np.diff(part.landmarks.offsets), part.map_from_cameras)
        made = manifest.landmarks_made + (len(part.landmarks.ids) if part.landmarks else 0)
        runs = [*_settled(old), stage_run(part, run, reader.folder)]
        commit(manifest.changed(f"add {name}", runs, runs_made=run.number, landmarks_made=made), reader.folder)
    return Map.open(folder)


def _holds(map_: Map, keyframes: Keyframes) -> bool:
    """A run of format 1 has no fingerprint, so its stamps and poses tell."""
    if keyframes.fingerprint() in {run.fingerprint for run in map_.runs}:
        return True
    old, new = map_.survey, keyframes.survey()
    count = 0 if map_.runs[0].fingerprint else map_.runs[0].keyframes
    known = {(old.stamps[k], old.map_from_cameras[k].tobytes()) for k in range(count)}
    return known >= set(zip(new.stamps, map(np.ndarray.tobytes, new.map_from_cameras), strict=True))


def _settled(map_: Map) -> list[Run]:
    """A run of format 1 counts as solved from now on, as the new one depends on where it is."""
    doubt = map_.landmarks and tuple(map_.landmarks.doubt.tolist())
    return [run.model_copy(update={"doubt": run.doubt or doubt}) for run in map_.runs]


def _neighbours(map_: Map, map_from_cameras: np.ndarray) -> np.ndarray:
    tree = cKDTree(stance_of(map_.map_from_cameras))
    near = np.unique(tree.query(stance_of(map_from_cameras), _BORROWED, distance_upper_bound=_WITHIN)[1])
    return np.array([k for k in near if k < len(map_) and map_.survey.images[k]], int)
