"""A map over time: `duskloc map add`, `remove`, `undo` and `export`."""

import json
import os
import resource
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from duskloc import Config, Map, Pipeline, load_config, open_sequence, sim
from duskloc.geometry import separation
from duskloc.mapping import add_to_map, build_map, drop_undo, export_map, remove_run
from duskloc.maps.manifest import MANIFEST
from duskloc.maps.verdicts import Verdicts
from duskloc.sequences import write_tum
from duskloc.types import Sample
from small_maps import contents

SINGLE = load_config("default", {"localize": {"mode": "single"}})


@pytest.fixture(scope="module")
def lap(survey_folder: Path) -> list[Sample]:
    return list(open_sequence(survey_folder, truth=True))


@pytest.fixture(scope="module")
def stages(lap: list[Sample], tmp_path_factory: pytest.TempPathFactory) -> Path:
    """`first` maps the start of the lap. `both` has the drive `east wing` added, which overlaps it and goes on."""
    folder = tmp_path_factory.mktemp("stages")
    build_map(lap[:12], folder / "first", Config())
    write_tum(folder / "east wing", lap[6:25] + lap[26:28])
    drive = open_sequence(folder / "east wing", truth=True)
    add_to_map(drive, shutil.copytree(folder / "first", folder / "both"), Config())
    return folder


@pytest.fixture
def both(stages: Path, tmp_path: Path) -> Path:
    return shutil.copytree(stages / "both", tmp_path / "map")


def poses_in(folder: Path, samples: list[Sample]) -> list[list | None]:
    pipeline = Pipeline(Map.open(folder), SINGLE)
    poses = (pipeline(sample.frame).map_from_camera for sample in samples)
    return [None if pose is None else pose.tolist() for pose in poses]


def holds(folder: Path, picture: bytes) -> bool:
    return any(picture in path.read_bytes() for path in folder.rglob("*") if path.is_file())


@contextmanager
def full_disk(largest_file: int) -> Iterator[None]:
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_drive_adds_its_new_views_once_and_leaves_the_old_files(
    cli: Callable, lap: list[Sample], stages: Path, both: Path
) -> None:
    first, map_ = Map.open(stages / "first"), Map.open(both)
    runs = json.loads(cli("map", "info", both, "--json", "--self-test", 0).out)["runs"]
    assert [run["name"] for run in runs] == ["run", "east_wing"] and 8 <= runs[1]["keyframes"] <= 15
    assert map_.survey.stamps[12:].min() > lap[11].stamp and map_.identity == first.identity
    np.testing.assert_array_equal(map_.map_from_cameras[:12], first.map_from_cameras)
    assert poses_in(first.folder, lap[25:26]) == [None]
    assert separation(np.array(poses_in(both, lap[25:26])[0]), lap[25].map_from_camera)[0] < 0.05
    before = contents(both)
    assert {name for name, old in contents(first.folder).items() if before[name] != old} == {"duskloc-map.json"}
    assert "already" in cli("map", "add", stages / "east wing", both).err and contents(both) == before


def test_a_drive_with_no_poses_is_added_in_the_maps_frame(
    cli: Callable, lap: list[Sample], stages: Path, tmp_path: Path
) -> None:
    write_tum(tmp_path / "drive", lap[5:20])
    (tmp_path / "drive" / "groundtruth.txt").unlink()
    cli("map", "add", tmp_path / "drive", folder := shutil.copytree(stages / "first", tmp_path / "map"))
    map_ = Map.open(folder)
    assert map_.survey.stamps[-1] == lap[19].stamp and np.isnan(map_.survey.map_from_cameras[-1]).all()
    assert separation(map_.map_from_cameras[-1], lap[19].map_from_camera)[0] < 0.05
    np.testing.assert_allclose(map_.survey.odom_from_cameras[-1], lap[19].odom_from_camera, atol=1e-6)
    assert len(np.loadtxt(folder / "runs" / "drive" / "trajectory.tum")) == 15


def test_a_drive_of_images_alone_is_added_unless_the_map_knows_none(
    cli: Callable, lap: list[Sample], stages: Path, tmp_path: Path
) -> None:
    folder = shutil.copytree(stages / "first", tmp_path / "map")
    for name, samples in ("near", lap[6:14]), ("far", lap[25:28]):
        write_tum(tmp_path / name, (Sample(sample.stamp, sample.frame) for sample in samples))
    assert "cannot be tied" in cli("map", "add", tmp_path / "far", folder, fails=True).error
    cli("map", "add", tmp_path / "near", folder)
    solved = np.loadtxt(folder / "runs" / "near" / "trajectory.tum")[:, 1:4]
    np.testing.assert_allclose(solved, [sample.map_from_camera[:3, 3] for sample in lap[6:14]], atol=0.05)


