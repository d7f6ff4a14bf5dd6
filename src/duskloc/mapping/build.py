"""Builds a map, adds a run to it, or computes it again from what it has kept."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from duskloc.config import Config
from duskloc.mapping.describe import Keyframes
from duskloc.mapping.keyframes import select_keyframes
from duskloc.mapping.landmarks import build_landmarks
from duskloc.mapping.merge import require_landmarks, require_same_frame
from duskloc.mapping.scratch import Lazy
from duskloc.mapping.solve import Drive, solve
from duskloc.maps import Appearance, Map
from duskloc.maps.reader import MapReader
from duskloc.maps.spool import Spool
from duskloc.maps.writer import claim, commit
from duskloc.types import Features, Sample

log = logging.getLogger(__name__)


def build_map(samples: Iterable[Sample], folder: str | Path, config: Config, overwrite: bool = False) -> Map:
    """From samples that carry `map_from_camera`. After an interruption, the same call resumes."""
    folder = Path(folder)
    with claim(folder, overwrite) as scratch:
        keyframes = Keyframes(scratch, config)
        keyframes.add_views(select_keyframes(samples, config))
        commit(_assemble(keyframes, config), folder)
    return Map.open(folder)


def add_to_map(samples: Iterable[Sample], folder: str | Path, config: Config, trust_poses: bool = False) -> Map:
    """Merges another run in the same frame. Unless `trust_poses`, a run that the map contradicts is refused."""
    folder = _existing(folder)
    with claim(folder, overwrite=True) as scratch:
        old = Map.open(folder, verify=True)
        known = set(zip(old.survey.stamps.tolist(), map(np.ndarray.tobytes, old.survey.map_from_cameras), strict=True))
        keyframes = Keyframes(scratch, config)
        old.require(keyframes.identity)
        keyframes.add_survey(old.survey)
        views = select_keyframes(samples, config)
        keyframes.add_views(view for view in views if (view.frame.stamp, view.map_from_camera.tobytes()) not in known)
        if len(keyframes) == len(old):
            log.warning("the map holds this recording already, and is unchanged")
            return old
        if not trust_poses:
            require_same_frame(old, keyframes.survey(), config)
        merged = _assemble(keyframes, config)
        require_landmarks(merged, first=len(old))
        commit(merged, folder)
    return Map.open(folder)


def rebuild_map(folder: str | Path, config: Config) -> Map:
    """New features and landmarks from the map's own images. It needs none of the old ones, which may be damaged."""
    folder = _existing(folder)
    with claim(folder, overwrite=True) as scratch:
        keyframes = Keyframes(scratch, config)
        keyframes.add_survey(MapReader(folder, verify=True).survey(), mask_anew=config.features.mask is not None)
        commit(_assemble(keyframes, config), folder)
    return Map.open(folder)


def _existing(folder: str | Path) -> Path:
    MapReader(Path(folder))
    return Path(folder)


def _assemble(keyframes: Keyframes, config: Config) -> Map:
    survey, places = keyframes.survey(), keyframes.places()
    poses, landmarks, appearance = survey.map_from_cameras, None, None
    if config.localize.method == "geometry":
        depths, views = Lazy(len(survey), survey.depth), keyframes.views([rig.camera for rig in survey.rigs])
        drive = Drive(survey.stamps, views, places, depths, poses, survey.odom_from_cameras, survey.base_from_cameras)
        solution = solve(drive, config)
        for finding in solution.findings:
            log.info("%s", finding.line)
        poses, views = solution.map_from_cameras, keyframes.views(solution.cameras)
        landmarks = build_landmarks(views, poses, solution.doubt, depths, places, config, keyframes.scratch)
        rigs = tuple(replace(rig, camera=camera) for rig, camera in zip(survey.rigs, solution.cameras, strict=True))
        survey = replace(
            survey,
            rigs=rigs,
            map_from_cameras=np.where(np.isnan(survey.map_from_cameras), poses, survey.map_from_cameras),
        )
    else:
        appearance = _appearance(keyframes.features()[0], keyframes.scratch)
    return Map(config, keyframes.identity, survey, poses, places, landmarks, appearance)


def _appearance(features: Sequence[Features], scratch: Path) -> Appearance:
    spools = [Spool(scratch / name) for name in ("keypoints", "descriptors", "phashes", "histograms")]
    for each in features:
        parts = each.keypoints, each.descriptors, each.phash[None], each.histogram[None]
        for spool, rows in zip(spools, parts, strict=True):
            spool.extend(rows)
    return Appearance(spools[0].offsets(), *(spool.array() for spool in spools))
