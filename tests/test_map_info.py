"""`duskloc map info`, and what `map add` refuses."""

import json
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from duskloc import Config, DusklocError, Map, open_sequence
from duskloc.geometry import planar_pose
from duskloc.mapping import add_to_map, build_map
from duskloc.types import Sample
from small_maps import contents, random_map, save_map


@pytest.fixture(scope="module")
def lap(survey_folder: Path) -> list[Sample]:
    return list(open_sequence(survey_folder, truth=True))


@pytest.fixture(scope="module")
def _start_of_lap(lap: list[Sample], tmp_path_factory: pytest.TempPathFactory) -> Path:
    return build_map(lap[:12], tmp_path_factory.mktemp("start"), Config()).folder


@pytest.fixture
def start(_start_of_lap: Path, tmp_path: Path) -> Path:
    """A map of the lap's first twelve frames."""
    return shutil.copytree(_start_of_lap, tmp_path / "map")


def blank(sample: Sample) -> Sample:
    return replace(sample, frame=replace(sample.frame, image=np.full_like(sample.frame.image, 128)))


def test_info_describes_a_good_map_and_exports_its_landmarks(cli: Callable, map_folder: Path, tmp_path: Path) -> None:
    info = json.loads(cli("map", "info", map_folder, "--json", "--self-test", 12, "--ply", tmp_path / "a.ply").out)
    map_ = Map.open(map_folder)
    assert (info["keyframes"], info["bytes"]) == (len(map_), sum(map(len, contents(map_folder).values())))
    assert 0 < info["landmarks"]["median_reprojection_pixels"] < 1 and map_.landmarks.errors.max() < 3
    assert not info["flags"] and not info["self_test"]["look_alikes"]
    test = info["self_test"]
    assert test["tried"] == 12 and test["fine"] >= 10 and not test["wrong"] and test["median_error_metres"] < 0.03
    header, body = (tmp_path / "a.ply").read_bytes().split(b"end_header\n", 1)
    assert f"element vertex {info['landmarks']['count']}\n".encode() in header
    np.testing.assert_array_equal(np.frombuffer(body, "3<f8,<f4")["f0"], map_.landmarks.positions)


def test_a_view_with_no_texture_is_a_weak_place_on_the_plan(cli: Callable, lap: list[Sample], tmp_path: Path) -> None:
    build_map([blank(sample) if k == 6 else sample for k, sample in enumerate(lap[:12])], tmp_path / "map", Config())
    info = json.loads(cli("map", "info", tmp_path / "map", "--json", "--plan", tmp_path / "plan.png").out)
    (place,) = (place for place in info["self_test"]["weak_places"] if 6 in place["keyframes"])
    assert place["reason"] and np.linalg.norm(place["position"] - lap[6].map_from_camera[:3, 3]) < 1
    refused = (cv2.imread(str(tmp_path / "plan.png")) == (0x2B, 0x35, 0xD1)).all(axis=2)
    assert refused[: int(0.9 * len(refused))].any()  # above the legend
    assert "Weak place 1" in cli("map", "info", tmp_path / "map").out


@pytest.mark.parametrize("count", [1, 3])
def test_info_on_a_map_of_places(cli: Callable, tmp_path: Path, count: int) -> None:
    save_map(random_map(count=count), tmp_path / "map")
    assert f"of {count} fine" in cli("map", "info", tmp_path / "map", "--plan", tmp_path / "plan.svg").out
    assert "no landmarks" in cli("map", "info", tmp_path / "map", "--ply", tmp_path / "a.ply", fails=True).error


def test_a_map_of_another_network_is_described_but_not_tested(cli: Callable, start: Path) -> None:
    save_map(replace(Map.open(start), extractor="dusknet:older"), start, overwrite=True)
    outcome = cli("map", "info", start, fails=True)
    assert "Landmarks" in outcome.out and "map rebuild" in outcome.error


def test_passes_that_disagree_are_flagged(cli: Callable, lap: list[Sample], start: Path) -> None:
    """Trusted poses are not aligned, so this second pass stays 30 cm off."""
    shifted = [replace(s, map_from_camera=planar_pose(0.3, 0, 0) @ s.map_from_camera) for s in lap[:12]]
    add_to_map(shifted, start, Config(), trust_poses=True)
    info = json.loads(cli("map", "info", start, "--json", "--self-test", 16).out)
    assert info["self_test"]["passes"]["median_disagreement_metres"] == pytest.approx(0.3, abs=0.03)
    assert "passes through the same place disagree" in info["flags"][0]


def test_look_alike_places_are_named_and_drawn(cli: Callable, lap: list[Sample], start: Path, tmp_path: Path) -> None:
    twin = [replace(s, map_from_camera=planar_pose(20, 0, 0) @ s.map_from_camera) for s in lap[:8]]
    add_to_map(twin, start, Config(), trust_poses=True)
    info = json.loads(cli("map", "info", start, "--json", "--self-test", 6, "--plan", tmp_path / "plan.svg").out)
    shifts = [abs(place["position"][0] - place["taken_for"][0]) for place in info["self_test"]["look_alikes"]]
    assert len(shifts) >= 2 and np.allclose(shifts, 20, atol=1) and "look alike" in (tmp_path / "plan.svg").read_text()


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.svg", "a.pdf", "a.ply"])
def test_info_replaces_only_its_own_outputs(cli: Callable, start: Path, tmp_path: Path, name: str) -> None:
    command = "map", "info", start, "--self-test", 0, "--ply" if name == "a.ply" else "--changes", tmp_path / name
    cli(*command)
    cli(*command)
    (tmp_path / name).write_text("mine")
    assert "left alone" in cli(*command, fails=True).error and (tmp_path / name).read_text() == "mine"


def test_a_run_in_another_frame_is_refused(lap: list[Sample], start: Path) -> None:
    before = contents(start)
    moved = [replace(sample, map_from_camera=planar_pose(2, 0, 0) @ sample.map_from_camera) for sample in lap[4:12]]
    with pytest.raises(DusklocError, match=r"about (1\.9\d|2\.0\d) m.*not in one frame"):
        add_to_map(moved, start, Config())
    assert contents(start) == before and not (start / ".building").exists()


def test_a_run_that_gives_no_landmarks_is_refused(lap: list[Sample], start: Path) -> None:
    with pytest.raises(DusklocError, match="landmarks"):
        add_to_map(map(blank, lap[20:23]), start, Config())
    assert len(Map.open(start)) == 12


def test_odometry_is_never_taken_for_poses_in_the_map(lap: list[Sample], start: Path) -> None:
    with pytest.raises(DusklocError, match="no poses in the map to trust"):
        add_to_map((replace(s, map_from_camera=None) for s in lap[20:22]), start, Config(), trust_poses=True)


def test_a_run_is_not_added_with_another_extractor(cli: Callable, survey_folder: Path, start: Path) -> None:
    assert "map rebuild" in cli("map", "add", survey_folder, start, "--features.method", "orb", fails=True).error
    assert "map rebuild" in cli("map", "add", survey_folder, start, "--localize.method", "place", fails=True).error
