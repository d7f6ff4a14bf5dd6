"""From a recording's keyframes to poses and calibrations that agree with its images."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from duskloc.calibration import Calibration
from duskloc.camera import Camera
from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.geometry import Pose, invert, make_pose, separation
from duskloc.keypoints.matching import stored_descriptors
from duskloc.keypoints.view import View
from duskloc.mapping.partners import choose_partners
from duskloc.mapping.solve import findings
from duskloc.mapping.solve.bundle import KEYPOINT_NOISE, Optics
from duskloc.mapping.solve.chain import neighbours
from duskloc.mapping.solve.diagnose import pose_disagreement
from duskloc.mapping.solve.drive import Correction, Drive, Finding, Solution
from duskloc.mapping.solve.solver import Solver
from duskloc.mapping.solve.unknowns import Setting, with_lens
from duskloc.mapping.solve.write import write_solution
from duskloc.maps import Map
from duskloc.maps.lazy import Lazy
from duskloc.transforms import SECOND

__all__ = ["Correction", "Drive", "Finding", "Solution", "solve", "write_solution"]

_ADDS_UP = 2.0  # the localizer takes a map to be off by about so many times its doubt between neighbours
_METRES_A_RADIAN = 2.3  # laser SLAM is good to about 2 cm and 0.5°
_NEGLIGIBLE = [[0.001], [0.0001]]  # metres and radians: the images cannot tell such a pose from the given one
_VAGUEST = 0.15  # metres: the standard deviation up to which a keyframe with no given pose joins a map


def solve(drive: Drive, config: Config, onto: Map | None = None) -> Solution:
    """With `onto`, the poses are in that map's frame, and a drive that cannot be tied to it is refused.

    A keyframe that cannot be placed there beyond doubt gets a pose of NaN.
    """
    order = np.argsort(drive.stamps, kind="stable")
    drive, back = drive.only(order), np.argsort(order)
    optics, is_posed = Optics.of(drive.scales[-1]), bool(np.isfinite(drive.map_from_cameras).all())
    recorded = drive.map_from_cameras if is_posed else drive.odom_from_cameras
    if not np.isfinite(recorded).all():
        raise DusklocError("a map needs a pose for each keyframe, in the map or by odometry")
    doubt = _disagreement(drive.scales[0], recorded, drive.places, optics)
    if len(drive) < 2 and onto and not is_posed:
        raise DusklocError("this drive cannot be tied to the map beyond doubt: the camera hardly moved")
    as_recorded = Solution(recorded[back], [optics.cameras[number] for number in optics.numbers[back]], doubt)
    if len(drive) < 2:
        return as_recorded

    solver = Solver(drive, optics, config)
    solver.follow_the_chain()
    solver.close_loops(onto)
    solver.adjust_everything()

    poses, lines, corrections = solver.unknowns.poses.copy(), list(findings.of_poses(solver)), {}
    poses[:, :3, 3] += solver.origin
    if is_posed:
        is_right = np.less(separation(poses, recorded), _NEGLIGIBLE).all(0)
        poses[is_right] = recorded[is_right]
    elif not onto:
        poses = _first_frame(solver, drive) @ poses
    elif (is_vague := solver.deviations()[:, 0] > _VAGUEST).any():
        poses[is_vague] = np.nan
        line = f"{is_vague.sum()} keyframes are left out: they are too far from any place that the map knows"
        lines.append(Finding("odometry", f"{line}; drive back to one sooner"))
    for owner, name in enumerate(optics.names):
        own = np.flatnonzero(solver.unknowns.owners == owner)
        camera = optics.cameras[Counter(optics.numbers[own]).most_common(1)[0][0]]
        recorded_as = camera, drive.base_from_cameras[own[0]], config.source.time_offset
        more, correction = findings.of_camera(solver, owner, name, *recorded_as)
        corrections[name] = replace(correction, time_shift=_time_shift(config, name))
        lines += more
    if is_posed and not config.mapping.refine_poses:
        return replace(as_recorded, findings=[*map(findings.left_alone, lines)])
    lenses = solver.unknowns.settings[Setting.LENS, optics.owners]
    solved = [*map(with_lens, optics.cameras, lenses)]
    cameras, given_views = [solved[number] for number in optics.numbers], drive.scales[0]
    views = Lazy(len(drive), lambda k: _through(cameras[k], given_views[k]))
    doubt = np.maximum(_disagreement(views, solver.unknowns.poses, drive.places, optics), solver.doubt() / _ADDS_UP)
    return Solution(poses[back], [cameras[k] for k in back], doubt, lines, corrections)


def _through(camera: Camera, view: View) -> View:
    """The same keypoints, still without those that travel with the camera."""
    descriptors = stored_descriptors(view.descriptors)
    return View(replace(view.features, camera=camera, keypoints=view.pixels, descriptors=descriptors))


def _disagreement(views: Sequence[View], poses: Pose, places: np.ndarray, optics: Optics) -> np.ndarray:
    """Metres and radians between neighbours. Poses that cannot be right, as by a misread convention, are refused."""
    pixels = pose_disagreement(views, neighbours(optics.of_keyframes), poses)
    if pixels is None:
        pixels = pose_disagreement(views, choose_partners(poses, places), poses) or 0.0
    return np.sqrt(max(pixels**2 - KEYPOINT_NOISE**2, 0)) / views[0].focal * np.array([_METRES_A_RADIAN, 1])


def _time_shift(config: Config, name: str) -> float:
    source = config.source
    for camera in (name, source.camera, source.image_topic) if source.calibration else ():
        with suppress(DusklocError):  # a Kalibr chain that does not know the camera by this name
            return Calibration.from_file(source.calibration, camera).time_shift / SECOND  # type: ignore[arg-type]
    return 0.0


def _first_frame(solver: Solver, drive: Drive) -> Pose:
    """`map_from_solved` for a map that starts at the base's first pose and is level with the floor.

    Without the mounting, it starts at the camera and has odometry's axes.
    """
    odometry = solver.problem.odometry
    assert odometry is not None
    solved = odometry.expected(solver.unknowns)[0]
    if not np.isfinite(drive.base_from_cameras).all():
        return make_pose(odometry.poses[0, :3, :3], np.zeros(3)) @ invert(solved[0])
    up = np.einsum("kij,kj->i", solved[:, :3, :3], odometry.poses[:, 2, :3])  # one pose may be on a bump
    across = np.cross(up, solved[0, :3, 0])
    axes = np.column_stack([np.cross(across, up), across, up])
    return invert(make_pose(axes / np.linalg.norm(axes, axis=0), solved[0, :3, 3]))
