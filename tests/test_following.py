"""At camera rate, keypoints are followed by optical flow between the frames that are described."""

from dataclasses import replace

import numpy as np
import pytest

from duskloc import Map, Pipeline, State, load_config, sim
from duskloc.geometry import separation
from duskloc.score import pose_errors

CAMERA = sim.pinhole(320, 240)


@pytest.fixture(scope="module")
def drive(building):
    return list(sim.drive(building, CAMERA, light="dim", frames=45))


def described(pipeline, samples):
    return [number for number, sample in enumerate(samples) if not pipeline.follow(sample.frame).followed_from]


def errors(estimates, samples):
    return pose_errors([each.map_from_camera for each in estimates], [each.map_from_camera for each in samples])[0]


def test_few_frames_of_a_drive_are_described_and_fewer_still_at_a_standstill(pipeline, building, drive):
    standing = sim.Recording(building, sim.drive(building).map_from_bases[[0] * 45], CAMERA, light="dim")
    moving = described(pipeline, drive)
    assert moving[:3] == [0, 1, 2] and 6 <= len(moving) <= 12 and np.diff(moving).max() <= 11
    assert described(pipeline, standing) == [0, 1, 2, 32]


@pytest.mark.parametrize("changes", [{"localize": {"mode": "single"}}, {"features": {"follow": False}}])
def test_every_frame_is_described_when_asked(map_folder, drive, changes):
    assert described(Pipeline(Map.open(map_folder), load_config("default", changes)), drive[:6]) == [*range(6)]


def test_a_slow_camera_and_another_view_are_described_at_once(pipeline, building, drive):
    elsewhere = replace(drive[4], frame=replace(sim.drive(building, CAMERA)[250].frame, stamp=drive[4].stamp))
    assert described(pipeline, [*drive[:4], elsewhere, *drive[5:10]]) == [0, 1, 2, 4, 5, 6]
    assert described(pipeline, drive[::8]) == [*range(6)]


@pytest.mark.parametrize("odometry", [True, False])
def test_every_followed_frame_has_a_fix_of_its_own(pipeline, drive, odometry):
    estimates = [pipeline(s.frame, s.odom_from_camera if odometry else None) for s in drive]
    assert {each.state for each in estimates} == {State.TRACKING} and errors(estimates, drive).max() < 0.03
    assert errors([each.fix for each in estimates], drive).max() < 0.04
    assert min(each.fix.inliers for each in estimates) >= 10


@pytest.mark.parametrize("factor", [0, 1.8])
def test_wheels_that_slip_between_described_frames_do_not_drag_the_pose(pipeline, drive, factor):
    samples = sim.faults.slip(drive, 8, 38, factor)
    metres = errors([pipeline(s.frame, s.odom_from_camera) for s in samples], samples)
    assert np.nanmax(metres) < 0.12 and np.isfinite(metres).mean() > 0.9


def test_wheels_that_spin_while_the_robot_stands_off_the_map_end_the_pose(pipeline, drive):
    unmapped = sim.Building(seed=5)
    standing = sim.Recording(unmapped, sim.drive(unmapped).map_from_bases[[0] * 45], CAMERA, light="dim")
    far_away = standing[0].map_from_camera.copy()
    far_away[0, 3] += 100
    pipeline.localize.set_pose(far_away, 1e-4 * np.eye(6))
    poses = [pipeline(s.frame, d.odom_from_camera).map_from_camera for s, d in zip(standing, drive, strict=True)]
    assert poses[0] is not None and max(separation(pose, far_away)[0] for pose in poses if pose is not None) < 0.3


def test_the_wheels_carry_on_when_a_described_frame_never_arrives(pipeline, drive):
    features = [pipeline.follow(sample.frame) for sample in drive]
    dropped = [number for number, each in enumerate(features) if not each.followed_from][3]
    kept = [number for number in range(len(drive)) if number != dropped]
    estimates = [pipeline.localize(features[number], drive[number].odom_from_camera) for number in kept]
    assert estimates[dropped].state is State.COASTING and estimates[-1].state is State.TRACKING
    assert errors(estimates, [drive[number] for number in kept]).max() < 0.04


def test_a_localizer_in_single_mode_takes_followed_frames_alone(pipeline, map_folder, drive):
    single = Pipeline(Map.open(map_folder), load_config("default", {"localize": {"mode": "single"}})).localize
    features = [pipeline.follow(sample.frame) for sample in drive[:5]]
    assert features[4].followed_from and errors([single(features[4])], drive[4:5]).max() < 0.05
