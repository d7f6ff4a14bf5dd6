"""From described keyframes to one run of a map: solve their poses, then compute what localizing needs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from duskloc.camera import Camera
from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.mapping.describe import Keyframes
from duskloc.mapping.landmarks import BYTES_A_KEYFRAME, Scene, build_landmarks, upward
from duskloc.mapping.solve import Drive, solve, write_solution
from duskloc.maps import Appearance, Map
from duskloc.maps.appearance import CUES
from duskloc.maps.lazy import Lazy
from duskloc.maps.manifest import Note, Run
from duskloc.maps.spool import Spool
from duskloc.maps.survey import Survey
from duskloc.maps.writer import stage_files
from duskloc.types import Features, Sample


class Draft:
    """Keyframes on their way into the map in `folder`. Each run's poses are settled before it is assembled."""

    def __init__(self, keyframes: Keyframes, config: Config, folder: Path) -> None:
        self.keyframes, self._config, self._folder = keyframes, config, folder
        self.survey, self._places = keyframes.survey(), keyframes.places()
        self.map_from_cameras = self.survey.map_from_cameras.copy()
        self.cameras: list[Camera | None] = [rig.solved or rig.camera for rig in self.survey.rigs]

    def solve(self, own: np.ndarray, run: Run, onto: Map | None = None) -> Run:
        """Settles the poses and cameras of the run's `own` keyframes, and returns it with what was found."""
        survey = self.survey.only(own)
        if self._config.localize.method != "geometry":
            self.map_from_cameras[own] = _unsolved(survey, is_first=onto is None)
            return run
        scales = [Lazy.of(views, own) for views in self.keyframes.views(list(self.cameras))]
        recorded = survey.map_from_cameras, survey.odom_from_cameras, survey.base_from_cameras
        drive = Drive(survey.stamps, scales, self._places[own], Lazy(len(own), survey.depth), *recorded)
        solution = solve(drive, self._config, onto)
        self.map_from_cameras[own] = solution.map_from_cameras
        for keyframe, camera in zip(own, solution.cameras, strict=True):
            self.cameras[keyframe] = camera
        findings = [Note(kind=each.kind, line=each.line, mended=each.mended) for each in solution.findings]
        run = run.model_copy(update={"doubt": tuple(solution.doubt.tolist()), "findings": findings})
        return stage_files(partial(write_solution, solution, survey.stamps), run, self._folder)

    def drop_unplaced(self) -> None:
        """The keyframes that solving could not tie to the map."""
        placed = np.flatnonzero(np.isfinite(self.map_from_cameras).all((1, 2)))
        if not len(placed):
            raise DusklocError("no keyframe of this drive can be tied to the map beyond doubt")
        self.keyframes.keep(placed)
        self.survey, self._places = self.keyframes.survey(), self._places[placed]
        self.map_from_cameras, self.cameras = self.map_from_cameras[placed], [self.cameras[k] for k in placed]

    def borrow(self, map_: Map, keyframes: np.ndarray) -> None:
        """Takes in keyframes of a map, to triangulate with."""
        self.keyframes.add_survey(map_.survey.only(keyframes))
        self.survey, self._places = self.keyframes.survey(), self.keyframes.places()
        self.map_from_cameras = np.concatenate([self.map_from_cameras, map_.map_from_cameras[keyframes]])
        self.cameras += map(map_.camera, keyframes)

    def assemble(
        self, own: np.ndarray, run: Run, first_id: int = 0, up: np.ndarray | None = None, budget: int = BYTES_A_KEYFRAME
    ) -> Map:
        """The map of this run alone. It lies in the scratch folder, and lasts until the next call."""
        config, scratch, poses = self._config, self.keyframes.scratch, self.map_from_cameras
        survey, landmarks, appearance = self.survey.only(own), None, None
        rigs = zip(survey.rigs, (self.cameras[k] for k in own), strict=True)
        survey = replace(survey, rigs=tuple(replace(r, solved=None if c == r.camera else c) for r, c in rigs))
        if config.localize.method == "geometry":
            views, depths = self.keyframes.views(self.cameras), Lazy(len(poses), self.survey.depth)
            scene = Scene(views, poses, depths, self._places, upward(poses) if up is None else up, budget)
            landmarks = build_landmarks(scene, own, np.array(run.doubt), first_id, config.runtime.threads, scratch)
        else:
            appearance = _appearance(Lazy.of(self.keyframes.features()[0], own), scratch)
        return Map(config, self.keyframes.identity, survey, poses[own], self._places[own], landmarks, appearance)


def name_of(samples: Iterable[Sample]) -> str:
    """A recording's own name, where it has one."""
    path = getattr(samples, "path", None)
    return "run" if path is None else Path(path).resolve().stem if Path(path).is_file() else Path(path).resolve().name


def _unsolved(survey: Survey, is_first: bool) -> np.ndarray:
    """Poses are solved with landmarks. Without any, they are the given ones, or else a first run's odometry."""
    if not np.isnan(survey.map_from_cameras).any():
        return survey.map_from_cameras
    if is_first and np.isnan(survey.map_from_cameras).all() and not np.isnan(survey.odom_from_cameras).any():
        return survey.odom_from_cameras
    raise DusklocError("a map of places needs a pose in the map for each image; give those, or use the default preset")


def _appearance(features: Sequence[Features], scratch: Path) -> Appearance:
    spools = [Spool(scratch / name) for name in ("keypoints", "descriptors", "phashes", "histograms")]
    for each in features:
        cues = (each.cues.get(name, np.zeros(0, kind))[None] for name, kind in CUES.items())
        parts = each.keypoints, each.descriptors, *cues
        for spool, rows in zip(spools, parts, strict=True):
            spool.extend(rows)
    return Appearance(spools[0].offsets(), *(spool.array() for spool in spools))
