"""Keeps the frames that the map could learn from, as TUM-layout folders that are whole after every frame."""

import shutil
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from tempfile import mkdtemp
from time import monotonic

import cv2
import numpy as np
from duskloc_msgs.msg import Status

from duskloc.calibration import write_calibration
from duskloc.geometry import Pose, separation
from duskloc.sequences.companions import CALIBRATION_FILE, ODOMETRY_FILE
from duskloc.sequences.poses import MOUNTING_FILE, tum_line, write_mounting
from duskloc.sequences.table import format_stamp
from duskloc.types import Frame
from duskloc_ros.convert import pose_from
from duskloc_ros.core.wiring import STATUS, Wiring
from duskloc_ros.settings import Record

# Views that the map explains badly are what it must learn. The others tie them to it, and show what is still there.
NEW_VIEWS, KNOWN_VIEWS = (0.15, np.radians(8)), (0.5, np.radians(25))  # the steps between recorded frames
WEAK, MEMORY = 0.5, 0.01  # a share of the usual number of inliers, and each frame's weight in that number
BLOCK, RESERVE = 4096, 200e6  # bytes: what a file's size is rounded up to, and what is left free on the disk
NEW_DRIVE = 8 * BLOCK
RECOUNT = 5.0  # seconds between looks at a full folder


@dataclass
class _Camera:
    status: Status | None = None
    usual_inliers: float = 0.0
    recorded_at: Pose | None = None
    drive: Path | None = None
    last: Frame | None = None  # in that drive


class Recorder:
    def __init__(self, wiring: Wiring, settings: Record) -> None:
        assert settings.folder
        self._health, self._folder, self._budget = wiring.health, settings.folder.expanduser(), settings.megabytes * 1e6
        self._folder.mkdir(parents=True, exist_ok=True)
        self._cameras: dict[str, _Camera] = {}
        self._used, self._counted = np.inf, -RECOUNT
        self._writer, self._writing = wiring.enter_context(ThreadPoolExecutor(1)), list[Future]()
        wiring.subscribe(Status, STATUS, self._receive, 10)

    def offer(self, frame: Frame, odom_from_camera: Pose | None, base_from_camera: Pose | None) -> None:
        """Never waits for the disk."""
        camera = self._cameras.setdefault(frame.camera_name, _Camera())
        status, pose = camera.status, odom_from_camera
        if pose is None and status and status.has_pose:
            pose = pose_from(status.camera.pose)
        self._writing = [job for job in self._writing if not job.done()]
        if pose is None or frame.camera is None or len(self._writing) > len(self._cameras):
            return
        known = status and status.state == Status.TRACKING and status.inliers > WEAK * camera.usual_inliers
        step = KNOWN_VIEWS if known else NEW_VIEWS
        if camera.recorded_at is None or np.greater(separation(camera.recorded_at, pose), step).any():
            camera.recorded_at = pose
            self._writing.append(self._writer.submit(self._keep, camera, frame, odom_from_camera, base_from_camera))

    def _receive(self, status: Status) -> None:
        camera = self._cameras.setdefault(status.camera_name, _Camera())
        camera.status = status
        if status.state == Status.TRACKING:
            camera.usual_inliers += (status.inliers - camera.usual_inliers) * (MEMORY if camera.usual_inliers else 1)

    def _keep(self, camera: _Camera, frame: Frame, odometry: Pose | None, mounting: Pose | None) -> None:
        image = cv2.imencode(".png", frame.image)[1].tobytes()
        try:
            if fault := self._take_room(len(image) + 2 * BLOCK):
                return self._health.problem("record", f"recording has paused: {fault}")
            drive, name = self._drive(camera, frame, mounting), f"rgb/{format_stamp(frame.stamp)}.png"
            (drive / name).write_bytes(image)
            if odometry is not None:
                _append(drive / ODOMETRY_FILE, tum_line(frame.stamp, odometry))
            _append(drive / "rgb.txt", f"{format_stamp(frame.stamp)} {name}\n")
        except OSError as error:
            return self._health.problem("record", f"cannot record in {self._folder}: {error.strerror}")
        self._health.problem("record", "")
        self._health.count("recorded")
        self._health.set(recorded_mb=self._used / 1e6)

    def _take_room(self, size: int) -> str:
        """Says why there is none."""
        self._folder.mkdir(parents=True, exist_ok=True)
        if self._used + size + NEW_DRIVE > self._budget and monotonic() - self._counted > RECOUNT:
            self._used = sum(path.lstat().st_size + BLOCK for path in self._folder.rglob("*"))
            self._counted = monotonic()
        if self._used + size + NEW_DRIVE > self._budget:
            return f"{self._folder} has reached record.megabytes; add its drives to the map, and delete them"
        if shutil.disk_usage(self._folder).free < RESERVE + size:
            return "the disk is nearly full"
        self._used += size
        return ""

    def _drive(self, camera: _Camera, frame: Frame, mounting: Pose | None) -> Path:
        """A folder has one calibration and one course of time. Another is begun when it has been taken away."""
        last, camera.last = camera.last, frame
        goes_on = last and last.stamp < frame.stamp and last.camera == frame.camera
        if not (goes_on and camera.drive and (camera.drive / "rgb.txt").exists()):
            assert frame.camera
            name = f"{datetime.now(timezone.utc):%Y-%m-%dT%H%M%S}{frame.camera_name.replace('/', '-')}"
            camera.drive = Path(mkdtemp(prefix=f"{name}-", dir=self._folder))
            (camera.drive / "rgb").mkdir()
            write_calibration(camera.drive / CALIBRATION_FILE, frame.camera)
            if mounting is not None:
                write_mounting(camera.drive / MOUNTING_FILE, mounting)
            self._used += NEW_DRIVE
        return camera.drive


def _append(path: Path, line: str) -> None:
    with path.open("a") as file:
        file.write(line)
