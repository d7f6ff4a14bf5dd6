"""The maps under `maps/`, one of each format, stand for those that users have made with earlier releases."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

from duskloc import Map, Pipeline, sim
from duskloc.geometry import invert, separation, transform
from duskloc.mapping import add_to_map, rebuild_map
from duskloc.maps.manifest import FORMAT, MANIFEST
from small_maps import contents

MAPS = Path(__file__).parents[1] / "maps"


@pytest.fixture(params=range(1, FORMAT + 1))
def stored(request: pytest.FixtureRequest) -> Path:
    return MAPS / f"format-{request.param}"


def test_a_stored_map_opens_and_its_landmarks_lie_on_its_depth(stored: Path) -> None:
    map_ = Map.open(stored, verify=True)
    assert len(map_) == 3 and map_.config.features.method == "sift" and map_.image(1).shape == (240, 320, 3)
    points = transform(invert(map_.map_from_cameras[1]), map_.landmarks.positions[map_.landmarks.seen_by(1)])
    depth = map_.survey.depth(1)
    columns, rows = (map_.camera(1).project(points) * depth.shape[1] / 320).astype(int).T
    assert len(points) > 50 and np.median(np.abs(depth[rows, columns] - points[:, 2])) < 0.03


def test_a_stored_map_is_rebuilt_with_todays_network(cli: Callable, stored: Path, tmp_path: Path) -> None:
    cli("map", "rebuild", shutil.copytree(stored, tmp_path / "map"), "--preset", "default")
    map_ = Map.open(tmp_path / "map")
    estimate = Pipeline(map_)(map_.survey.frame(1))
    assert separation(estimate.map_from_camera, map_.survey.map_from_cameras[1])[0] < 0.02


def test_a_stored_map_localizes_untouched_and_takes_a_run(
    cli: Callable, stored: Path, building: sim.Building, tmp_path: Path
) -> None:
    folder = shutil.copytree(stored, tmp_path / "map")
    old = Map.open(folder)
    estimate = Pipeline(old)(old.survey.frame(1))
    assert separation(estimate.map_from_camera, old.map_from_cameras[1])[0] < 0.02
    assert json.loads(cli("map", "info", folder, "--json").out)["format"] == int(stored.name[-1])
    assert contents(folder) == contents(stored)

    survey = sim.survey(building, sim.pinhole(320, 240), depth=True)
    new = add_to_map((survey[k] for k in (20, 21, 22)), folder, old.config, trust_poses=True)
    assert len(new) == 6 and new.identity == old.identity and len(set(new.landmarks.ids[:])) == len(new.landmarks.ids)
    kept = {name: content for name, content in contents(stored).items() if name != MANIFEST}
    assert kept.items() <= contents(folder).items()
    for map_ in new, rebuild_map(folder, old.config):
        np.testing.assert_array_equal(map_.map_from_cameras[:3], old.map_from_cameras)
        assert separation(Pipeline(map_)(survey[21].frame).map_from_camera, survey[21].map_from_camera)[0] < 0.03


def test_observations_are_where_their_landmarks_appear() -> None:
    map_ = Map.open(MAPS / f"format-{FORMAT}")
    landmarks = map_.landmarks
    points = transform(invert(map_.map_from_cameras[1]), landmarks.positions[landmarks.seen_by(1)])
    pixels = landmarks.observations[slice(*landmarks.offsets[1:3])] / 65535 * (320, 240) - 0.5
    assert np.median(np.linalg.norm(pixels - map_.camera(1).project(points), axis=1)) < 0.3


def test_every_part_is_documented() -> None:
    manual = (MAPS / "README.md").read_text(encoding="utf-8")
    assert not [part for part in Map.open(MAPS / f"format-{FORMAT}").runs[0].parts if f"`{part}`" not in manual]
