"""Computes keyframes' features and keeps them on disk: memory stays small, and an interrupted build resumes."""

import base64
import hashlib
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from threading import Lock
from typing import Any

import numpy as np

from duskloc.camera import Camera
from duskloc.config import Config
from duskloc.enhance import make_enhancer
from duskloc.errors import DusklocError, require_type
from duskloc.features import Extractor
from duskloc.geometry import Pose
from duskloc.keypoints.view import View
from duskloc.mapping.fixed import FixedPoints
from duskloc.mapping.keyframes import PosedFrame, too_many_keyframes, uncalibrated
from duskloc.mapping.parallel import for_one_thread, in_parallel
from duskloc.mapping.scratch import is_whole, load_arrays, save_arrays
from duskloc.maps.lazy import Lazy
from duskloc.maps.manifest import MAX_KEYFRAMES
from duskloc.maps.spool import Spool
from duskloc.maps.survey import Rig, Survey, pack
from duskloc.process.progress import track
from duskloc.score import stack_poses
from duskloc.types import Features, Frame

log = logging.getLogger(__name__)

REMEMBERED = 128  # sets of features that stay in memory
_STORED = "place", "keypoints", "descriptors", "pixel_size", "clear_keypoints", "brightness"
_CUE = "cue_"


@dataclass(frozen=True, eq=False)
class _Entry:
    stamp: int
    poses: np.ndarray  # (3, 4, 4): the camera in the map, by odometry, and on the base
    rig: Rig
    content: str  # a hash of its image and depth
    path: Path  # holds its features, packed image and packed depth
    is_resumed: bool


