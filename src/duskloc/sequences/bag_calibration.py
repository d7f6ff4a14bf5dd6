"""A camera's calibration in a bag: from a file, or from its CameraInfo, which may change on the way."""

import logging
from bisect import bisect_right
from contextlib import suppress
from math import isclose

from duskloc.calibration import Calibration, is_rectified
from duskloc.config.source import SourceConfig
from duskloc.errors import DusklocError
from duskloc.geometry import Pose
from duskloc.sequences.bag_file import CAMERA_INFO, BagFile, frame_of, stamp_of
from duskloc.sequences.bag_topics import info_topic

log = logging.getLogger(__name__)


class BagCalibration:
    def __init__(self, bag: BagFile, config: SourceConfig, images: str, frame: str) -> None:
        self._bag, self._config, self._images = bag, config, images
        self._frame = (config.camera_frame_id or frame).lstrip("/")
        self.rectified = is_rectified(images) if config.rectified is None else config.rectified
        topic = None if config.calibration else info_topic(bag, config, images, frame)
        self._since, calibrations = self._read(topic) if topic else ([], [])
        if config.calibration:
            self._since, calibrations = [0], [Calibration.from_file(config.calibration, config.camera or images)]
        offsets = {calibration: self._offset(calibration) for calibration in set(calibrations)}
        self._history = [(calibration, offsets[calibration]) for calibration in calibrations]
        missing = f"K is zero on {topic}" if topic else f"{bag.path} has no CameraInfo for {images}"
        self.why_missing = "" if calibrations else missing

    def at(self, stamp: int) -> tuple[Calibration | None, Pose | None]:
        """The calibration and its `optical_from_camera`. The first also serves the images before it."""
        return self._history[max(bisect_right(self._since, stamp) - 1, 0)] if self._history else (None, None)

    def _read(self, topic: str) -> tuple[list[int], list[Calibration]]:
        """Each valid calibration, and the stamp from which it holds."""
        since: list[int] = []
        calibrations: list[Calibration] = []
        fault = None
        for _, recorded, message in self._bag.messages(topic):
            try:
                calibration = Calibration.from_message(message) if message else None
            except DusklocError as error:
                calibration, fault = None, error
            if calibration and [calibration] != calibrations[-1:]:
                since.append(stamp_of(message, recorded))
                calibrations.append(calibration)
        if fault and not calibrations:
            raise DusklocError(f"{topic} in {self._bag.path}: {fault}; give --source.calibration FILE")
        return since, calibrations

    def _offset(self, calibration: Calibration) -> Pose | None:
        """Where the bag holds a stereo pair's first camera too, its frame tells whose the second one's images name."""
        stereo_frame, firsts = self._config.stereo_frame, self._first_cameras(calibration)
        if firsts and not stereo_frame:
            stereo_frame = "first" if self._frame in firsts else "own"
        try:
            offset = calibration.optical_from_camera(self.rectified, stereo_frame)
        except DusklocError as error:
            raise DusklocError(f"{self._images}: {error}") from error
        if any(calibration.baseline) and not stereo_frame:
            log.warning(
                "%s is a stereo pair's second camera; if %s is the first one's frame, give --source.stereo-frame first",
                self._images,
                self._frame,
            )
        if stereo_frame == "first" and self._frame in firsts:
            turn = firsts[self._frame].optical_from_camera(rectified=True)  # the baseline runs between rectified views
            return offset if turn is None or offset is None else turn @ offset
        return offset

    def _first_cameras(self, second: Calibration) -> dict[str, Calibration]:
        """By frame: those with no baseline whose rectified focal length is this one's."""
        found = {}
        for topic in self._bag.topics(CAMERA_INFO) if any(second.baseline) else ():
            with suppress(DusklocError):
                first = Calibration.from_message(message := self._bag.first(topic))
                views = first and first.rectified, second.rectified
                if first and views[0] and views[1] and not any(first.baseline) and isclose(views[0].fy, views[1].fy):
                    found[frame_of(message)] = first
        return found
