"""How estimated poses compare with true ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from duskloc.geometry import Pose, separation

# Metres and degrees. A pose is fine or usable within both, and wrong beyond either.
FINE, USABLE, WRONG = (0.10, 5.0), (0.25, 10.0), (0.50, 15.0)


@dataclass(frozen=True)
class Score:
    frames: int  # those that have a true pose, whether or not they could be read or localized
    published: int
    fine: float  # percent of `frames`
    usable: float
    wrong: int
    median_cm: float | None  # these four are over published poses
    median_deg: float | None
    mean_cm: float | None
    p95_cm: float | None


def pose_errors(estimated: Sequence[Pose | None], true: Sequence[Pose | None]) -> tuple[np.ndarray, np.ndarray]:
    """(N,) metres and (N,) degrees; NaN where either pose is missing."""
    metres, radians = separation(stack_poses(estimated), stack_poses(true))
    return metres, np.degrees(radians)


def stack_poses(poses: Sequence[Pose | None]) -> Pose:
    """(N, 4, 4), NaN where a pose is missing."""
    return np.array([np.full((4, 4), np.nan) if pose is None else pose for pose in poses]).reshape(-1, 4, 4)


def within(metres: np.ndarray, degrees: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    return (metres <= limits[0]) & (degrees <= limits[1])


def is_wrong(metres: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    return (metres > WRONG[0]) | (degrees > WRONG[1])


def score(estimated: Sequence[Pose | None], true: Sequence[Pose | None]) -> Score:
    """One entry a frame in each. A frame with no estimate is a miss; one with no truth cannot be judged."""
    metres, degrees = pose_errors(estimated, true)
    frames, published = sum(pose is not None for pose in true), np.isfinite(metres)
    centimetres = 100 * metres[published]

    def percent(limits: tuple[float, float]) -> float:
        return round(100 * int(within(metres, degrees, limits).sum()) / max(frames, 1), 1)

    counts = frames, len(centimetres), percent(FINE), percent(USABLE), int(is_wrong(metres, degrees).sum())
    if not published.any():
        return Score(*counts, None, None, None, None)
    return Score(
        *counts,
        median_cm=round(float(np.median(centimetres)), 1),
        median_deg=round(float(np.median(degrees[published])), 2),
        mean_cm=round(float(centimetres.mean()), 1),
        p95_cm=round(float(np.percentile(centimetres, 95)), 1),
    )
