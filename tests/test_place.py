"""Preset `place`: retrieval with re-ranking, for cameras with no calibration."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from duskloc import DusklocError, Frame, Pipeline, State, load_config, open_sequence, sim
from duskloc.geometry import planar_pose, separation
from duskloc.mapping import build_map
from duskloc.models import MODELS, model_path
from duskloc.process.runtime import Network


def uncalibrated(samples):
    return [replace(sample, frame=replace(sample.frame, camera=None)) for sample in samples]


def place_pipeline(samples, folder, method="dinov2"):
    if method == "dinov2":
        dinov2_or_skip()
    return Pipeline(build_map(uncalibrated(samples), folder, load_config("place", {"features": {"method": method}})))


def dinov2_or_skip():
    try:
        return model_path("dinov2")
    except DusklocError as error:
        if "cannot download" not in str(error):
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="module", params=["dinov2", "dusknet"])
def pipeline(request, building, tmp_path_factory):
    survey = sim.survey(building, sim.pinhole(320, 240), step=0.4)
    return place_pipeline(survey, tmp_path_factory.mktemp("places"), request.param)


def test_a_dark_view_at_another_resolution_gets_a_nearby_keyframe(pipeline, building):
    for sample in uncalibrated(sim.drive(building, rate=0.4)):
        estimate = pipeline(sample.frame)
        assert estimate.fix is not None, estimate.reason
        metres, radians = separation(estimate.map_from_camera, sample.map_from_camera)
        assert metres < 1 and np.degrees(radians) < 25
        assert estimate.fix.is_keyframe_pose and metres < 2 * estimate.covariance[0, 0] ** 0.5


@pytest.mark.parametrize("kind", ["black", "white", "noise", "faint noise", "one pixel"])
def test_black_white_and_noise_get_a_reason_and_no_pose(pipeline, kind):
    rng, shape = np.random.default_rng(0), (240, 320, 3)
    image = {
        "black": np.zeros(shape),
        "white": np.full(shape, 255),
        "noise": rng.integers(0, 256, shape),
        "faint noise": rng.poisson(3, shape),
        "one pixel": np.ones((1, 1)),
    }[kind]
    estimate = pipeline(Frame(0, image.astype(np.uint8)))
    assert estimate.map_from_camera is None and estimate.reason


def test_a_room_that_is_not_in_the_map_gets_no_pose(pipeline, data):
    frames = [sample.frame for sample in open_sequence(data / "cases/lom_sofa/map")][::3]
    assert all(pipeline(frame).map_from_camera is None for frame in frames)


def test_two_corridors_that_look_the_same_are_ambiguous(tmp_path):
    building, camera = sim.Building(rooms=4, twins=True), sim.pinhole(320, 240)
    poses = [planar_pose(side * x, side * 2.6, np.pi * (side > 0)) for side in (-1, 1) for x in (5, 4, 3)]
    pipeline = place_pipeline(sim.Recording(building, poses, camera), tmp_path)
    estimate = pipeline(sim.Recording(building, [planar_pose(-4.2, -2.5, 0.05)], camera, light="dim")[0].frame)
    assert estimate.state is State.AMBIGUOUS and estimate.map_from_camera is None


def test_real_night_views_find_their_daytime_places(data, tmp_path):
    """A stretch of the walk; benchmarks/accuracy.py scores all of it. A pose's x is the frame's number."""
    dinov2_or_skip()
    day, night = (list(open_sequence(data / "cases/gardens" / part, truth=True)) for part in ("map", "query"))
    pipeline = place_pipeline(day[:50], tmp_path)
    estimates = [(pipeline(sample.frame).map_from_camera, sample.map_from_camera) for sample in night[:48:2]]
    assert sum(found is not None and separation(found, truth)[0] <= 2 for found, truth in estimates) >= 19


def test_the_exported_graph_gives_the_published_models_tokens(building):
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    network, source = Network(dinov2_or_skip(), load_config().runtime), MODELS["dinov2"].source
    image = cv2.resize(sim.survey(building)[0].frame.image, (224, 168), interpolation=cv2.INTER_AREA)
    image = (image.transpose(2, 0, 1)[None] / 64 - 2).astype(np.float32)
    with torch.no_grad():
        expected = transformers.AutoModel.from_pretrained(source)(torch.from_numpy(image)).last_hidden_state.numpy()
    tokens = network(image)[0]
    cosines = (tokens * expected).sum(-1) / np.linalg.norm(tokens, axis=-1) / np.linalg.norm(expected, axis=-1)
    assert cosines.mean() > 0.97  # what 8-bit matrices leave
