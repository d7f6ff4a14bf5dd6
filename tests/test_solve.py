"""A right map from a survey with a fault, or with odometry alone."""

from dataclasses import replace
from itertools import accumulate

import numpy as np
import pytest
from ruamel.yaml import YAML

from duskloc import Config, DusklocError, Map, load_config, sim
from duskloc.calibration import Calibration, write_calibration
from duskloc.features import Extractor
from duskloc.geometry import advance, interpolate, invert, planar_pose, separation
from duskloc.keypoints.view import View
from duskloc.localize import Localizer
from duskloc.mapping.solve import Drive, solve, write_solution
from duskloc.mapping.solve.graph import close_loops
from duskloc.mapping.solve.linear import Normal, Posterior, block_rows
from duskloc.mapping.solve.loops import Loop
from duskloc.monitor import CalibrationMonitor
from duskloc.score import stack_poses
from duskloc.sequences import open_sequence, write_tum
from duskloc.sequences.poses import mounting_pose, read_trajectory

CONFIG = Config()
CROOKED = advance(np.eye(4), np.array([0.02, 0, -0.03, *np.radians([-1.5, 2, 0])]))


@pytest.fixture(scope="module")
def samples(survey_folder):
    return list(open_sequence(survey_folder, truth=True))


@pytest.fixture(scope="module")
def drive(samples):
    return described(samples)


def described(samples):
    features = [*map(Extractor(CONFIG), (sample.frame for sample in samples))]
    poses = (stack_poses([getattr(s, f"{frame}_from_camera") for s in samples]) for frame in ("map", "odom", "base"))
    stamps, places = np.array([s.stamp for s in samples]), np.array([each.place for each in features])
    return Drive(stamps, [[*map(View, features)]], places, [None] * len(samples), *poses)


def reposed(drive, change):
    return replace(
        drive, map_from_cameras=change(drive.map_from_cameras), odom_from_cameras=change(drive.odom_from_cameras)
    )


def without(drive, name):
    return replace(drive, **{name: np.full((len(drive), 4, 4), np.nan)})


def through(drive, **lens):
    views = [View(replace(v.features, camera=replace(v.features.camera, **lens))) for v in drive.scales[0]]
    return replace(drive, scales=[views])


def later(poses, share):
    return np.array([interpolate(*pair, share) for pair in zip(poses, [*poses[1:], poses[-1]], strict=True)])


def drifted(drive, shares, metres):
    errors = np.array([planar_pose(0.8 * metres * s, 0.6 * metres * s, 0.08 * metres * s) for s in shares])
    return replace(drive, map_from_cameras=errors @ drive.map_from_cameras)


def assert_mended(solution, drive, kinds, metres=0.015):
    assert [(finding.kind, finding.mended) for finding in solution.findings] == [(kind, True) for kind in kinds]
    errors = np.median(separation(solution.map_from_cameras, drive.map_from_cameras), 1)
    assert errors[0] < metres and errors[1] < max(np.radians(0.3), metres / 4)


def test_a_clean_survey_stays_as_it_is(drive):
    solution = solve(drive, CONFIG)
    assert_mended(solution, drive, [], metres=0.001)
    assert solution.cameras[0] == drive.scales[0][0].features.camera and solution.doubt[0] < 0.005


def test_exact_poses_of_turns_on_scattered_spots_are_not_moved(building):
    spots = np.random.default_rng(0).permutation(sim.grid(building, (1.3, 1.5)))[:6]
    stops = np.array([planar_pose(*spot, yaw) for spot in spots for yaw in np.radians(range(0, 360, 40))])
    photographs = described(list(sim.Recording(building, stops, sim.pinhole(320, 240))))
    assert_mended(solve(photographs, CONFIG), photographs, [], metres=0.001)


@pytest.mark.parametrize(("metres", "has_odometry"), [(0.4, True), (-0.11, True), (-0.4, False), (1.5, False)])
def test_drift_is_taken_out_backwards_from_a_jump(drive, metres, has_odometry):
    steps = np.arange(len(drive))
    spoiled = drifted(drive, np.where(steps < 28, steps / 28, 0), metres)
    solution = solve(spoiled if has_odometry else without(spoiled, "odom_from_cameras"), CONFIG)
    assert_mended(solution, drive, ["jump"], metres=0.02 + 0.015 * abs(metres))
    assert "14.0 s" in solution.findings[0].line


def test_poses_that_leap_off_and_come_back_leave_the_rest_alone(drive):
    steps = np.arange(len(drive))
    assert_mended(solve(drifted(drive, (steps > 12) & (steps < 28), 0.3), CONFIG), drive, ["jump", "jump"])


