"""Watches a robot's fixes for signs of a wrong calibration, mounting or delay. It names them, and changes nothing."""

from collections import defaultdict, deque
from dataclasses import dataclass

import numpy as np

from duskloc.camera import Camera
from duskloc.geometry import Pose, difference, invert, separation, skew, transform
from duskloc.maps import Map
from duskloc.types import Features, Fix, Frame

_REMEMBERED, _FEWEST = 200, 15  # views of one camera
_APART = (0.2, np.radians(8))  # metres or radians between the views that count
_LONGEST_STEP, _LONGEST_PAUSE = 1.5, 1.0  # metres between two views, and seconds between two frames
_INLIERS = 80
_SURE = 5.0  # standard deviations
_FOCAL, _BEND, _METRES, _RADIANS, _SECONDS = 0.008, 0.012, 0.04, np.radians(1), 0.03  # smaller faults are not named
# How wrong each is apt to be. After the mounting and the delay come odometry's scale, turn scale and veer.
_LIKELY_LENS = np.array([0.1, 0.3])
_LIKELY_MOTION = np.array([0.05] * 3 + [0.1] * 3 + [0.3, 0.1, 0.1] + [0.03] * 3)

Equations = tuple[np.ndarray, np.ndarray]  # (R, N) and (R,), each row of about unit deviation


class CalibrationMonitor:
    """Call it with every frame, and read `warnings` now and then. Its time and memory are bounded."""

    def __init__(self, map_: Map) -> None:
        self._map, self._cameras = map_, defaultdict[str, _Evidence](_Evidence)

    def __call__(self, frame: Frame | Features, fix: Fix | None, odom_from_camera: Pose | None) -> None:
        if self._map.landmarks is None or (camera := self._map.calibrated(frame.camera, frame.camera_name)) is None:
            return
        evidence = self._cameras[frame.camera_name]
        evidence.follow(_Moment(frame.stamp / 1e9, fix, odom_from_camera))
        if fix and fix.inliers >= _FEWEST and _has_moved(evidence.viewpoint, fix.map_from_camera):
            evidence.viewpoint, evidence.reach = fix.map_from_camera, min(_reach(camera), 1)
            evidence.lens.append(_lens_equations(fix, camera, self._map))

    def warnings(self) -> dict[str, str]:
        """A sentence for each of `calibration`, `mounting` and `delay` that seems to be wrong."""
        found = defaultdict[str, list[str]](list)
        for name, evidence in list(self._cameras.items()):
            for kind, line in evidence.verdict().items():
                found[kind].append(f"camera {name}: {line}" if len(self._cameras) > 1 else line)
        return {kind: ". ".join(lines) for kind, lines in found.items()}


@dataclass(frozen=True, eq=False)
class _Moment:
    seconds: float
    fix: Fix | None
    odometry: Pose | None


class _Evidence:
    """Of one camera."""

    def __init__(self) -> None:
        self.lens, self.motion = deque[Equations](maxlen=_REMEMBERED), deque[Equations](maxlen=_REMEMBERED)
        self.viewpoint: Pose | None = None
        self.reach = 1.0
        self._recent = deque[_Moment](maxlen=3)
        self._start: tuple[Fix, Pose, np.ndarray] | None = None  # with its odometry and velocity

    def follow(self, moment: _Moment) -> None:
        """Works a frame behind, so that it knows the velocity at each fix."""
        self._recent.append(moment)
        before, now, after = self._recent if len(self._recent) == 3 else (moment,) * 3
        span = after.seconds - before.seconds
        if (
            before.odometry is None
            or now.odometry is None
            or after.odometry is None
            or not 0 < span < 2 * _LONGEST_PAUSE
        ):
            self._start = None
        elif now.fix and _has_moved(self._start and self._start[1], now.odometry):
            velocity = (_twist(now.odometry, after.odometry) - _twist(now.odometry, before.odometry)) / span
            end = now.fix, now.odometry, velocity
            if self._start and separation(self._start[1], now.odometry)[0] < _LONGEST_STEP:
                self.motion.append(_motion_equations(self._start, end))
            self._start = end

    def verdict(self) -> dict[str, str]:
        found = {}
        (focal, k1), is_sure = _fit(list(self.lens), _LIKELY_LENS)
        if is_sure[1] and abs(k1) * self.reach**3 > _BEND:
            found["calibration"] = f"the lens's distortion seems wrong, by {k1:+.2f} or more in k1: calibrate it"
        elif is_sure[0] and abs(focal) > _FOCAL:
            fault = f"too {'short' if focal > 0 else 'long'}, by {100 * abs(focal):.1f}% or more"
            found["calibration"] = f"the calibration's focal length seems {fault}: calibrate the camera"
        values, is_sure = _fit(list(self.motion), _LIKELY_MOTION)
        metres, radians = np.linalg.norm((values * is_sure)[:6].reshape(2, 3), axis=1)
        if (metres > _METRES or radians > _RADIANS) and not found:  # a wrong lens moves the fixes too
            metres, radians = np.linalg.norm(values[:6].reshape(2, 3), axis=1)
            fault = f"{100 * metres:.0f} cm and {np.degrees(radians):.1f}°"
            found["mounting"] = f"the camera's mounting seems wrong by {fault}: measure it, and correct TF"
        if is_sure[6] and abs(delay := values[6]) > _SECONDS:
            fault = f"{1000 * abs(delay):.0f} ms {'late' if delay > 0 else 'early'}"
            found["delay"] = f"the images seem stamped {fault}: to undo that delay, add {-delay:.3f} to time_offset"
        return found


