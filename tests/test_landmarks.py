"""Mapping from poses that are noisy, misread or of no use."""

from dataclasses import replace

import numpy as np
import pytest

from duskloc import DusklocError, Pipeline, load_config, sim
from duskloc.geometry import BODY_FROM_OPTICAL, advance, invert, planar_pose, pose_from_tum, separation, tum_from_pose
from duskloc.mapping import build_map

CAMERA = sim.pinhole(320, 240)


@pytest.fixture(scope="module")
def survey(building):
    return list(sim.survey(building, CAMERA))


def reposed(samples, change):
    return [replace(sample, map_from_camera=change(sample.map_from_camera)) for sample in samples]


def median_error(map_, samples):
    pipeline = Pipeline(map_)
    return np.median([separation(pipeline(s.frame).map_from_camera, s.map_from_camera)[0] for s in samples])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (invert, "inverted"),
        (lambda pose: pose_from_tum(tum_from_pose(pose)[[0, 1, 2, 6, 3, 4, 5]]), "w x y z"),
        (lambda pose: pose @ invert(BODY_FROM_OPTICAL), "body axes"),
        (lambda pose: pose @ np.diag([1.0, -1, -1, 1]), "OpenGL"),
    ],
)
def test_misread_poses_are_named(survey, tmp_path, change, cause):
    with pytest.raises(DusklocError, match=cause):
        build_map(reposed(survey, change), tmp_path / "map", load_config())


def test_poses_of_other_moments_are_refused(survey, tmp_path):
    poses = iter(np.random.default_rng(0).permutation([sample.map_from_camera for sample in survey]))
    with pytest.raises(DusklocError):
        build_map(reposed(survey, lambda _: next(poses)), tmp_path / "map", load_config())


def test_turning_on_the_spot_needs_depth(building, tmp_path):
    x, y = sim.loop(building)[0]
    turns = [planar_pose(x, y, yaw) for yaw in np.radians(range(0, 180, 12))]
    centred = sim.MOUNTING.copy()
    centred[0, 3] = 0
    with pytest.raises(DusklocError, match="only turned"):
        build_map(sim.Recording(building, turns, CAMERA, base_from_camera=centred), tmp_path / "flat", load_config())
    with_depth = sim.Recording(building, turns, CAMERA, base_from_camera=centred, depth=True)
    map_ = build_map(with_depth, tmp_path / "map", load_config())
    assert median_error(map_, sim.Recording(building, turns[3:6], light="dark", rate=0.1)) < 0.03


def test_laser_slam_noise_is_refined_away_in_the_given_frame(survey, building, tmp_path):
    rng = np.random.default_rng(0)
    noisy = reposed(survey, lambda pose: advance(pose, rng.normal(0, np.repeat([0.02, np.radians(0.5)], 3))))
    map_ = build_map(noisy, tmp_path / "map", load_config())
    truth = np.array([sample.map_from_camera for sample in survey if sample.stamp in map_.survey.stamps])
    given, refined = (
        np.mean(separation(poses, truth), 1) for poses in (map_.survey.map_from_cameras, map_.map_from_cameras)
    )
    assert (refined < given / 2).all()
    assert median_error(map_, sim.drive(building, rate=1)) < 0.025
    assert refined[0] / 4 < map_.landmarks.doubt[0] < 2 * refined[0]  # it stands for the error that is left


def test_a_map_far_from_its_origin_is_as_good(survey, building, tmp_path):
    """As with UTM coordinates."""
    far = planar_pose(4e5, 5e6, 1.0)
    map_ = build_map(reposed(survey, far.__matmul__), tmp_path / "map", load_config())
    assert median_error(map_, reposed(sim.drive(building, rate=1, frames=5), far.__matmul__)) < 0.02