@pytest.mark.parametrize("steps", [1, 4])
def test_a_lift_is_no_jump_and_a_leap_of_metres_is_only_flagged(drive, steps):
    for axis, expected in (2, []), (0, [("jump", False)]):
        given = drive.map_from_cameras.copy()
        given[:, axis, 3] += 3.5 * ((np.arange(len(drive)) - 20) / (steps if axis else 1)).clip(0, 1)
        solution = solve(replace(drive, map_from_cameras=given), CONFIG)
        assert [(finding.kind, finding.mended) for finding in solution.findings] == expected
        assert separation(solution.map_from_cameras, given)[0].max() < 0.02


def test_a_jump_of_odometry_does_not_move_the_given_poses(drive):
    odometry = drive.odom_from_cameras.copy()
    odometry[30:, 0, 3] += 0.3
    assert_mended(solve(replace(drive, odom_from_cameras=odometry), CONFIG), drive, [], metres=0.002)


def test_drift_with_no_jump_is_flagged(drive):
    findings = solve(drifted(drive, np.linspace(0, 1, len(drive)), 0.6), CONFIG).findings
    assert ("disagreement", False) in [(finding.kind, finding.mended) for finding in findings]


def test_the_robot_gets_its_true_lens_mounting_and_delay(drive, tmp_path):
    true = drive.scales[0][0].features.camera
    spoiled = reposed(through(drive, fx=0.96 * true.fx, fy=0.96 * true.fy), lambda poses: later(poses, 0.2) @ CROOKED)
    write_calibration(kalibr := tmp_path / "kalibr.yaml", true)
    kalibr.write_text(kalibr.read_text() + "timeshift_cam_imu: 0.02\n")
    config = load_config("default", {"source": {"calibration": kalibr}})
    solution = solve(replace(spoiled, base_from_cameras=drive.base_from_cameras @ CROOKED), config)
    assert_mended(solution, drive, ["focal", "mounting", "delay"])
    write_solution(solution, drive.stamps, tmp_path)
    robot = YAML(typ="safe").load(tmp_path / "robot.yaml")["/**"]["ros__parameters"]
    calibration = Calibration.from_file(tmp_path / robot["source.calibration"])
    assert calibration.raw.fx == pytest.approx(true.fx, rel=0.004) and calibration.time_shift == 20_000_000
    assert np.less(separation(mounting_pose(robot["source.mounting"]), sim.MOUNTING), (0.015, 0.005)).all()
    assert robot["time_offset"] == pytest.approx(-0.1, abs=0.01)


def test_a_wrong_distortion_is_mended_or_else_flagged(drive):
    spoiled = through(drive, distortion=(0.12, 0, 0, 0, 0))
    solution = solve(spoiled, CONFIG)
    assert "distortion" in [finding.kind for finding in solution.findings]
    assert solution.cameras[0].distortion[0] == pytest.approx(0, abs=0.02)
    unmended = solve(spoiled, load_config("default", {"mapping": {"refine_poses": False}}))
    assert unmended.findings and not any(finding.mended for finding in unmended.findings)
    assert (unmended.map_from_cameras == drive.map_from_cameras).all() and unmended.cameras[0].distortion[0] == 0.12


def test_each_of_two_cameras_has_its_own_faults(building, drive):
    backward = planar_pose(0, 0, np.pi) @ sim.MOUNTING
    rear = list(sim.survey(building, sim.pinhole(320, 240, 80), base_from_camera=backward))[:30]
    extract = Extractor(CONFIG)
    views = [View(extract(replace(sample.frame, camera_name="rear"))) for sample in rear]
    front, truth = drive.only(np.arange(30)), np.array([s.map_from_camera for s in rear])
    bases = front.odom_from_cameras @ invert(sim.MOUNTING)
    both = Drive(
        np.tile(front.stamps, 2),
        [[*front.scales[0], *views]],
        np.vstack([front.places, [view.features.place for view in views]]),
        [None] * 60,
        np.vstack([front.map_from_cameras, truth @ CROOKED]),
        np.vstack([front.odom_from_cameras, bases @ backward @ CROOKED]),
        np.vstack([front.base_from_cameras, [backward @ CROOKED] * 30]),
    )
    solution = solve(both, CONFIG)
    assert_mended(solution, replace(both, map_from_cameras=np.vstack([front.map_from_cameras, truth])), ["mounting"])
    assert "rear" in solution.findings[0].line and solution.corrections[""].base_from_camera is None


