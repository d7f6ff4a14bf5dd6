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
    assert len(points) > 30 and all(building.space_at(np.array([x, y, 1])) for x, y in points)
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


@pytest.mark.parametrize(
    "options", [{"rooms": 0}, {"rooms": 10**6}, {"seed": -1}, {"twins": True}, {"plainness": 2}, {"floors": 0}]
)
def test_impossible_buildings_are_refused(options):
    with pytest.raises(DusklocError):
        sim.Building(**options)


def corners_in(image: np.ndarray) -> int:
    return len(cv2.FastFeatureDetector_create(25).detect(image))


def test_a_plainer_building_has_less_to_see_and_repeats_its_posters():
    rich, plain = (sim.Building(2, rooms=4, plainness=plainness) for plainness in (0, 0.8))
    seen = [sum(corners_in(s.frame.image) for s in sim.survey(each, SMALL, step=9)) for each in (rich, plain)]
    assert seen[0] > 3 * seen[1]
    for building, repeats in (rich, False), (plain, True):
        posters = [d.seed for space in building.spaces for f in space.faces for d in f.decals if d.kind == "poster"]
        assert (len(set(posters)) < len(posters)) == repeats


def test_floors_share_their_shape_and_differ_in_their_stock():
    render = sim.Renderer(sim.Building(floors=2), SMALL)
    lower, upper, roof = (render.with_depth(sim.upstairs(standing(0, 0, 60), floor)) for floor in range(3))
    assert np.allclose(lower[1], upper[1], atol=1e-3) and not roof[1].any()
    assert 0.03 < (cv2.absdiff(lower[0], upper[0]) > 20).mean() < 0.4


@pytest.mark.parametrize("seed", range(4))
def test_moved_furniture_leaves_the_walls_in_place_and_the_route_free(seed):
    building = sim.Building(seed, rooms=2)
    later = building.rearranged(1, seed)
    for before, after in zip(building.spaces, later.spaces, strict=True):
        assert after.shell == before.shell and not set(after.furniture) & set(before.furniture)
    assert later.is_free(sim.loop(later), 0.35).all()
    assert building.rearranged(0).spaces[3].furniture == building.spaces[3].furniture


def test_a_person_hides_what_is_behind_and_is_hidden_by_walls():
    render, pose = sim.Renderer(sim.Building(rooms=2), SMALL), standing(-3, -2.6, 0)
    (_, empty), (_, busy) = render.with_depth(pose), render.with_depth(pose, people=[sim.Person(-0.85, -2.6)])
    assert 0.05 < (busy != empty).mean() < 0.2 and np.allclose(busy[busy != empty], 2, atol=0.06)
    assert np.array_equal(render.with_depth(pose, people=[sim.Person(2.5, -6)])[1], empty)


def test_blur_is_what_the_open_shutter_gathers(building):
    poses = np.array([planar_pose(0.1 * k, 0, 0.5 + 0.1 * k) for k in (-1, 0, 1)])
    sharp, blurred = (sim.Recording(building, poses, SMALL, rate=10, shutter=s)[1].frame.image for s in (0, 0.05))
    during = [planar_pose(0.1 * k, 0, 0.5 + 0.1 * k) for k in np.linspace(-0.25, 0.25, 15)]
    gathered = np.mean([sample.frame.image for sample in sim.Recording(building, during, SMALL)], axis=0)
    assert np.abs(blurred - gathered).mean() < 0.3 * np.abs(sharp - gathered).mean()


def test_a_glossy_floor_mirrors_the_lamps():
    building, pose = sim.Building(3, rooms=4), standing(-6, -2.6, 0)
    image, depth = sim.Renderer(building, SMALL).with_depth(pose)
    x, y = SMALL.project(transform(invert(pose), np.array([[1.55, -2.6, -2.59]])))[0].round().astype(int)
    assert depth[y, x] < 2.5 and image[y, x].mean() > image[y, x + 25].mean() + 25
