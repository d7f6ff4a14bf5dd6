"""Single frames against a map: right poses where there is evidence, and none where there is not."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from duskloc import Frame, Map, Pipeline, Refusal, State, load_config, sim
from duskloc.geometry import difference, invert, make_pose, separation
from duskloc.mapping import build_map

SINGLE = load_config("default", {"localize": {"mode": "single"}})


@pytest.fixture(scope="module")
def pipeline(map_folder):
    return Pipeline(Map.open(map_folder), SINGLE)


def errors(pipeline, samples):
    """Metres for each sample; infinite where it is refused."""
    found = [(pipeline(sample.frame).map_from_camera, sample.map_from_camera) for sample in samples]
    return np.array([np.inf if pose is None else separation(pose, truth)[0] for pose, truth in found])


def painted(samples, paint):
    return [replace(s, frame=replace(s.frame, image=paint(s.frame.image.copy()))) for s in samples]


@pytest.mark.parametrize("light", ["dark", "night", "lamps"])
def test_dark_frames_are_placed_to_centimetres(pipeline, building, light):
    metres = errors(pipeline, sim.drive(building, light=light, rate=1))
    assert (metres < 0.1).mean() >= 0.9 and np.median(metres) < 0.02
    assert (np.isinf(metres) | (metres < 0.25)).all()


def test_a_place_that_retrieval_ranks_low_is_found_by_its_keypoints(map_folder, building):
    map_ = Map.open(map_folder)
    config = load_config("default", {"localize": {"mode": "single", "candidates": len(map_) // 5 + 1}})
    pipeline = Pipeline(map_, config)
    for sample in sim.drive(building, rate=0.5):
        features = pipeline.extract(sample.frame)
        estimate = pipeline.localize(replace(features, place=-features.place))
        assert estimate.fix and separation(estimate.map_from_camera, sample.map_from_camera)[0] < 0.1


def test_the_covariance_holds_the_errors(pipeline, building):
    surprises = []
    for sample in sim.drive(building, rate=3):
        if (estimate := pipeline(sample.frame)).fix:
            error = difference(estimate.map_from_camera, sample.map_from_camera)
            surprises.append(error @ np.linalg.solve(estimate.covariance, error))
    assert np.mean(np.less(surprises, 12.59)) >= 0.85  # the 95% region of 6 degrees
    assert np.median(surprises) > 1  # and it is not merely huge


@pytest.mark.parametrize(
    "image",
    [
        np.zeros((480, 640), np.uint8),
        np.full((480, 640, 3), 255, np.uint8),
        np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8),
        np.random.default_rng(0).poisson(1.0, (480, 640)).astype(np.uint16),
    ],
    ids=["black", "white", "noise", "dark noise"],
)
def test_an_empty_image_is_refused_with_a_reason(pipeline, image):
    estimate = pipeline(Frame(1, image, sim.pinhole()))
    assert estimate.map_from_camera is None and estimate.state is State.LOST and estimate.reason


@pytest.mark.parametrize("level", [0, 255])
def test_a_clipped_part_of_the_image_has_no_keypoints(pipeline, building, level):
    frame = sim.drive(building, light="lit", frames=1)[0].frame
    frame.image[:, 320:] = level
    keypoints = pipeline.extract(frame).keypoints
    assert len(keypoints) > 100 and keypoints[:, 0].max() < 330


@pytest.mark.parametrize("size", [(1, 1), (2, 300), (17, 9)])
def test_a_tiny_image_is_refused(pipeline, size):
    image = np.random.default_rng(0).integers(0, 256, size, np.uint8)
    assert pipeline(Frame(1, image, sim.pinhole(*size[::-1]))).map_from_camera is None


def test_a_room_that_is_not_in_the_map_gets_no_pose(pipeline):
    assert np.isinf(errors(pipeline, sim.drive(sim.Building(seed=5), light="dim", rate=1.5))).all()


def test_a_picture_of_the_mapped_room_in_another_room_gets_no_pose(pipeline, building):
    """The same poster in two rooms: many inliers, in a small part of a view that is otherwise wrong."""
    elsewhere = sim.drive(sim.Building(seed=5), light="lit", rate=0.5)
    for here, there in zip(sim.drive(building, light="lit", rate=0.5), elsewhere, strict=False):
        there.frame.image[160:320, 220:420] = here.frame.image[160:320, 220:420]
        assert pipeline(there.frame).map_from_camera is None


def test_without_calibration_nothing_is_guessed(pipeline, building):
    estimate = pipeline(replace(sim.drive(building, frames=1)[0].frame, camera=None))
    assert estimate.map_from_camera is None and "CameraInfo" in estimate.reason


def test_another_lens_and_resolution_than_the_maps(building, tmp_path):
    map_ = build_map(sim.survey(building, sim.pinhole(848, 480, 90)), tmp_path / "map", SINGLE)
    metres = errors(Pipeline(map_), sim.drive(building, sim.pinhole(1280, 720, 60), rate=0.6))
    assert (metres < 0.1).mean() >= 0.85


@pytest.mark.parametrize("degrees", [40, -90, 180])
def test_a_camera_on_its_side_is_placed(pipeline, building, degrees):
    mounting = sim.MOUNTING @ make_pose(Rotation.from_euler("z", degrees, degrees=True).as_matrix(), [0, 0, 0])
    assert (errors(pipeline, sim.drive(building, rate=0.6, base_from_camera=mounting)) < 0.1).mean() >= 0.8


def test_what_travels_with_the_camera_gives_no_pose(building, tmp_path):
    """Projector dots and a part of the robot, on every image of a map whose depth would make landmarks of them."""
    rng = np.random.default_rng(0)
    dots, bumper = rng.integers(8, (312, 232), (150, 2)), cv2.resize(rng.integers(0, 256, (8, 40), np.uint8), (320, 60))

    def paint(image):
        for dot in dots.tolist():
            cv2.circle(image, dot, 1, (255, 255, 255), -1)
        image[-60:] = bumper[..., None]
        return image

    camera = sim.pinhole(320, 240)
    survey = painted(sim.survey(building, camera, depth=True), paint)
    pipeline = Pipeline(build_map(survey, tmp_path / "map", SINGLE))
    assert pipeline(Frame(1, paint(np.full((240, 320, 3), 10, np.uint8)), camera)).map_from_camera is None
    assert np.isinf(errors(pipeline, painted(sim.drive(sim.Building(5), camera, light="lit", rate=0.5), paint))).all()
    assert (errors(pipeline, painted(sim.drive(building, camera, light="lit", rate=0.5), paint)) < 0.1).mean() >= 0.8


def test_a_mask_hides_keypoints(map_folder, building, tmp_path):
    mask = np.full((48, 64), 255, np.uint8)
    mask[:, 32:] = 0
    cv2.imwrite(str(tmp_path / "mask.png"), mask)
    config = load_config("default", {"features": {"mask": tmp_path / "mask.png"}})
    fix = Pipeline(Map.open(map_folder), config)(sim.drive(building, frames=1)[0].frame).fix
    assert fix.inliers > 30 and fix.pixels[:, 0].max() < 320


@pytest.mark.parametrize("has_odometry", [True, False])
@pytest.mark.parametrize("height", [0, 0.13, 0.32])
def test_planar_keeps_the_base_upright_at_its_own_height(map_folder, building, height, has_odometry):
    pipeline = Pipeline(Map.open(map_folder), load_config("default", {"localize": {"planar": True}}))
    sample, mounting = sim.drive(building, frames=1)[0], make_pose(np.eye(3), [0, 0, -height]) @ sim.MOUNTING
    estimate = pipeline(sample.frame, sample.odom_from_camera if has_odometry else None, mounting)
    assert np.allclose((estimate.map_from_camera @ invert(mounting))[2], [0, 0, 1, height], atol=0.005)
    assert separation(estimate.map_from_camera, sample.map_from_camera)[0] < 0.05
    assert np.linalg.eigvalsh(estimate.covariance).min() > 0


def test_planar_refuses_a_mounting_that_is_missing_or_tilts_the_base(map_folder, building):
    pipeline = Pipeline(Map.open(map_folder), load_config("default", {"localize": {"planar": True, "mode": "single"}}))
    frame, tilt = sim.drive(building, frames=1)[0].frame, Rotation.from_euler("y", 20, degrees=True).as_matrix()
    assert pipeline(frame).reason is Refusal.UNMOUNTED
    assert pipeline(frame, None, make_pose(tilt, [0, 0, 0]) @ sim.MOUNTING).reason is Refusal.OFF_THE_FLOOR


@pytest.mark.parametrize("case", ["lom_sofa", "lom_buu", "lom_shrub"])
def test_real_dark_photographs(cli, data, tmp_path, case):
    """These scenes share one colour chart, which must not pass for the place."""
    cases, out = data / "cases", tmp_path / "poses.tum"
    cli("map", "build", cases / case / "map", tmp_path / "map", "--threads", 1)
    cli("localize", tmp_path / "map", cases / case / "query", "--out", out, "--mode", "single")
    found, truth = np.loadtxt(out), np.loadtxt(cases / case / "query" / "groundtruth.txt")
    assert found.shape == truth.shape and np.linalg.norm(found[:, 1:4] - truth[:, 1:4], axis=1).max() < 0.1
    for other in {"lom_sofa", "lom_buu", "lom_shrub"} - {case}:
        cli("localize", tmp_path / "map", cases / other / "query", "--out", out)
        assert out.read_text() == ""