def _lens_equations(fix: Fix, camera: Camera, map_: Map) -> Equations:
    """On the focal length's relative change and on k1, from the errors that no other pose would explain.

    Both come out too small, because the landmarks that fit worst are not among the inliers.
    """
    assert map_.landmarks is not None
    chosen, camera_from_map = slice(None, None, 1 + fix.inliers // _INLIERS), invert(fix.map_from_camera)
    points = transform(camera_from_map, map_.landmarks.positions[fix.landmarks[chosen]])
    plane = points[:, :2] / points[:, 2:]
    by_point = np.dstack([np.tile(np.eye(2), (len(points), 1, 1)), -plane]) / points[:, 2:, None]
    by_lens = np.dstack([plane, plane * (plane**2).sum(1, keepdims=True)])
    errors = np.nan_to_num(camera.unproject(fix.pixels[chosen]) - plane)
    spreads = map_.landmarks.spreads[fix.landmarks[chosen]] @ camera_from_map[:3, :3].T
    variances = 0.004**2 + (np.einsum("nij,nj->ni", by_point, spreads) ** 2).sum(1)
    rows = np.dstack([by_point, by_point @ skew(points), by_lens, errors]) / np.sqrt(variances)[:, None, None]
    reduced = np.asarray(np.linalg.qr(rows.reshape(-1, 9), "r"))[6:8, 6:]
    return reduced[:, :2], reduced[:, 2]


def _motion_equations(*ends: tuple[Fix, Pose, np.ndarray]) -> Equations:
    """Odometry reads the camera's true pose, a delay later, moved by the mounting's error."""
    (first, second), odometry, velocities = zip(*ends, strict=True)
    back, rolled = invert(second.map_from_camera) @ first.map_from_camera, invert(odometry[0]) @ odometry[1]
    adjoint = np.kron(np.eye(2), back[:3, :3])
    adjoint[:3, 3:] = skew(back[:3, 3]) @ back[:3, :3]
    step = -difference(back, np.eye(4))
    metres, radians = np.linalg.norm(step.reshape(2, 3), axis=1)
    by_wheels = step[:, None] * np.repeat(np.eye(2), 3, 0)
    rows = np.column_stack(
        [np.eye(6) - adjoint, velocities[1] - adjoint @ velocities[0], by_wheels, metres * np.eye(6, 3, -3)]
    )
    variances = (first.covariance + second.covariance).diagonal().reshape(2, 3).mean(1)
    deviations = np.repeat(np.sqrt(variances + np.square((0.02 * metres, 0.01 * (metres + radians)))), 3)
    return rows / deviations[:, None], difference(back @ rolled, np.eye(4)) / deviations


def _fit(equations: list[Equations], likely: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The robust least-squares values, and a mask of those that are surely not zero."""
    values = np.zeros(len(likely))
    if len(equations) < _FEWEST:
        return values, values > 0
    rows, errors = (np.array(each) for each in zip(*equations, strict=True))
    for _ in range(4):
        misses = np.sqrt(np.mean((errors - rows @ values) ** 2, 1))
        scale = 1.5 * np.median(misses) + 1e-3  # of neighbouring views, the errors are not independent
        weighted = rows / (scale**2 + misses**2)[:, None, None]
        covariance = np.linalg.inv(np.einsum("nri,nrj->ij", weighted, rows) + np.diag(likely**-2))
        values = covariance @ np.einsum("nri,nr->i", weighted, errors)
    return values, np.abs(values) > _SURE * np.sqrt(covariance.diagonal())


def _twist(origin: Pose, pose: Pose) -> np.ndarray:
    """(6,) from `origin` to `pose`, along the axes of `origin`."""
    return difference(invert(origin) @ pose, np.eye(4))


def _has_moved(start: Pose | None, pose: Pose) -> bool:
    return start is None or bool(np.greater(separation(start, pose), _APART).any())


def _reach(camera: Camera) -> float:
    """From the middle of the image to its corner, in focal lengths."""
    return float(np.hypot(camera.width, camera.height) / 2 / camera.focal)
