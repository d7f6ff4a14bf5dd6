"""The steps of solving one drive."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from duskloc.config import Config
from duskloc.geometry import Pose, invert, make_pose
from duskloc.mapping.partners import choose_partners
from duskloc.mapping.solve import anchors as anchoring
from duskloc.mapping.solve.bundle import Bundle, Optics
from duskloc.mapping.solve.chain import first_trajectory, is_steady, leaps, may_overlap, neighbours, rides
from duskloc.mapping.solve.drive import Drive
from duskloc.mapping.solve.graph import bent_towards, close_loops, drift
from duskloc.mapping.solve.jumps import Jump, find_jumps, spread
from duskloc.mapping.solve.linear import differences, sizes
from duskloc.mapping.solve.loops import VISIT, Loop, find_loops
from duskloc.mapping.solve.problem import Problem
from duskloc.mapping.solve.readings import Given, Odometry
from duskloc.mapping.solve.significance import hold_insignificant, misfit
from duskloc.mapping.solve.tracks import LONG_DRIVE, Observations, follow, match
from duskloc.mapping.solve.unknowns import Setting, Unknowns
from duskloc.maps import Map

_LEAST_DRIFT = np.array([0.01, 0.002])  # metres and radians after a metre, whatever the images claim
_LONG_STEP = np.array([0.05, 0.02])  # the same for each metre of a step that is too long to be followed
_SHARP = 1.5  # pixels of a `View`: the robust loss's width in the end
_VAGUEST_PIXEL = 4.0
_NEIGHBOURHOOD = 20  # keyframes
_WILDEST_LOOP = (1.0, 0.25)  # metres and radians by which a loop may contradict given poses


class Solver:
    """Works about `origin`, in the order of time: a drive's keyframes must be in that order."""

    def __init__(self, drive: Drive, optics: Optics, config: Config) -> None:
        self._drive, self._optics, self._config = drive, optics, config
        least = 1e-3 * np.arange(len(drive))  # stamps may repeat
        self.times = np.maximum.accumulate((drive.stamps - drive.stamps[0]) / 1e9 - least) + least
        given, odometry = drive.map_from_cameras.copy(), drive.odom_from_cameras
        has_given, has_odometry = np.isfinite(given).all(), np.isfinite(odometry).all((1, 2)).sum() > 1
        self.origin = given[:, :3, 3].mean(0) if has_given else np.zeros(3)
        given[:, :3, 3] -= self.origin
        is_ride = rides(given)
        self.leaps = leaps(given, odometry) & ~is_ride
        self._breaks = is_ride | self.leaps
        self.unknowns = Unknowns(first_trajectory(given, odometry, self.times, self._breaks), optics.of_keyframes)
        self.unknowns.hold(Setting.OFFSET)
        self._seen, self._descriptors = self._follow(given)
        self.problem = Problem(
            self.unknowns,
            Bundle(self._seen, optics),
            Given(given, self.times) if has_given else None,
            Odometry(odometry, self.times, drive.base_from_cameras, self._breaks) if has_odometry else None,
        )
        if not has_given and not self._seen.depths.any():
            self.unknowns.hold((Setting.WHEELS, ..., 0))  # nothing else tells the scale
        self.jumps: list[Jump] = []
        self.loops: list[Loop] = []
        self.anchors: list[Loop] = []

    def follow_the_chain(self) -> None:
        """Makes the trajectory right over short stretches, and finds where the given poses jump."""
        problem, unknowns, count = self.problem, self.unknowns, len(self.times)
        for _ in range(2):
            problem.bundle.fit_points(unknowns, 30)
        # Odometry is a good start. Without it, the images must be able to pull from afar, though false matches do too.
        for width in (4.5, 3, _SHARP, _SHARP) if problem.odometry else (18, 6, 3, _SHARP):
            if problem.odometry and width == _SHARP:
                problem.odometry.learn_noise(unknowns, problem.well_seen())
            for _ in range(4):  # more than one only while a step of the first trajectory is being undone
                before = unknowns.poses
                posterior = problem.adjust(width)
                moved = drift(posterior.step[None], before, np.arange(count - 1), np.arange(1, count))
                if moved[:, 0].max() < 0.05:
                    break
        self.step_deviations = drift(posterior.errors(), unknowns.poses, np.arange(count - 1), np.arange(1, count))
        if given := problem.given:
            lengths = np.linalg.norm(np.diff(unknowns.poses[:, :3, 3], axis=0), axis=1, keepdims=True)
            deviations = self.step_deviations + np.maximum(lengths - 0.5, 0) * _LONG_STEP
            deviations[self._breaks] = np.inf
            self.jumps = find_jumps(given.poses, given.expected(unknowns)[0], deviations, self._drive.odom_from_cameras)
            given.poses, given.slack = spread(given.poses, self.jumps)

    def close_loops(self, onto: Map | None) -> None:
        """Takes the drift out, and puts the drive in its frame: that of `onto`, or else of the given poses."""
        drive, problem, poses, given = self._drive, self.problem, self.unknowns.poses, self.problem.given
        views, threads = drive.scales[-1], self._config.runtime.threads
        loops = find_loops(views, drive.places, poses, problem.bundle, self._seen, self._descriptors, threads)
        if given and loops:
            starts, ends = np.array([(loop.start, loop.end) for loop in loops]).T
            apart = differences(given.poses[starts] @ [loop.start_from_end for loop in loops], given.poses[ends])
            loops = [loop for loop, size in zip(loops, sizes(apart), strict=True) if (size < _WILDEST_LOOP).all()]
        ways = sizes(differences(poses[1:], poses[:-1])) @ (1, 0.5)
        deviations = np.hypot(self.step_deviations, np.sqrt(ways + 0.01)[:, None] * _LEAST_DRIFT)
        anchors = anchoring.find_anchors(drive.scales[0], onto, self._config, self.origin) if onto else []
        anchors = anchoring.near_given(anchors, given.poses) if given else anchors
        if anchors:  # the map's frame joins the graph as a pose after the last, with a step to it that says nothing
            sure = anchoring.best_backed(anchors, poses)
            frame = poses[anchors[sure].end] @ invert(anchors[sure].start_from_end)
            poses, closed = close_loops(
                np.array([*poses, frame]), np.vstack([deviations, (1e2, 1e2)]), anchors + loops, sure
            )
            poses = invert(poses[-1]) @ poses[:-1]
        else:
            poses, closed = close_loops(poses, deviations, loops)
        self.loops = [loop for loop in closed if loop.start < len(poses)]
        self.anchors = [loop for loop in closed if loop.start == len(poses)]
        if onto and not given:
            anchoring.require_tied(self.anchors, len(anchors), poses)
        stride = 1 if len(poses) < LONG_DRIVE else 4  # neighbouring loops say much the same, and each costs memory
        distinct = {(loop.start // VISIT, loop.end // stride): loop.seen for loop in self.loops}
        problem.bundle.extend(Observations.join([self._seen[:0], *distinct.values()]))
        self.unknowns.poses = poses
        if onto and self.anchors:
            self._anchor(onto)
        elif given:
            self._place()
            targets = given.poses @ invert(given.expected(self.unknowns)[0]) @ self.unknowns.poses
            self.unknowns.poses = bent_towards(targets, self.unknowns.poses, deviations, self.loops)
        problem.is_placed = True

    def adjust_everything(self) -> None:
        """All poses, points and settings together. What the drive does not show to be wrong stays as it was given."""
        problem, unknowns = self.problem, self.unknowns
        if problem.odometry:
            problem.odometry.learn_noise(unknowns, problem.well_seen())
        self._adjust(6, 3, _SHARP)
        hold_insignificant(problem, self.errors, self._optics)
        self._place()
        self._adjust(3, _SHARP, _SHARP, is_calibrated=True)

    def deviations(self) -> np.ndarray:
        """(K, 2) metres and radians along each axis, by which the solved poses may be off in their frame."""
        return misfit(self.problem) * np.sqrt(np.mean(sizes(self.errors[:, : len(self.times)]) ** 2, 0) / 3)

    def doubt(self) -> np.ndarray:
        """The same for a typical keyframe. A map that is its own frame is only wrong where it is out of shape."""
        problem, count = self.problem, len(self.times)
        if problem.anchors:
            return np.median(self.deviations(), 0)
        if problem.given:  # their lasting errors cannot be told from those of the images
            lasting = sizes(problem.given.lasting_errors(self.unknowns)[problem.given.firm])
            return np.hypot(np.median(self.deviations(), 0), np.median(lasting, 0) / 3**0.5)
        starts = np.arange(max(count - _NEIGHBOURHOOD, 1))
        across = drift(self.errors, self.unknowns.poses, starts, np.minimum(starts + _NEIGHBOURHOOD, count - 1))
        return misfit(problem) * np.median(across, 0) / 3**0.5

    def _adjust(self, *widths: float, is_calibrated: bool = False) -> None:
        problem = self.problem
        for left, width in zip(range(len(widths), 0, -1), widths, strict=True):
            if problem.given and is_calibrated:
                # Where blur, a rolling shutter or the lens leave large errors, the images would bend good poses.
                problem.bundle.deviation = min(problem.bundle.misfit**3, _VAGUEST_PIXEL)
            if left > 1:
                problem.adjust(width)
            else:
                self.errors = problem.adjust(width).errors()
            if problem.given:
                problem.given.learn_noise(self.unknowns)

    def _place(self) -> None:
        """Moves the whole drive to where its given poses are, unless a map holds it."""
        unknowns, given = self.unknowns, self.problem.given
        if given and not self.problem.anchors:
            unknowns.poses = (
                _best_fit(given.poses[given.firm], given.expected(unknowns)[0][given.firm]) @ unknowns.poses
            )

    def _follow(self, given: Pose) -> tuple[Observations, list[np.ndarray]]:
        drive, poses, threads = self._drive, self.unknowns.poses, self._config.runtime.threads
        views, wanted = drive.scales[-1], neighbours(self.unknowns.owners)
        pairs = may_overlap(wanted, poses, self.times, self._breaks)
        matches = match(views, pairs, threads)
        is_sparse = sum(len(found) > 0 for found in matches) < len(wanted) / 2  # photographs, far apart or in no order
        if is_sparse and is_steady(given, drive.odom_from_cameras):
            self.unknowns.poses = poses = given.copy()  # partners close loops, which odometry's drift would tear
            partners = np.array(sorted({*map(tuple, choose_partners(poses, drive.places))} - {*map(tuple, pairs)}), int)
            partners = may_overlap(partners.reshape(-1, 2), poses, 0 * self.times, 0 * self._breaks)
            pairs, matches = np.vstack([pairs, partners]), matches + match(views, partners, threads)
        return follow(views, drive.depths.__getitem__, pairs, matches)

    def _anchor(self, onto: Map) -> None:
        assert onto.landmarks is not None
        seen, landmarks = anchoring.as_tracks(self.anchors)
        coarse = replace(
            self._optics, focals=self._optics.focals * self._drive.scales[0][0].focal / self._optics.focals[0]
        )
        self.problem.anchors = Bundle(seen, coarse, onto.landmarks.positions[landmarks] - self.origin)
        self.unknowns.free(Setting.WHEELS)
        if given := self.problem.given:
            self.unknowns.free(Setting.OFFSET)
            given_from_map = _best_fit(given.poses, given.expected(self.unknowns)[0])
            self.unknowns.settings[Setting.OFFSET, 0] = differences(given_from_map[None], np.eye(4)[None])[0]


def _best_fit(targets: Pose, poses: Pose) -> Pose:
    """The motion that brings `poses` nearest to `targets`."""
    turn = Rotation.from_matrix(targets[:, :3, :3] @ poses[:, :3, :3].transpose(0, 2, 1)).mean().as_matrix()
    return make_pose(turn, targets[:, :3, 3].mean(0) - turn @ poses[:, :3, 3].mean(0))
