"""Maps of random numbers, for tests of the store."""

from pathlib import Path

import numpy as np

from duskloc import Camera, Map, load_config
from duskloc.geometry import planar_pose
from duskloc.mapping.build import first_manifest
from duskloc.maps import Appearance
from duskloc.maps.manifest import Run
from duskloc.maps.survey import Rig, Survey, pack_depth, pack_image
from duskloc.maps.writer import claim, commit, stage_run

CAMERA = Camera(64, 48, 50.0, 50.0, 31.5, 23.5, "plumb_bob", (0.1, -0.02, 0.0, 0.0, 0.0))


def unit_rows(generator: np.random.Generator, *shape: int) -> np.ndarray:
    rows = generator.standard_normal(shape, dtype=np.float32)
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def random_map(seed: int = 0, count: int = 3, settings: dict | None = None) -> Map:
    generator = np.random.default_rng(seed)
    stamps = 1_700_000_000_123_456_789 + np.arange(count)
    poses = np.array([planar_pose(*generator.normal(size=3)) for _ in range(count)])
    images = [pack_image(np.full((48, 64), (10 * k + seed) % 256, np.uint8), 9000) for k in range(count)]
    depths = [pack_depth(np.full((48, 64), 2.0, np.float32) if k == 0 else None) for k in range(count)]
    return Map(
        load_config("default", {"features": {"method": "orb"}, "localize": {"method": "place"}}, settings or {}),
        "random:1",
        Survey(stamps, poses, (Rig(64, 48, CAMERA),) * count, images, depths, *np.full((2, count, 4, 4), np.nan)),
        poses,
        unit_rows(generator, count, 32),
        appearance=Appearance(
            np.arange(count + 1) * 5,
            generator.random((5 * count, 2), np.float32),
            generator.integers(256, size=(5 * count, 32), dtype=np.uint8),
            np.zeros((count, 0), np.uint8),
            np.zeros((count, 0), np.float32),
        ),
    )


def save_map(map_: Map, folder: Path, overwrite: bool = False) -> None:
    with claim(folder, overwrite):
        commit(first_manifest(map_, stage_run(map_, Run(number=1, name="run"), folder)), folder)


def contents(folder: Path) -> dict[str, bytes]:
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in (*folder.iterdir(), *folder.glob("runs/*/*"))
        if path.is_file()
    }
