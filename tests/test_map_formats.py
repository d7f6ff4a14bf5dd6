"""The maps under `maps/`, one of each format, stand for those that users have made with earlier releases."""

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

from duskloc import Map, Pipeline
from duskloc.geometry import invert, separation, transform
from duskloc.maps.manifest import FORMAT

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


def test_every_part_is_documented() -> None:
    manual = (MAPS / "README.md").read_text(encoding="utf-8")
    assert not [part for part in Map.open(MAPS / f"format-{FORMAT}").runs[0].parts if f"`{part}`" not in manual]
