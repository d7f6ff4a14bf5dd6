"""A solution as files that other programs, and the robot, load."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import yaml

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
    parameters: dict[str, Any] = {}
    if correction.camera:
        write_calibration(folder / f"camera{suffix}.yaml", correction.camera)
        # The calibration is of the images as they came, even if they were rectified.
        parameters |= {"source.calibration": f"camera{suffix}.yaml", "source.rectified": False}
    if correction.base_from_camera is not None:
        write_mounting(folder / f"mounting{suffix}.txt", correction.base_from_camera)
        parameters["source.mounting"] = [
            round(float(value), 6) for value in mounting_values(correction.base_from_camera)
        ]
    if correction.time_offset is not None:
        parameters["time_offset"] = round(correction.time_offset, 4)
    if parameters:
        content = yaml.safe_dump({"/**": {"ros__parameters": parameters}})
        (folder / f"robot{suffix}.yaml").write_text(f"# Launch with extra_params_file:=THIS_FILE\n{content}")
