"""Reads a map's folder, trusting none of it."""

import resource
from pathlib import Path

import numpy as np

from duskloc.config import Config, load_config
from duskloc.errors import DusklocError
from duskloc.files.images import check_size
from duskloc.maps import paged
from duskloc.maps.appearance import Appearance
from duskloc.maps.landmarks import Landmarks
from duskloc.maps.lazy import Lazy
from duskloc.maps.manifest import MANIFEST, Run, Version, damaged, portable, read_manifest
from duskloc.maps.paged import PagedArray, Table
from duskloc.maps.parts import Parts, each_run, plain_file
from duskloc.maps.survey import Survey
from duskloc.maps.verdicts import VERDICTS, Verdicts

_FILES_A_RUN = 12  # that may stay open


class MapReader:
    def __init__(self, folder: Path, verify: bool = False, version: Version | None = None) -> None:
        """`verify` compares the checksums of the large files too. A `version` is read in place of the current one."""
        if not folder.is_dir():
            raise DusklocError(f"there is no map folder {folder}; make one with `duskloc map build`")
        if not (folder / MANIFEST).exists():
            raise DusklocError(f"{folder} is not a map, as it has no {MANIFEST}; make one with `duskloc map build`")
        self.folder, self.manifest = folder, read_manifest(plain_file(folder / MANIFEST))
        self.version, self._verify = version or self.manifest, verify
        self._runs = [run for run in self.version.runs if run.keyframes]
        self._parts, self._counts = Parts(folder, self._runs, verify), [run.keyframes for run in self._runs]
        _allow_open_files(_FILES_A_RUN * len(self._runs))

    def only(self, run: Run) -> "MapReader":
        return MapReader(self.folder, self._verify, self.version.model_copy(update={"runs": [run]}))

    def config(self) -> Config:
        try:
            return load_config("default", portable(self.version.settings))
        except DusklocError as error:
            raise damaged(self.folder / MANIFEST, str(error)) from error

    def survey(self) -> Survey:
        rigs = [rig for run in self._runs for rig in run.rigs]
        for rig in rigs:
            check_size(rig.width, rig.height)
        numbers = self._parts.references("survey.rigs", [len(run.rigs) for run in self._runs], self._counts)[0]
        return Survey(
            _whole(self._parts.table("survey.stamps", np.int64, (), self._counts)),
            self._poses("survey.poses", is_optional=True),
            tuple(rigs[number] for number in numbers.tolist()),
            self._blobs("survey.images"),
            self._blobs("survey.depths"),
            self._poses("survey.odometry", is_optional=True),
            self._poses("survey.mountings", is_optional=True),
        )

    def solved_poses(self) -> np.ndarray:
        names = ["poses" if "poses.npy" in run.parts else "survey.solved" for run in self._runs]  # format 1, or later
        return np.concatenate([self._poses(name, runs=[run]) for run, name in zip(self._runs, names, strict=True)])

    def places(self) -> np.ndarray:
        places = self._parts.table("places", np.float32, (None,), self._counts)
        if not places.nbytes:
            raise self._parts.fault(self._runs[0], "places.npy", "it is empty")
        return _whole(places)

    def landmarks(self) -> Landmarks | None:
        if not self._has("landmarks.positions"):
            return None
        table, ones = self._parts.table, [1] * len(self._runs)
        positions = table("landmarks.positions", np.float64, (3,))
        lengths = positions.lengths
        seen, sightings = self._parts.references("landmarks.seen", lengths)
        seen.flags.writeable = False
        doubts = table("landmarks.doubt", np.float64, (), [2 * n for n in ones])[:].reshape(-1, 2)
        return Landmarks(
            positions=_whole_if_small(positions),
            descriptors=_whole_if_small(table("landmarks.descriptors", None, (None,), lengths)),
            footprints=_whole_if_small(table("landmarks.footprints", np.float32, (3,), lengths)),
            spreads=_whole_if_small(table("landmarks.spreads", np.float32, (3,), lengths)),
            errors=_whole_if_small(table("landmarks.errors", np.float32, (), lengths)),
            ids=table("landmarks.ids", np.int64, (), lengths, np.arange),
            counts=_whole_if_small(table("landmarks.counts", np.uint8, (2,), lengths, lambda *_: 0)),
            offsets=self._parts.offsets("landmarks.offsets", sightings),
            seen=seen,
            observations=table("landmarks.observations", np.uint16, (2,), sightings, lambda *_: 0),
            up=table("landmarks.up", np.float64, (), [3 * n for n in ones])[:3],
            doubt=np.sqrt(np.average(doubts**2, 0, self._counts)),
        )

    def landmark_counts(self) -> list[int]:
        """For each run, even one with no keyframes."""
        counts = iter(self._parts.table("landmarks.errors", np.float32, ()).lengths)
        return [next(counts) if run.keyframes else 0 for run in self.version.runs]

    def verdicts(self, run: Run) -> Verdicts | None:
        if f"{VERDICTS}.npy" not in run.parts:
            return None
        return Verdicts.unpacked(Parts(self.folder, [run], self._verify).table(VERDICTS, np.int64, (3,))[:])

    def appearance(self) -> Appearance | None:
        if not self._has("appearance."):
            return None
        table = self._parts.table
        keypoints = table("appearance.keypoints", np.float32, (2,))
        return Appearance(
            self._parts.offsets("appearance.offsets", keypoints.lengths),
            _whole_if_small(keypoints),
            _whole_if_small(table("appearance.descriptors", None, (None,), keypoints.lengths)),
            _whole(table("appearance.phashes", np.uint8, (None,), self._counts)),
            _whole(table("appearance.histograms", np.float32, (None,), self._counts)),
        )

    def _has(self, group: str) -> bool:
        return any(part.startswith(group) for run in self._runs for part in run.parts)

    def _poses(self, name: str, is_optional: bool = False, runs: list[Run] | None = None) -> np.ndarray:
        runs = runs or self._runs
        parts, counts = Parts(self.folder, runs, self._verify), [run.keyframes for run in runs]
        table = parts.table(name, np.float64, (4, 4), counts, (lambda *_: np.nan) if is_optional else None)
        poses = _whole(table)
        for run, own in zip(runs, each_run(poses, table), strict=True):
            known = own[~np.isnan(own).all((1, 2))] if is_optional else own
            if not np.isfinite(known).all() or not np.allclose(np.linalg.det(known[:, :3, :3]), 1, atol=0.01):
                raise parts.fault(run, f"{name}.npy", "it holds what is not a pose")
        return poses

    def _blobs(self, name: str) -> Lazy[bytes]:
        data = self._parts.blob(name)
        offsets = self._parts.offsets(f"{name}.offsets", data.lengths)
        return Lazy(len(offsets) - 1, lambda k: data[offsets[k] : offsets[k + 1]].tobytes())


def _whole(table: PagedArray) -> np.ndarray:
    array = table[:]
    array.flags.writeable = False
    return array


def _whole_if_small(table: PagedArray) -> Table:
    return _whole(table) if table.nbytes <= paged.CACHE_BYTES else table


def _allow_open_files(count: int) -> None:
    """A map of a hundred runs would use up the usual soft limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 < soft < 4 * count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (4 * count if hard < 0 else min(4 * count, hard), hard))