class Keyframes:
    """The keyframes of a map in the making."""

    def __init__(self, scratch: Path, config: Config) -> None:
        require_type(config, Config, "a Config, from duskloc.load_config(...)")
        self.scratch, self._config = scratch, for_one_thread(config)
        self._threads = config.runtime.threads
        self._entries: list[_Entry] = []
        self.mask = base64.b64encode(config.features.mask.read_bytes()).decode() if config.features.mask else ""
        self._enhance = make_enhancer(self._config)
        self._extractors, self._lock = {self.mask: Extractor(self._config)}, Lock()
        self.identity = self._extractors[self.mask].identity
        self._scales = self._extractors[self.mask].scales
        self._recipe = f"{self.identity} {self._scales}" + config.model_dump_json(
            exclude={"runtime", "source", "localize", "mapping"}
        )

    def __len__(self) -> int:
        return len(self._entries)

    def add_views(self, views: Iterable[PosedFrame], known: Sequence[Rig] = ()) -> None:
        """From a recording. Their features come from the images as they were recorded, not as they are stored.

        Unless a mask is configured, a camera takes the one that it has in the last of the `known` rigs.
        """

        def describe(view: PosedFrame) -> _Entry:
            frame, (height, width) = view.frame, view.frame.image.shape[:2]
            mask = self.mask or next((rig.mask for rig in reversed(known) if rig.has_taken(frame)), "")
            rig = Rig(width, height, frame.camera, mask, frame.camera_name, is_blanked=bool(mask))
            poses = stack_poses([view.map_from_camera, view.odom_from_camera, view.base_from_camera])
            return self._describe(frame, view.depth, poses, rig, lambda: pack(frame.image, view.depth, mask))

        self._extend(in_parallel(describe, views, self._threads))

    def add_survey(self, survey: Survey) -> None:
        """From a map. They keep their own masks."""

        def describe(k: int) -> _Entry:
            poses = np.array([survey.map_from_cameras[k], survey.odom_from_cameras[k], survey.base_from_cameras[k]])
            frame, depth, rig = survey.frame(k), survey.depth(k), survey.rigs[k]
            return self._describe(frame, depth, poses, rig, lambda: (survey.images[k], survey.depths[k]))

        self._extend(in_parallel(describe, track(range(len(survey)), "Describing keyframes"), self._threads))

    def keep(self, keyframes: np.ndarray) -> None:
        self._entries = [self._entries[k] for k in keyframes]

    def fingerprint(self) -> str:
        """Of the images, stamps and poses, whatever the settings."""
        digest = hashlib.sha256()
        for entry in self._entries:
            digest.update(f"{entry.stamp} {entry.content}".encode() + entry.poses.tobytes())
        return digest.hexdigest()[:16]

    def survey(self) -> Survey:
        def blobs(name: str) -> Lazy[bytes]:
            return Lazy(len(self), lambda k: self._read(k)[name].tobytes())

        stamps = np.array([entry.stamp for entry in self._entries], np.int64)
        poses, *more = np.stack([entry.poses for entry in self._entries], axis=1)
        return Survey(stamps, poses, tuple(entry.rig for entry in self._entries), blobs("jpeg"), blobs("png"), *more)

    def features(self) -> list[Sequence[Features]]:
        """For each scale, the features of each keyframe."""

        @lru_cache(REMEMBERED)
        def load(scale: int, k: int) -> Features:
            stored = self._read(k)
            arrays = {name: stored[f"{name}{scale}"] for name in _STORED}
            values: Any = {name: array if array.ndim else array.item() for name, array in arrays.items()}
            values["cues"] = {name.removeprefix(_CUE): cue for name, cue in stored.items() if name.startswith(_CUE)}
            entry = self._entries[k]
            return Features(entry.stamp, entry.rig.camera, self.identity, camera_name=entry.rig.name, **values)

        return [Lazy(len(self), partial(load, scale)) for scale in range(self._scales)]

    def views(self, cameras: Sequence[Camera | None]) -> list[Sequence[View]]:
        """For each scale, each keyframe through this calibration, without what travels with its camera."""

        def load(features: Sequence[Features], fixed: FixedPoints, k: int) -> View:
            return View(replace(features[k], camera=cameras[k]), fixed.avoided_by(k))

        rigs = [entry.rig for entry in self._entries]
        return [Lazy(len(self), partial(load, each, FixedPoints(each, rigs))) for each in self.features()]

    def places(self) -> np.ndarray:
        """(K, P). A descriptor with a NaN in it becomes zero, which is like no place."""
        places = Spool(self.scratch / "places")
        for place in (self._read(k)["place0"].astype(np.float32) for k in range(len(self))):
            places.extend((place if np.isfinite(place).all() else np.zeros_like(place))[None])
        return places.array()

    def _describe(
        self, frame: Frame, depth: np.ndarray | None, poses: Pose, rig: Rig, packed: Callable[[], tuple[bytes, bytes]]
    ) -> _Entry:
        if frame.camera is None and self._config.localize.method == "geometry":
            raise uncalibrated("a frame has no camera")
        digest = hashlib.sha256(np.ascontiguousarray(frame.image).data)
        digest.update(b"" if depth is None else np.ascontiguousarray(depth).data)
        content = digest.hexdigest()[:16]
        digest.update(f"{self._recipe}{rig}".encode())
        path = self.scratch / f"{digest.hexdigest()[:32]}.keyframe"
        if not (is_resumed := is_whole(path)):
            scales = self._extractor(rig.mask).for_map(self._enhance(frame))
            arrays = {f"{name}{scale}": getattr(found, name) for scale, found in enumerate(scales) for name in _STORED}
            arrays |= {_CUE + name: cue for name, cue in scales[0].cues.items()}
            jpeg, png = (np.frombuffer(blob, np.uint8) for blob in packed())
            save_arrays(path, arrays | {"jpeg": jpeg, "png": png})
        return _Entry(frame.stamp, poses, rig, content, path, is_resumed)

    def _extend(self, entries: Iterable[_Entry]) -> None:
        known, resumed = {entry.path for entry in self._entries}, 0
        for entry in entries:
            if len(self) == MAX_KEYFRAMES:
                raise too_many_keyframes()
            self._entries.append(entry)
            resumed += entry.is_resumed and entry.path not in known
            known.add(entry.path)
        if resumed:
            log.info("resumed: %d keyframes were done already", resumed)

    def _extractor(self, mask: str) -> Extractor:
        with self._lock:
            if mask not in self._extractors:
                self._extractors[mask] = masked_extractor(self._config, mask)
            return self._extractors[mask]

    def _read(self, keyframe: int) -> dict[str, np.ndarray]:
        return load_arrays(self._entries[keyframe].path)


def masked_extractor(config: Config, mask: str) -> Extractor:
    """With a mask that a map has kept (see `Rig`) in place of the configured one."""
    with NamedTemporaryFile() as file:
        try:
            file.write(base64.b64decode(mask))
        except ValueError as error:
            raise DusklocError("the map's mask is damaged; rebuild the map with --features.mask FILE") from error
        file.flush()
        features = config.features.model_copy(update={"mask": Path(file.name) if mask else None})
        return Extractor(config.model_copy(update={"features": features}))
