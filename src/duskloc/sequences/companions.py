"""What lies beside a list of images or a video: calibration, mounting, truth and odometry."""

import logging
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from duskloc.calibration import Calibration
from duskloc.config.source import SourceConfig
from duskloc.geometry import Pose
from duskloc.sequences.poses import find_mounting, read_trajectory
from duskloc.sequences.sequence import Sequence, Shot, time_shift
from duskloc.transforms import SECOND, Trajectory

log = logging.getLogger(__name__)

CALIBRATION_FILE = "camera.yaml"
TRUTH_FILE = "groundtruth.txt"
ODOMETRY_FILE = "odometry.txt"


@dataclass(frozen=True, eq=False)
class CameraPath:
    """A body is interpolated before its camera is placed on it, so that a turn on the spot stays on the spot."""

    trajectory: Trajectory
    body_from_camera: Pose
    max_gap: float

    @classmethod
    def read(cls, path: Path, mounting: Pose | None, config: SourceConfig) -> "CameraPath":
        return cls(*read_trajectory(path, mounting, config.poses_of), config.max_gap)

    def at(self, stamp: int) -> Pose | None:
        pose = self.trajectory.at(stamp, self.max_gap)
        return None if pose is None else pose @ self.body_from_camera

    def why_misses(self, stamps: list[int]) -> str:
        """Empty when some stamp has a pose."""
        if any(self.at(stamp) is not None for stamp in stamps):
            return ""
        return (
            f"the images are stamped {_span(stamps)} and the poses {_span(self.trajectory.stamps)}, "
            f"and no image lies between two poses at most {self.max_gap} s apart (source.max_gap, source.time_offset)"
        )


def find_calibration(folder: Path, config: SourceConfig) -> Calibration | None:
    """From the settings, or else from the folder."""
    if config.calibration is None and not (folder / CALIBRATION_FILE).exists():
        return None
    return Calibration.from_file(config.calibration or folder / CALIBRATION_FILE, config.camera)


def with_companions(
    path: Path, shots: list[Shot], config: SourceConfig, truth: bool, true_path: CameraPath | None = None
) -> Sequence:
    """Completes `shots` from the files in or beside `path`. What the settings name comes first."""
    folder = path if path.is_dir() else path.parent
    calibration, mounting = find_calibration(folder, config), find_mounting(folder, config)
    has_odometry = (folder / ODOMETRY_FILE).exists()
    odometry = CameraPath.read(folder / ODOMETRY_FILE, mounting, config) if has_odometry else None
    is_posed = any(shot.map_from_camera is not None for shot in shots)
    if truth and (config.trajectory or (not is_posed and not true_path and (folder / TRUTH_FILE).exists())):
        true_path = CameraPath.read(config.trajectory or folder / TRUTH_FILE, mounting, config)

    shift, rectified = time_shift(config, calibration), bool(config.rectified)
    offset = calibration.optical_from_camera(rectified, config.stereo_frame) if calibration else None

    def complete() -> Iterator[Shot]:
        for shot in shots:
            yield replace(
                shot,
                stamp=(stamp := shot.stamp + shift),
                calibration=calibration or shot.calibration,
                rectified=rectified,
                map_from_camera=true_path.at(stamp) if true_path else shot.map_from_camera,
                odom_from_camera=odometry.at(stamp) if odometry else None,
                base_from_camera=mounting,
            ).placed(offset)

    why_unposed, stamps = "", [shot.stamp + shift for shot in shots]
    if odometry and (why := odometry.why_misses(stamps)):
        log.warning("%s is not used: %s", folder / ODOMETRY_FILE, why)
    if true_path:
        why_unposed = true_path.why_misses(stamps)
    elif truth and not is_posed:
        why_unposed = f"{folder} has no {TRUTH_FILE}; give --source.trajectory FILE"
    why_uncalibrated = "" if calibration or shots[0].calibration else f"{folder} has no {CALIBRATION_FILE}"
    tables = path, folder / TRUTH_FILE, folder / ODOMETRY_FILE
    return Sequence(path, len(shots), complete, why_uncalibrated, why_unposed, companions=tables)


def _span(stamps: Collection[int]) -> str:
    return f"{min(stamps) / SECOND:.3f} to {max(stamps) / SECOND:.3f} s"