def test_a_map_needs_no_more_than_odometry(cli, samples, tmp_path):
    write_tum(tmp_path / "day", [replace(sample, map_from_camera=None) for sample in samples])
    outcome = cli("map", "build", tmp_path / "day", tmp_path / "map", "--threads", 1)
    assert "odometry" in outcome.out and "first pose" in outcome.out
    trajectory = read_trajectory(next((tmp_path / "map").rglob("trajectory.tum")))[0]
    truth = np.array([sample.map_from_camera for sample in samples if sample.stamp in trajectory.stamps])
    truth = sim.MOUNTING @ invert(truth[0]) @ truth
    truth[:, :2, 3] *= 1.02  # as the wheels measure
    metres, radians = separation(np.array([*trajectory.poses]), truth)
    assert metres[0] < 0.01 and metres.max() < 0.06 and radians.max() < np.radians(1)

    (tmp_path / "day/odometry.txt").unlink()
    assert "odometry.txt" in cli("map", "build", tmp_path / "day", tmp_path / "other", fails=True).error


def test_a_run_is_aligned_to_the_map_with_or_without_poses(drive, map_folder):
    map_, part = Map.open(map_folder), drive.only(np.arange(5, 30))
    assert_mended(solve(drifted(part, np.ones(len(part)), -0.3), CONFIG, map_), part, ["offset"], metres=0.005)
    assert_mended(solve(without(part, "map_from_cameras"), CONFIG, map_), part, ["odometry"], metres=0.005)
    with pytest.raises(DusklocError, match="cannot be tied"):
        solve(without(part.only(np.arange(4)), "map_from_cameras"), CONFIG, map_)


@pytest.mark.parametrize("seed", range(3))
def test_look_alike_places_close_no_loops(seed):
    """Two laps of a ring. Every place also matches, just as well, the one 2 m before it and the one opposite."""
    rng, lap = np.random.default_rng(seed), 150
    step, deviations = planar_pose(0.25, 0, 2 * np.pi / lap), np.array([0.01, 0.002])
    truth = np.array([*accumulate([step] * (2 * lap - 1), np.matmul, initial=np.eye(4))])
    steps = [step @ planar_pose(*rng.normal(0, deviations[[0, 0, 1]] / 2)) for _ in truth[1:]]
    loops = [
        Loop(end - back, end, np.eye(4), np.array([0.03, 0.01]), 1.0, None)
        for back in (lap, lap + 8, 8, lap // 2)
        for end in range(back, 2 * lap)
    ]
    drifting = np.array([*accumulate(steps, np.matmul, initial=np.eye(4))])
    poses, closed = close_loops(drifting, np.tile(deviations, (len(steps), 1)), loops)
    assert {loop.end - loop.start for loop in closed} == {lap}
    assert separation(poses[:lap], poses[lap:])[0].max() < 0.05 and separation(poses, truth)[0].max() < 0.25


def test_the_posterior_is_that_of_dense_algebra():
    rng = np.random.default_rng(0)
    parts = [(rng.integers(20, size=200), rng.normal(size=(200, 3, 6))) for _ in range(2)]
    jacobian, residuals = block_rows(20, *parts), rng.normal(size=600)
    posterior, dense = Posterior(Normal.of(jacobian, residuals), 18), jacobian.toarray()
    assert posterior.step.ravel() == pytest.approx(-np.linalg.lstsq(dense, residuals, rcond=None)[0])
    assert np.mean((dense @ posterior.errors().reshape(-1, 120).T) ** 2) == pytest.approx(120 / 600, rel=0.1)


def test_a_robot_is_told_of_a_wrong_lens_mounting_or_delay(drive, map_folder):
    map_, true = Map.open(map_folder), drive.scales[0][0].features.camera
    localizer = Localizer(map_, load_config("default", {"localize": {"mode": "single"}}))

    def fixes(drive):
        return [(view.features, localizer(view.features).fix) for view in drive.scales[0]]

    def warnings(fixed, odometry):
        monitor = CalibrationMonitor(map_)
        for (features, fix), pose in zip(fixed, odometry, strict=True):
            monitor(features, fix, pose)
        return monitor.warnings()

    right, odometry = fixes(drive), drive.odom_from_cameras
    assert not warnings(right, odometry)
    assert list(warnings(right, odometry @ CROOKED)) == ["mounting"]
    assert "late" in warnings(right, later(odometry, 0.3))["delay"]
    assert "too long" in warnings(fixes(through(drive, fx=1.04 * true.fx, fy=1.04 * true.fy)), odometry)["calibration"]
