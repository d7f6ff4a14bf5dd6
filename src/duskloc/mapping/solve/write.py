"""A solution as files that other programs, and the robot, load."""

from pathlib import Path

import numpy as np

from duskloc.mapping.solve.drive import Solution
from duskloc.sequences.poses import TUM_HEADER, tum_line

TRAJECTORY_FILE = "trajectory.tum"


def write_solution(solution: Solution, stamps: np.ndarray, folder: Path) -> None:
    """Into a `folder` that exists."""
    lines = map(tum_line, stamps.tolist(), solution.map_from_cameras)
    (folder / TRAJECTORY_FILE).write_text(TUM_HEADER + "".join(lines))