def test_a_removed_run_comes_back_by_undo_and_is_gone_once_that_is_dropped(
    cli: Callable, lap: list[Sample], stages: Path, both: Path
) -> None:
    in_use, queries = Map.open(both), [lap[3], lap[25]]
    assert "run, east_wing" in cli("map", "remove", both, "--run", "west", fails=True).error
    assert "--drop" in cli("map", "remove", both, "--run", "east_wing").err
    assert poses_in(both, queries)[1] is None and len(Map.open(both)) == 12
    cli("map", "undo", both)
    assert poses_in(both, queries) == poses_in(stages / "both", queries)
    cli("map", "undo", both)
    assert len(Map.open(both)) == 12 and holds(both, in_use.survey.images[-1])
    cli("map", "undo", both, "--drop")
    assert contents(both) | {MANIFEST: b""} == contents(stages / "first") | {MANIFEST: b""}
    assert not (both / "runs" / "east_wing").exists()
    assert in_use.image(len(in_use) - 1).any()
    assert "no undo copy" in cli("map", "undo", both, fails=True).error
    assert "no keyframe" in cli("map", "remove", both, "--run", "run", fails=True).error


def test_the_first_run_can_go_and_the_frame_stays(cli: Callable, lap: list[Sample], both: Path) -> None:
    identity = Map.open(both).identity
    cli("map", "remove", both, "--run", "run")
    assert separation(np.array(poses_in(both, lap[25:26])[0]), lap[25].map_from_camera)[0] < 0.05
    assert Map.open(both).identity == identity


def test_a_region_goes_with_every_picture_of_it(cli: Callable, map_folder: Path, tmp_path: Path) -> None:
    old, folder = Map.open(map_folder), shutil.copytree(map_folder, tmp_path / "map")
    assert "nothing in that region" in cli("map", "remove", folder, "--region", 50, 50, 60, 60, fails=True).error
    assert "two opposite corners" in cli("map", "remove", folder, "--region", 1, 2, 3, fails=True).error
    cli("map", "remove", folder, "--region", 99, -99, 1, 99)
    cli("map", "undo", folder)
    assert contents(map_folder).items() - contents(folder).items() == {(MANIFEST, contents(map_folder)[MANIFEST])}
    cli("map", "undo", folder)
    cli("map", "undo", folder, "--drop")
    new = Map.open(folder, verify=True)
    whole, cut = (np.loadtxt(*each.glob("runs/*/*.tum")) for each in (map_folder, folder))
    np.testing.assert_allclose(cut[:, :4], whole[whole[:, 1] < 1, :4], rtol=0, atol=1e-6)
    assert new.landmarks.positions[:, 0].max() < 1 and new.map_from_cameras[:, 0, 3].max() < 1
    glimpses = old.landmarks.count_seen(old.landmarks.positions[:, 0] >= 1)
    assert not any(holds(folder, old.survey.images[k]) for k in np.flatnonzero(glimpses >= 3))
    np.testing.assert_array_equal(old.landmarks.positions[new.landmarks.ids[:]], new.landmarks.positions)
    kept = next(k for k in range(len(new)) if new.survey.images[k])
    assert separation(Pipeline(new)(new.survey.frame(kept)).map_from_camera, new.map_from_cameras[kept])[0] < 0.03


def test_an_export_with_no_images_gives_the_same_poses(
    cli: Callable, lap: list[Sample], both: Path, tmp_path: Path
) -> None:
    assert "cannot be rebuilt" in cli("map", "export", both, out := tmp_path / "out", "--no-images").err
    assert (
        poses_in(out, lap[1:28:8]) == poses_in(both, lap[1:28:8]) and Map.open(out).identity == Map.open(both).identity
    )
    assert not holds(out, b"JFIF") and holds(both, b"JFIF")
    assert "with no images" in cli("map", "info", out).out
    assert "holds no images" in cli("map", "rebuild", out, fails=True).error
    assert "--overwrite" in cli("map", "export", both, out, fails=True).error
    assert "the map itself" in cli("map", "export", both, both, "--overwrite", "--no-images", fails=True).error


@pytest.mark.parametrize("action", [("remove", "--run", "run"), ("remove", "--region", 0, -9, 9, 9), ("undo",)])
def test_a_full_disk_leaves_the_map_as_it_was(cli: Callable, both: Path, action: tuple) -> None:
    before = contents(both)
    with full_disk(2000):
        outcome = cli("map", action[0], both, *action[1:], fails=True)
    assert "make room" in outcome.error and contents(both) == before


