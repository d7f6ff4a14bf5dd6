"""The `paper` preset: NEALMF, then VLMSF."""

from dataclasses import replace

import numpy as np
import pytest

from duskloc import DusklocError, Frame, Map, Pipeline, State, load_config, sim
from duskloc.geometry import difference, planar_pose
from duskloc.localize.papers.keyframe import keyframe_fix
from duskloc.localize.papers.vlmsf import VlmsfLocator, fuse
from duskloc.maps import Appearance
from duskloc.sequences import write_tum

CAMERA = sim.pinhole(320, 240)


def stations(building, light="lit", shift=0.0):
    """Two grid points, six headings each."""
    poses = [
        planar_pose(x + shift, y, turn) for x, y in sim.grid(building)[[2, 8]] for turn in np.arange(6) * np.pi / 3
    ]
    return sim.Recording(building, np.array(poses), CAMERA, light=light)


@pytest.fixture(scope="module")
def map_(building, tmp_path_factory):
    from duskloc.cli import main

    folder = tmp_path_factory.mktemp("paper")
    write_tum(folder / "survey", stations(building))
    assert (
        main(["map", "build", str(folder / "survey"), str(folder / "map"), "--preset", "paper", "--threads", "1"]) == 0
    )
    return Map.open(folder / "map")


@pytest.fixture(scope="module")
def pipeline(map_):
    return Pipeline(map_)


@pytest.fixture(scope="module")
def features(pipeline, building):
    return pipeline.extract(pipeline.enhance(stations(building, "dark")[1].frame))


def test_fusion_takes_the_greatest_from_the_threshold_and_else_the_least():
    assert fuse((0.1, 0.68, 0.5), 0.68) == 0.68 and fuse((0.1, 0.67, 0.5), 0.68) == 0.1


@pytest.mark.parametrize("light", ["dark", "lamps"])
def test_a_dark_view_on_a_grid_point_gets_its_keyframe_marked_as_such(pipeline, building, light):
    fixes = {number: pipeline(sample.frame).fix for number, sample in enumerate(stations(building, light))}
    found = {number: fix for number, fix in fixes.items() if fix}
    assert len(found) >= 11 and all(fix.keyframe == n and fix.is_keyframe_pose for n, fix in found.items())


def test_the_covariance_covers_a_view_from_between_grid_points(pipeline, building):
    pairs = [(pipeline(s.frame), s.map_from_camera) for s in stations(building, "dark", shift=0.3)]
    errors = [(difference(e.map_from_camera, truth), e.covariance) for e, truth in pairs if e.fix]
    assert len(errors) >= 6 and all(error @ np.linalg.solve(covariance, error) < 12.6 for error, covariance in errors)


def test_black_white_noise_and_a_room_that_is_not_in_the_map_get_no_pose(pipeline):
    rng = np.random.default_rng(0)
    images = [np.full((240, 320, 3), level, np.uint8) for level in (0, 128, 255)]
    images += [rng.integers(top, size=(240, 320), dtype=np.uint8) for top in (4, 256)]
    images += [sample.frame.image for sample in stations(sim.Building(seed=1, rooms=1), "dark")]
    for image in images:
        estimate = pipeline(Frame(0, image))
        assert estimate.map_from_camera is None and estimate.state == State.LOST and estimate.reason


def test_a_nan_descriptor_gets_no_pose(map_, features):
    assert isinstance(VlmsfLocator(map_, map_.config)(replace(features, place=features.place * np.nan)), str)


def test_the_best_cosine_must_survive_the_screening(map_, features):
    misleading = replace(
        features,
        place=map_.places[9] + 0.5 * map_.places[1],
        cues=features.cues | {"histogram": features.cues["histogram"] / 9},
    )
    assert VlmsfLocator(map_, map_.config)(misleading).keyframe == 1


def test_only_the_paper_answers_on_a_histogram_alone(map_, features):
    vague = replace(
        features,
        descriptors=features.descriptors[:0],
        cues={"phash": ~features.cues["phash"], "histogram": map_.appearance.histograms[1]},
    )
    assert "confirmed" in VlmsfLocator(map_, map_.config)(vague)
    assert VlmsfLocator(map_, load_config("paper", {"vlmsf": {"confirm": False}}))(vague).keyframe == 1


@pytest.mark.parametrize(("copies", "lead", "is_confirmed"), [(10, 0.2, True), (10, 0.05, False), (2, 0.2, False)])
def test_a_clear_lead_over_many_other_views_confirms_a_winner(map_, features, copies, lead, is_confirmed):
    seen, count = map_.appearance, copies * len(map_)
    many = replace(
        map_,
        survey=replace(map_.survey, rigs=copies * map_.survey.rigs),
        places=np.eye(count, dtype=np.float32),
        map_from_cameras=np.array([planar_pose(2 * n, 0, 0) for n in range(count)]),
        appearance=replace(
            seen,
            offsets=np.zeros(count + 1, np.int64),
            phashes=np.tile(~features.cues["phash"], (count, 1)),
            histograms=np.tile(features.cues["histogram"], (count, 1)),
        ),
    )
    fix = VlmsfLocator(many, map_.config)(replace(features, place=0.4 + lead * many.places[3]))
    assert fix.keyframe == 3 if is_confirmed else "confirmed" in fix


def test_two_places_that_look_the_same_are_ambiguous(map_, features):
    seen, twice = map_.appearance, lambda array: np.concatenate([array, array])
    offsets = np.concatenate([seen.offsets, seen.offsets[1:] + seen.offsets[-1]])
    doubled = replace(
        map_,
        survey=replace(map_.survey, rigs=2 * map_.survey.rigs),
        places=twice(map_.places),
        map_from_cameras=np.concatenate([map_.map_from_cameras, planar_pose(30, 0, 0) @ map_.map_from_cameras]),
        appearance=Appearance(offsets, *map(twice, (seen.keypoints, seen.descriptors, seen.phashes, seen.histograms))),
    )
    assert "more than one place" in VlmsfLocator(doubled, map_.config)(features)


def test_a_keyframe_pose_is_as_uncertain_as_the_map_is_sparse(map_):
    def deviation(spacing):
        poses = np.array([planar_pose(spacing * n, 0, 0) for n in range(3)])
        return keyframe_fix(replace(map_, map_from_cameras=poses), 1).covariance[0, 0] ** 0.5

    assert deviation(0) == deviation(0.1) == 0.5 and deviation(3) == pytest.approx(3)


def test_a_map_of_another_method_is_refused(map_):
    with pytest.raises(DusklocError, match="preset paper"):
        VlmsfLocator(replace(map_, appearance=None), map_.config)
