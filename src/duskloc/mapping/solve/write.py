"""A solution as files that other programs, and the robot, load."""

import re
from pathlib import Path

import numpy as np

from duskloc.calibration import write_calibration
from duskloc.mapping.solve.drive import Correction, Solution
from duskloc.sequences.poses import TUM_HEADER, mounting_values, tum_line, write_mounting

TRAJECTORY_FILE = "trajectory.tum"


def write_solution(solution: Solution, stamps: np.ndarray, folder: Path) -> None:
    """Into a `folder` that exists."""
    placed = (
        pair for pair in zip(stamps.tolist(), solution.map_from_cameras, strict=True) if np.isfinite(pair[1]).all()
    )
    lines = [tum_line(stamp, pose) for stamp, pose in sorted(placed, key=lambda pair: pair[0])]
    (folder / TRAJECTORY_FILE).write_text(TUM_HEADER + "".join(lines))
    for name, correction in solution.corrections.items():
        suffix = "-" + re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_") if len(solution.corrections) > 1 else ""
        _write_correction(correction, folder, suffix)


def _write_correction(correction: Correction, folder: Path, suffix: str) -> None:
    """ROS reads 1e-06 as text, and refuses a list that mixes whole numbers with others, hence the fixed point."""
    parameters = []
    if correction.camera:
        write_calibration(path := folder / f"camera{suffix}.yaml", correction.camera)
        if correction.time_shift:
            path.write_text(f"{path.read_text()}timeshift_cam_imu: {correction.time_shift:.9f}\n")
        # The calibration is of the images as they came, even if they were rectified.
        parameters += [f"source.calibration: {path.name}", "source.rectified: false"]
    if correction.base_from_camera is not None:
        write_mounting(folder / f"mounting{suffix}.txt", correction.base_from_camera)
        values = ", ".join(f"{value:.6f}" for value in mounting_values(correction.base_from_camera))
        parameters.append(f"source.mounting: [{values}]")
    if correction.time_offset is not None:
        parameters.append(f"time_offset: {correction.time_offset:.4f}")
    if parameters:
        lines = "".join(f"    {line}\n" for line in parameters)
        head = "# Launch with extra_params_file:=THIS_FILE\n/**:\n  ros__parameters:\n"
        (folder / f"robot{suffix}.yaml").write_text(head + lines)
