"""Seeded properties of poses, of the pose solver and of matching."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from duskloc import geometry
from duskloc.keypoints.matching import mutual, rolled, similar_pairs, stored_descriptors, unit_descriptors
from duskloc.localize.pnp import Correspondences, information, linearize, project, ransac, ransac_near, refine

pytestmark = pytest.mark.parametrize("seed", range(10))


def random_pose(rng, reach=5.0):
    return geometry.make_pose(Rotation.from_quat(rng.normal(size=4)).as_matrix(), rng.uniform(-reach, reach, 3))


def seen_points(rng, pose, count=120, noise=0.0):
    local = np.column_stack([rng.uniform(-0.5, 0.5, (count, 2)), np.ones(count)]) * rng.uniform(1, 5, (count, 1))
    positions = geometry.transform(pose, local)
    points = project(pose, positions, 260) + rng.normal(0, noise, (count, 2))
    return Correspondences(points, positions, np.zeros((count, 3)), 260)


def test_poses_survive_round_trips(seed):
    rng = np.random.default_rng(seed)
    first, second = random_pose(rng), random_pose(rng)
    assert np.allclose(first @ geometry.invert(first), np.eye(4))
    assert np.allclose(geometry.pose_from_tum(geometry.tum_from_pose(first)), first)
    assert np.allclose(geometry.advance(second, geometry.difference(first, second)), first)


def test_interpolation_divides_distance_and_angle(seed):
    rng = np.random.default_rng(seed)
    first, second = random_pose(rng), random_pose(rng)
    part = geometry.separation(first, geometry.interpolate(first, second, 0.3))
    assert np.allclose(part, 0.3 * np.array(geometry.separation(first, second)))


def test_a_covariance_moves_as_the_errors_do(seed):
    rng = np.random.default_rng(seed)
    source, source_from_target, error = random_pose(rng), random_pose(rng), rng.normal(0, 1e-4, 6)
    target = source @ source_from_target
    moved = geometry.difference(geometry.advance(source, error) @ source_from_target, target)
    covariance = geometry.move_covariance(np.outer(error, error), source, target)
    assert np.allclose(covariance, np.outer(moved, moved), atol=1e-9)


def test_the_pose_is_found_among_outliers_far_from_the_origin(seed):
    rng = np.random.default_rng(seed)
    pose = random_pose(rng, reach=1e6)
    matches = seen_points(rng, pose, noise=0.5)
    matches.points[1::2] = rng.uniform(-130, 130, (60, 2))
    found = refine(ransac(matches), matches, (3, 2, 1, 1))
    metres, radians = geometry.separation(found, pose)
    assert metres < 0.02 and radians < 0.006


def test_the_pose_is_found_among_outliers_near_a_guess(seed):
    rng = np.random.default_rng(seed)
    pose = random_pose(rng, reach=1e6)
    matches = seen_points(rng, pose, noise=0.5)
    guess = geometry.advance(pose, rng.uniform(-1, 1, 6) * np.repeat([0.08, 0.04], 3))
    matches.points[1::2] = project(guess, matches.positions[1::2], matches.focal) + rng.uniform(-30, 30, (60, 2))
    assert np.mean(matches.errors(ransac_near(guess, matches, None))[::2] < 5) > 0.9


def test_the_information_predicts_the_scatter(seed):
    rng = np.random.default_rng(seed)
    pose, surprises = random_pose(rng), []
    for _ in range(40):
        matches = seen_points(rng, pose, noise=1.0)
        found = refine(pose, matches, (100, 100))
        error = geometry.difference(found, pose)
        surprises.append(error @ information(linearize(found, matches)[1], 1) @ error)
    assert 4 < np.mean(surprises) < 8  # a chi-square of 6 degrees


def test_mutual_matching_finds_a_shuffle_once_each(seed):
    rng = np.random.default_rng(seed)
    vectors, order = rng.normal(size=(50, 64)).astype(np.float32), rng.permutation(50)
    first = unit_descriptors(stored_descriptors(vectors))
    rows, columns, _ = mutual(*similar_pairs(first, np.vstack([first[order], first[order]]), 0.2))
    assert list(rows) == list(range(50)) and list(order[columns % 50]) == list(rows)


def test_rolls_add_up(seed):
    rng = np.random.default_rng(seed)
    descriptors, (first, second) = rng.normal(size=(5, 64)).astype(np.float32), rng.uniform(-3, 3, 2)
    assert np.allclose(rolled(rolled(descriptors, first), second), rolled(descriptors, first + second), atol=1e-5)