def test_a_full_disk_leaves_no_part_of_a_drive(cli: Callable, stages: Path, lap: list[Sample], tmp_path: Path) -> None:
    write_tum(tmp_path / "drive", lap[20:23])
    folder = shutil.copytree(stages / "first", tmp_path / "map")
    for size in 2000, 50_000:
        with full_disk(size):
            outcome = cli("map", "add", tmp_path / "drive", folder, "--trust-poses", "--threads", 1, fails=True)
        assert "make room" in outcome.error and contents(folder) == contents(stages / "first")


@pytest.mark.parametrize("action", ["add", "remove", "drop"])
def test_a_kill_leaves_one_map_or_the_other_and_nothing_that_outlasts_the_undo_copy(
    lap: list[Sample], stages: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, action: str
) -> None:
    """A kill leaves the folder as it is at that moment, so it is copied before each file is moved in or deleted."""
    folder, moments = shutil.copytree(stages / ("first" if action == "add" else "both"), tmp_path / "map"), []
    if action == "drop":
        remove_run(folder, "east_wing")
    old = shutil.copytree(folder, tmp_path / "old")

    def watched(step: Callable) -> Callable:
        def copy_first(*paths: Path, **options: bool) -> object:
            if paths[-1].is_relative_to(folder) and ".building" not in paths[-1].parts:
                moments.append(shutil.copytree(folder, tmp_path / str(len(moments)), copy_function=os.link))
            return step(*paths, **options)

        return copy_first

    with monkeypatch.context() as patch:
        for name in "replace", "unlink":
            patch.setattr(Path, name, watched(getattr(Path, name)))
        if action == "add":
            add_to_map(lap[20:23], folder, Config(), trust_poses=True)
        else:
            remove_run(folder, "east_wing") if action == "remove" else drop_undo(folder)
    allowed = [contents(drop_undo(each).folder) for each in (old, folder)]
    assert moments and all(contents(drop_undo(each).folder) in allowed for each in moments)


def test_verdicts_come_back_from_their_bits() -> None:
    for count in 0, 1, 3000:
        ids = np.sort(np.random.default_rng(count).choice(4000, count, replace=False)) + 2**40
        verdicts = Verdicts.unpacked(Verdicts(ids[::2], ids[1::2]).packed())
        assert np.array_equal(verdicts.found, ids[::2]) and np.array_equal(verdicts.missed, ids[1::2])


def test_what_is_gone_is_shown_and_retires_but_darkness_retires_nothing(
    cli: Callable, building: sim.Building, tmp_path: Path
) -> None:
    camera, folder = sim.pinhole(320, 240), tmp_path / "map"
    route = sim.survey(building).map_from_bases[:10]
    first = build_map(sim.Recording(building, route, camera, rate=2), folder, Config())

    def add(place: sim.Building, day: int, light: str = "lit") -> Map:
        drive = sim.Recording(place, route, camera, rate=2, seed=day, light=light)
        return add_to_map(drive, folder, Config(), trust_poses=True)

    night = add(building, 1, "night")
    assert night.landmarks.counts[:, 1].mean() < 0.01 and not night.changes()
    cli("map", "undo", folder)
    later = building.rearranged(0.5, seed=1)
    for day in range(2, 5):
        map_ = add(later, day)
    changes = json.loads(cli("map", "info", folder, "--self-test", 0, "--json", "--changes", tmp_path / "a.svg").out)
    assert changes["changes"] and "C1 before" in (tmp_path / "a.svg").read_text()

    rows, keyframe = first.landmarks.seen_by(5), first.map_from_cameras[5]
    before, after = (sim.Renderer(place, camera)(keyframe).astype(int) for place in (building, later))
    x, y = (first.landmarks.observations[slice(*first.landmarks.offsets[5:7])] / 65536 * (320, 240)).astype(int).T
    has_changed, is_retired = np.abs(before - after).max(2)[y, x] > 25, map_.landmarks.is_retired()[rows]
    assert is_retired[has_changed].mean() > 0.5 > 0.1 > is_retired[~has_changed].mean()
    assert not map_.landmarks.is_retired()[map_.landmarks.seen].any()
    assert np.median(map_.landmarks.stability(rows[~has_changed])) > 0.7 > 0.2 > map_.landmarks.stability(rows).min()

    export_map(folder, shared := tmp_path / "shared", images=False)
    assert not remove_run(shared, map_.runs[2].name).landmarks.is_retired().any()
    for run in map_.runs[1], map_.runs[3]:
        restored = remove_run(shared, run.name).landmarks
    assert not restored.counts.any() and np.array_equal(restored.seen, first.landmarks.seen)

    cleared = add(later, 5)
    assert cleared.runs[0].keyframes < len(first) and cleared.runs[-1].keyframes == 0
    query = sim.Recording(later, route[5:6], camera, light="dark")[0]
    assert separation(np.array(poses_in(folder, [query])[0]), query.map_from_camera)[0] < 0.03
