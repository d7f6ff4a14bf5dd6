"""The filter, the odometry's check and visual odometry by themselves, on motion and landmarks that are made up."""

from functools import partial

import numpy as np
import pytest

from duskloc import Camera, Features
from duskloc.config.localize import LocalizeConfig
from duskloc.geometry import advance, deviations, difference, invert, planar_pose, separation, transform
from duskloc.keypoints.matching import stored_descriptors
from duskloc.keypoints.view import View
from duskloc.localize.filter import Filter
from duskloc.localize.odometry import Odometry
from duskloc.localize.visual_odometry import Tracks
from duskloc.sim import MOUNTING

CAMERA = Camera(320, 240, 230, 230, 160, 120)
STEP, SECONDS = planar_pose(0.1, 0, 0.02), 0.2
NOISE = np.diag(np.repeat([0.01, 0.003], 3) ** 2)
EXACT, ANY_AXIS = 1e-10 * np.eye(6), np.eye(3)


def started(covariance=NOISE):
    return Filter(np.eye(4), covariance, LocalizeConfig())


def test_the_covariance_holds_the_errors_of_noisy_wheels_and_fixes():
    surprises = []
    for rng in map(np.random.default_rng, range(30)):
        truth, filter_ = advance(np.eye(4), rng.multivariate_normal(np.zeros(6), NOISE)), started()
        for number in range(24):
            truth = truth @ STEP
            slip = rng.normal(0, np.repeat([0.02, 0.014], 3) * 0.1**0.5)
            filter_.follow(STEP @ advance(np.eye(4), slip), SECONDS, ANY_AXIS)
            if number % 5 == 0:
                fix = advance(truth @ MOUNTING, rng.multivariate_normal(np.zeros(6), NOISE))
                filter_.update(fix, NOISE, EXACT, MOUNTING)
        pose, covariance = filter_.camera(MOUNTING)
        error = difference(pose, truth @ MOUNTING)
        surprises.append(error @ np.linalg.solve(covariance, error))
    assert 3.5 < np.mean(surprises) < 8  # a chi-square of 6 degrees


def test_the_wheels_scale_and_veer_are_learned_on_the_map_and_mended_off_it():
    truth, filter_, reported = np.eye(4), started(), planar_pose(0.104, 0, 0.022)
    for number in range(440):
        truth = truth @ STEP
        filter_.follow(reported, SECONDS, ANY_AXIS)
        if number < 400:
            filter_.update(truth @ MOUNTING, NOISE, EXACT, MOUNTING)
    unmended = separation(np.linalg.matrix_power(reported, 40), np.linalg.matrix_power(STEP, 40))[0]
    assert separation(filter_.map_from_base, truth)[0] < 0.03 < 0.2 < unmended


def test_more_frames_of_the_same_landmarks_do_not_average_their_error_away():
    filter_ = started(np.eye(6))
    for _ in range(200):
        filter_.follow(np.eye(4), 0.03, ANY_AXIS)
        filter_.update(MOUNTING, NOISE, 9 * NOISE, MOUNTING)
    assert deviations(filter_.camera(MOUNTING)[1])[0] == pytest.approx(0.03, rel=0.05)


def test_missed_readings_cost_nothing_once_the_odometry_is_back():
    steady, gapped = started(), started()
    steady.follow(STEP @ STEP, 2 * SECONDS, ANY_AXIS)
    gapped.await_odometry()
    gapped.glide(SECONDS)
    gapped.follow(STEP @ STEP, 2 * SECONDS, ANY_AXIS)
    for ours, theirs in zip(steady.camera(MOUNTING), gapped.camera(MOUNTING), strict=True):
        assert np.allclose(ours, theirs, atol=1e-6)


def test_a_base_that_spins_in_place_stays_put():
    truth, filter_, turn = np.eye(4), started(), planar_pose(0, 0, 0.2)
    for _ in range(32):
        truth = truth @ turn
        filter_.follow(turn, SECONDS, ANY_AXIS)
        filter_.update(truth @ MOUNTING, NOISE, NOISE, MOUNTING)
        assert np.linalg.norm(filter_.map_from_base[:3, 3]) < 1e-6


@pytest.mark.parametrize("leap", [planar_pose(0.3, 0, 0), planar_pose(0, -1.5, 0), planar_pose(0, 0, 0.8)])
def test_a_jump_of_the_odometry_is_disbelieved_and_the_next_step_is_not(leap):
    odometry, pose, believed = Odometry(), np.eye(4), []
    for number in range(6):
        pose = pose @ planar_pose(0.06, 0, 0) @ (leap if number == 3 else np.eye(4))
        believed.append(odometry(number * 10**8, pose).step is not None)
    assert believed == [False, True, True, False, True, True]


def test_a_hard_start_and_a_hard_stop_are_believed():
    odometry, places = Odometry(), np.cumsum([0, 0, 0.03, 0.07, 0.1, 0.1, 0.02, 0])
    motions = [odometry(number * 10**8, planar_pose(x, 0, 0)) for number, x in enumerate(places)]
    assert all(motion.step is not None for motion in motions[1:])


@pytest.mark.parametrize("seed", range(4))
def test_temporary_landmarks_find_the_step_and_its_length_among_outliers(seed):
    rng = np.random.default_rng(seed)
    points, descriptors = (
        rng.uniform((2.5, -2, 0), (6, 2, 2.5), (200, 3)),
        stored_descriptors(rng.normal(size=(200, 64))),
    )

    def seen_from(base):
        pixels = CAMERA.project(transform(invert(base @ MOUNTING), points)) + rng.normal(0, 0.3, (200, 2))
        astray = rng.random(200) < 0.05
        pixels[astray] = rng.uniform(0, 240, (astray.sum(), 2))
        return View(Features(0, CAMERA, "sift", np.zeros(1), pixels, descriptors))

    filter_, step, views = started(EXACT), planar_pose(0.2, 0.1, 0.02), []
    for _ in range(3):
        filter_.follow(step, SECONDS, ANY_AXIS)
        filter_.update(filter_.map_from_base @ MOUNTING, EXACT, EXACT, MOUNTING)
        views.insert(0, seen_from(filter_.map_from_base))
        filter_.remember(views[0], MOUNTING)
    truth = filter_.map_from_base @ planar_pose(0.28, 0.12, 0.05)
    filter_.glide(SECONDS)
    tracks = Tracks(seen_from(truth), views)
    rounds = [partial(tracks.normal_equations, scale=scale) for scale in (8, 4, 2, 1.2)]
    metres, radians = separation(filter_.updated_by_motion(views, MOUNTING, rounds).map_from_base, truth)
    assert metres < 0.02 and radians < 0.005 and tracks.agreeing > 130
