"""The rendered building: exact geometry, the lights, and routes that a robot can drive."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from duskloc import Camera, DusklocError, sim
from duskloc.geometry import invert, planar_pose, separation, transform

SMALL = sim.pinhole(320, 240)
LENSES = {
    "pinhole": SMALL,
    "off-centre": Camera(424, 240, 210, 220, 190, 131),
    "barrel": replace(SMALL, distortion=(-0.2, 0.05, 0.002, -0.001, 0)),
    "fisheye": replace(SMALL, fx=150, fy=150, model="equidistant", distortion=(0.01, -0.002, 0, 0)),
}


def standing(x: float, y: float, degrees: float) -> np.ndarray:
    return planar_pose(x, y, np.radians(degrees)) @ sim.MOUNTING


def seen_points(camera: Camera, depth: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return np.c_[camera.unproject(pixels), np.ones(len(pixels))] * depth[pixels[:, 1], pixels[:, 0], None]


@pytest.mark.parametrize("lens", LENSES)
def test_two_views_agree_to_a_fraction_of_a_pixel(building, lens):
    """Corners tracked from one image into the other land where depth and poses say that they must."""
    camera, first, second = LENSES[lens], standing(0, 0, 30), standing(0.06, -0.04, 32)
    render = sim.Renderer(building, camera)
    (image, depth), other = render.with_depth(first), render(second)
    image, other = (cv2.cvtColor(each, cv2.COLOR_BGR2GRAY) for each in (image, other))
    corners = cv2.goodFeaturesToTrack(image, 200, 0.02, 6)[:, 0]
    tracked = cv2.calcOpticalFlowPyrLK(image, other, corners, None, winSize=(11, 11))[0]
    expected = camera.project(transform(invert(second) @ first, seen_points(camera, depth, corners.astype(int))))
    assert len(corners) == 200 and np.median(np.linalg.norm(tracked - expected, axis=1)) < 0.15


def test_images_have_no_offset(building):
    """Half a pixel, common to all views, would bias every pose. A camera turned upside down shows it twice over."""
    render, pose = sim.Renderer(building, SMALL), standing(0.3, 0, 40)
    upright, turned = render(pose), render(pose @ np.diag([-1, -1, 1, 1]))[::-1, ::-1]
    shift, _ = cv2.phaseCorrelate(*(image[..., 1].astype(float) for image in (upright, turned)))
    assert np.abs(shift).max() < 0.05 and cv2.absdiff(upright, turned.copy()).mean() < 2.5


def test_every_pixel_sees_a_surface_from_anywhere():
    """Also from the very plane of a doorway, and in any direction."""
    building, rng = sim.Building(3, rooms=4), np.random.default_rng(0)
    render = sim.Renderer(building, sim.pinhole(96, 72, 100))
    for x, y in [(-3.1, -3.7), (0, -2.6), *rng.choice(sim.loop(building), 30)]:
        pose = planar_pose(x, y, 0)
        pose[2, 3], pose[:3, :3] = rng.uniform(0.2, 2), cv2.Rodrigues(rng.normal(size=3) * 2)[0]
        assert render.with_depth(pose)[1].min() > 0.05


def test_nothing_is_seen_from_inside_a_wall():
    image, depth = sim.Renderer(sim.Building(rooms=2), SMALL).with_depth(standing(0, 0, 0))
    assert not depth.any() and image.mean() < 3


def test_a_seed_decides_the_building():
    first, again, other = (sim.Renderer(sim.Building(seed), SMALL)(standing(0, 0, 0)) for seed in (5, 5, 6))
    assert np.array_equal(first, again)
    assert cv2.absdiff(first, other).mean() > 20


@pytest.mark.parametrize("twins", [True, False])
def test_only_twin_corridors_look_the_same(twins):
    render = sim.Renderer(sim.Building(rooms=4, twins=twins), SMALL)
    difference = cv2.absdiff(render(standing(-4, -2.6, 5)), render(standing(4, 2.6, 185))).mean()
    assert difference < 0.1 if twins else difference > 15


def test_less_light_is_darker_and_noisier(building):
    render, pose = sim.Renderer(building, SMALL), standing(0, 0, 20)
    means, noises = [], []
    for light in "lit", "dim", "dark", "night":
        first, second = (render(pose, light, seed).astype(float) for seed in (1, 2))
        means.append(first.mean())
        noises.append((first - second).std() / first.mean())
    assert means == sorted(means, reverse=True) and means[0] > 100 and means[2] < 25
    assert noises == sorted(noises) and noises[0] < 0.02 and noises[3] > 0.3


def test_lamps_leave_pools_of_light(building):
    render = sim.Renderer(building, SMALL)
    under_the_lamp, across_the_room = (render(standing(0, 0, degrees), "lamps").mean() for degrees in (205, 25))
    assert under_the_lamp > 2.5 * across_the_room


@pytest.mark.parametrize(("seed", "rooms"), [(0, 1), (1, 1), (2, 2), (3, 5)])
def test_routes_keep_clear_of_walls_and_furniture(seed, rooms):
    building = sim.Building(seed, rooms)
    path = sim.loop(building)
    assert building.is_free(path, 0.35).all()
    assert np.linalg.norm(path - np.roll(path, 1, axis=0), axis=1).max() < 0.021  # closed
    for recording in sim.survey(building, both_ways=True), sim.drive(building, rate=5, seed=seed):
        assert building.is_free(recording.map_from_bases[:, :2, 3], 0.25).all()


def test_the_grid_covers_the_free_floor_only():
    building = sim.Building(rooms=2)
    points = sim.grid(building)
    assert len(points) > 40 and all(building.space_at(np.array([x, y, 1])) for x, y in points)
    assert np.allclose(np.round(points / (1.3, 1.5)) * (1.3, 1.5), points)
    assert not building.is_free([[0, 0], [0, -1.6], [50, 0]]).any()  # the solid core, beside a wall, outside


def test_the_drive_strays_from_the_survey_and_its_odometry_drifts():
    building = sim.Building(rooms=2)
    drive, survey = sim.drive(building, SMALL, rate=5), sim.survey(building, step=0.05)
    apart = separation(drive.map_from_bases[:, None], survey.map_from_bases[None])[0].min(1)
    assert 0.2 < apart.max() < 0.35
    drift = separation(drive.map_from_bases[0] @ drive.odom_from_bases, drive.map_from_bases)[0]
    assert drift[:10].max() < 0.1 and drift.max() > 1
    sample = drive[7]
    assert sample.stamp - drive[6].stamp == 200_000_000
    assert np.allclose(sample.odom_from_camera @ invert(sample.base_from_camera), drive.odom_from_bases[7])


@pytest.mark.parametrize("options", [{"rooms": 0}, {"rooms": 10**6}, {"seed": -1}, {"twins": True}])
def test_impossible_buildings_are_refused(options):
    with pytest.raises(DusklocError):
        sim.Building(**options)
