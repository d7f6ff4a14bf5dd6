"""Writes samples as a TUM-layout folder."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from duskloc.calibration import write_calibration
from duskloc.config.source import SourceConfig
from duskloc.errors import DusklocError, as_path
from duskloc.sequences.companions import CALIBRATION_FILE, ODOMETRY_FILE, TRUTH_FILE
from duskloc.sequences.poses import MOUNTING_FILE, TUM_HEADER, tum_line, write_mounting
from duskloc.sequences.table import format_stamp
from duskloc.types import Sample


def write_tum(folder: str | Path, samples: Iterable[Sample]) -> None:
    """Lossless, but for depth. The calibration and the mounting are those of the first sample."""
    if (folder := as_path(folder)).exists() and any(folder.iterdir()):
        raise DusklocError(f"{folder} is not empty; choose another folder")
    lines: dict[str, list[str]] = defaultdict(list)
    for sample in samples:
        if sample.frame is None:
            continue
        is_first = not lines
        lines["rgb.txt"].append(_write_image(folder, "rgb", sample.stamp, sample.frame.image))
        if sample.depth is not None:
            units = np.rint(sample.depth * SourceConfig().depth_scale)
            depth = np.where(units < 2**16, units, 0).astype(np.uint16)  # too far to store is unknown
            lines["depth.txt"].append(_write_image(folder, "depth", sample.stamp, depth))
        for name, pose in (TRUTH_FILE, sample.map_from_camera), (ODOMETRY_FILE, sample.odom_from_camera):
            if pose is not None:
                lines[name].append(tum_line(sample.stamp, pose))
        if is_first and sample.frame.camera is not None:
            write_calibration(folder / CALIBRATION_FILE, sample.frame.camera)
        if is_first and sample.base_from_camera is not None:
            write_mounting(folder / MOUNTING_FILE, sample.base_from_camera)
    for name, rows in lines.items():
        header = TUM_HEADER if name in (TRUTH_FILE, ODOMETRY_FILE) else "# timestamp filename\n"
        (folder / name).write_text(header + "".join(rows))


def _write_image(folder: Path, kind: str, stamp: int, image: np.ndarray) -> str:
    """Returns the image's line in its list."""
    name = f"{kind}/{format_stamp(stamp)}.png"
    (folder / kind).mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(cv2.imencode(".png", image)[1].tobytes())
    return f"{format_stamp(stamp)} {name}\n"
