"""A video file, with or without a trajectory."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from duskloc.config.source import SourceConfig
from duskloc.errors import DusklocError
from duskloc.images import check_size
from duskloc.progress import track
from duskloc.sequences.companions import TRUTH_FILE, CameraPath, with_companions
from duskloc.sequences.poses import find_mounting
from duskloc.sequences.sequence import Sequence, Shot
from duskloc.transforms import SECOND, Trajectory


def open_video(path: Path, config: SourceConfig, truth: bool) -> Sequence:
    """Stamps are the video's own times, counted from `config.video_start`. They never depend on the trajectory."""
    start = round(Decimal(str(config.video_start or 0)) * SECOND)
    stamps = [start + time for time in _frame_times(path)]
    beside = (*(path.with_suffix(suffix) for suffix in (".tum", ".txt", ".csv")), path.with_name(TRUTH_FILE))
    file = config.trajectory or next((file for file in beside if file.exists()), None)
    true_path = CameraPath.read(file, find_mounting(path.parent, config), config) if truth and file else None
    if true_path and config.video_start is None and _is_row_for_frame(true_path.trajectory.stamps, stamps):
        true_path = replace(true_path, trajectory=Trajectory(stamps, true_path.trajectory.poses))
    unread = [Shot(stamp, partial(_picture, None)) for stamp in stamps]
    sequence = with_companions(path, unread, config.model_copy(update={"trajectory": None}), truth, true_path)

    def shots() -> Iterator[Shot]:
        capture = _open(path)
        for shot in sequence.shots():
            yield replace(shot, image=partial(_picture, capture.read()[1]))

    hint = "; --source.video-start sets the first frame's time" if true_path and sequence.why_unposed else ""
    return replace(
        sequence, shots=shots, why_unposed=sequence.why_unposed + hint, companions=sequence.companions + beside
    )


def _is_row_for_frame(pose_stamps: list[int], frame_stamps: list[int]) -> bool:
    """As many poses as frames, on a clock that is not the video's."""
    return len(pose_stamps) == len(frame_stamps) and pose_stamps[0] > frame_stamps[-1]


def _open(path: Path) -> cv2.VideoCapture:
    capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    if not capture.isOpened():
        raise DusklocError(f"{path} is damaged, or is not a video that OpenCV can read")
    check_size(int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)), str(path))
    return capture


def _frame_times(path: Path) -> list[int]:
    """Nanoseconds. A header's frame count and rate are estimates, and phones vary the rate, so every frame is read."""
    capture, times = _open(path), list[int]()
    period = round(SECOND / (capture.get(cv2.CAP_PROP_FPS) or 30))
    for _ in track(iter(capture.grab, False), "Counting frames", int(max(capture.get(cv2.CAP_PROP_FRAME_COUNT), 0))):
        time = max(round(capture.get(cv2.CAP_PROP_POS_MSEC) * 1e6), 0)
        times.append(time if not times or time > times[-1] else times[-1] + period)
    if not times:
        raise DusklocError(f"{path} holds no frames")
    return times


def _picture(image: np.ndarray | None) -> np.ndarray:
    if image is None:
        raise DusklocError("the video's frame is damaged")
    return image
