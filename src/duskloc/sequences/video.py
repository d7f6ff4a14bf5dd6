"""A video file, with or without a trajectory."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from duskloc.calibration import Calibration
from duskloc.config.source import SourceConfig
from duskloc.errors import DusklocError
from duskloc.files.images import check_size
from duskloc.process.progress import track
from duskloc.sequences.companions import TRUTH_FILE, CameraPath, find_calibration, with_companions
from duskloc.sequences.poses import find_mounting
from duskloc.sequences.sequence import Sequence, Shot, time_shift
from duskloc.transforms import SECOND, Trajectory

log = logging.getLogger(__name__)


def open_video(path: Path, config: SourceConfig, truth: bool) -> Sequence:
    """Stamps are the video's own times, counted from `config.video_start`. They never depend on the trajectory."""
    start = round(Decimal(str(config.video_start or 0)) * SECOND)
    stamps = [start + time for time in _frame_times(path)]
    beside = (*(path.with_suffix(suffix) for suffix in (".tum", ".txt", ".csv")), path.with_name(TRUTH_FILE))
    file = config.trajectory or next((file for file in beside if file.exists()), None)
    true_path = CameraPath.read(file, find_mounting(path.parent, config), config) if truth and file else None
    calibration = find_calibration(path.parent, config)
    shifted = [stamp + time_shift(config, calibration) for stamp in stamps]
    if true_path and config.video_start is None and _is_row_for_frame(true_path.trajectory, shifted):
        true_path = replace(true_path, trajectory=Trajectory(shifted, true_path.trajectory.poses))
    upright = _is_read_upright(path, calibration, bool(config.rectified))
    unread = [Shot(stamp, partial(_picture, None)) for stamp in stamps]
    sequence = with_companions(path, unread, config.model_copy(update={"trajectory": None}), truth, true_path)

    def shots() -> Iterator[Shot]:
        capture = _open(path, upright)
        for shot in sequence.shots():
            yield replace(shot, image=partial(_picture, capture.read()[1]))

    hint = "; --source.video-start sets the first frame's time" if true_path and sequence.why_unposed else ""
    return replace(
        sequence, shots=shots, why_unposed=sequence.why_unposed + hint, companions=sequence.companions + beside
    )


def _is_row_for_frame(trajectory: Trajectory, frame_stamps: list[int]) -> bool:
    """As many poses as frames, on a clock that is not the video's."""
    return len(trajectory.stamps) == len(frame_stamps) and trajectory.stamps[0] > frame_stamps[-1]


def _is_read_upright(path: Path, calibration: Calibration | None, rectified: bool) -> bool:
    """A calibration describes the sensor, so a phone's rotation tag is not applied, unless only then the size fits."""
    capture = _open(path)
    degrees = round(capture.get(cv2.CAP_PROP_ORIENTATION_META)) % 360
    if not degrees or not calibration:
        return True
    try:
        calibration.camera_for(*_size(capture), rectified)
    except DusklocError:
        log.warning("%s is rotated by its tag of %d°, as the calibration does not fit it otherwise", path, degrees)
        return True
    log.warning("%s has a rotation tag of %d°, which is not applied: a calibration is the sensor's", path, degrees)
    return False


def _size(capture: cv2.VideoCapture) -> tuple[int, int]:
    return int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))


def _open(path: Path, upright: bool = False) -> cv2.VideoCapture:
    with path.open("rb") as file:  # by its descriptor, because a name that is not UTF-8 crashes OpenCV
        capture = cv2.VideoCapture(f"/dev/fd/{file.fileno()}", cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    if not capture.isOpened():
        raise DusklocError(f"{path} is damaged, or is not a video that OpenCV can read")
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, int(upright))
    check_size(*_size(capture), str(path))
    return capture


def _frame_times(path: Path) -> list[int]:
    """Nanoseconds. A header's frame count and rate are estimates, and phones vary the rate, so every frame is read."""
    capture, times = _open(path), list[int]()
    period = round(SECOND / (capture.get(cv2.CAP_PROP_FPS) or 30))
    listed = int(max(capture.get(cv2.CAP_PROP_FRAME_COUNT), 0))
    for _ in track(iter(capture.grab, False), "Counting frames", listed):
        time = max(round(capture.get(cv2.CAP_PROP_POS_MSEC) * 1e6), 0)
        times.append(time if not times or time > times[-1] else times[-1] + period)
    if not times:
        raise DusklocError(f"{path} holds no frames")
    if max(len(times), times[-1] / period + 1) < 0.9 * listed:
        log.warning("%s is damaged or was cut short: %d of about %d frames can be read", path, len(times), listed)
    return times


def _picture(image: np.ndarray | None) -> np.ndarray:
    if image is None:
        raise DusklocError("the video's frame is damaged")
    return image
