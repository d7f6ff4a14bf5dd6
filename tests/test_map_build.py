"""Choosing keyframes, and `duskloc map build` and `rebuild`."""

import resource
import shutil
import signal
import subprocess
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pytest

from duskloc import Config, DusklocError, Frame, Map, Pipeline, load_config, open_sequence, sim
from duskloc.geometry import planar_pose, separation
from duskloc.mapping import build_map, describe, keyframes
from duskloc.mapping.fixed import FixedPoints
from duskloc.mapping.keyframes import select_keyframes
from duskloc.maps.manifest import MANIFEST
from duskloc.sequences import write_tum
from duskloc.types import Features, Sample
from small_maps import contents

QUICK = ["--features.method", "orb", "--localize.method", "place"]
QUICK_CONFIG = load_config("default", {"features": {"method": "orb"}, "localize": {"method": "place"}})
TEXTURE = cv2.resize(np.random.default_rng(0).integers(256, size=(30, 40), dtype=np.uint8), (160, 120))


def sample(number: int, x: float = 0, degrees: float = 0, image: np.ndarray = TEXTURE) -> Sample:
    return Sample(number, Frame(number, image), map_from_camera=planar_pose(x, 0, np.radians(degrees)))


def chosen(samples: list[Sample], config: Config = QUICK_CONFIG) -> list[int]:
    return [view.frame.stamp for view in select_keyframes(samples, config)]


@pytest.fixture(scope="module")
def quick_map(survey_folder: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    return build_map(open_sequence(survey_folder, truth=True), tmp_path_factory.mktemp("quick"), QUICK_CONFIG).folder


def test_a_dense_recording_is_thinned_to_its_sharpest_frames() -> None:
    blurred = cv2.blur(TEXTURE, (5, 1))
    samples = [sample(n, x=0.011 * n, image=TEXTURE if n % 5 == 3 else blurred) for n in range(30)]
    assert chosen(samples) == [3, 8, 13, 18, 23, 28]


def test_standing_still_adds_nothing_and_sparse_views_are_all_kept() -> None:
    parked = [sample(n) for n in range(20)]
    assert len(chosen(parked)) == 1
    assert len(chosen(parked, load_config("default", {"mapping": {"keyframe_distance": 0}}))) == 20
    assert len(chosen([sample(n, x=1.3 * (n // 12), degrees=30 * n) for n in range(36)])) == 36
    assert len(chosen([sample(n, degrees=5 * n) for n in range(72)])) == 72


@pytest.mark.parametrize(("case", "fewest"), [("gardens", 200), ("pavilion", 50), ("lom_sofa", 15), ("office", 39)])
def test_real_sparse_surveys_keep_their_views(data: Path, case: str, fewest: int) -> None:
    assert len(chosen(open_sequence(data / "cases" / case / "map", truth=True, depth=False))) >= fewest


def test_unusable_frames_are_counted(caplog: pytest.LogCaptureFixture) -> None:
    unusable = [Sample(1, None, "a.png is damaged"), replace(sample(2), map_from_camera=None)]
    assert chosen([sample(0), *unusable]) == [0]
    assert "of 3 frames, 1 cannot be read and 1 have no pose" in caplog.text and "a.png" in caplog.text
    for samples in (unusable, []):
        with pytest.raises(DusklocError, match="needs images with poses"):
            chosen(samples)


def test_the_map_does_not_depend_on_the_number_of_threads(
    cli: Callable, survey_folder: Path, map_folder: Path, tmp_path: Path
) -> None:
    cli("map", "build", survey_folder, tmp_path, "--threads", 3)
    assert contents(tmp_path) == contents(map_folder)


def test_a_keyframe_takes_under_100_kb(building: sim.Building, tmp_path: Path) -> None:
    survey = sim.survey(building, depth=True)
    map_ = build_map((survey[k] for k in range(8)), tmp_path, Config())
    assert sum(map(len, contents(tmp_path).values())) <= 100_000 * len(map_)


def test_frames_are_not_kept_in_memory(tmp_path: Path) -> None:
    alive, counts = weakref.WeakSet(), []

    def samples() -> Iterator[Sample]:
        for number in range(40):
            alive.add((each := sample(number, x=number, image=np.roll(TEXTURE, number))).frame)
            counts.append(len(alive))
            yield each

    config = load_config("default", QUICK_CONFIG.model_dump(), {"runtime": {"threads": 2}})
    assert len(build_map(samples(), tmp_path, config)) == 40 and max(counts) <= 8


def test_an_uncalibrated_survey_is_pointed_to_the_place_preset(
    cli: Callable, survey_folder: Path, tmp_path: Path
) -> None:
    survey = shutil.copytree(survey_folder, tmp_path / "survey", ignore=shutil.ignore_patterns("camera.yaml"))
    assert "--preset place" in cli("map", "build", survey, tmp_path / "map", fails=True).error
    assert not (tmp_path / "map").exists()
    cli("map", "build", survey, tmp_path / "map", *QUICK)
    assert {rig.camera for rig in Map.open(tmp_path / "map").survey.rigs} == {None}


def test_nothing_is_overwritten_unasked(cli: Callable, survey_folder: Path, quick_map: Path) -> None:
    assert "--overwrite" in cli("map", "build", survey_folder, quick_map, *QUICK, fails=True).error
    assert "not a map" in cli("map", "build", survey_folder, survey_folder, "--overwrite", fails=True).error
    assert "not a map" in cli("map", "rebuild", survey_folder, fails=True).error


def test_a_trajectory_of_the_old_map_that_is_an_input_outlives_it(
    cli: Callable, survey_folder: Path, map_folder: Path, tmp_path: Path
) -> None:
    (trajectory,) = shutil.copytree(map_folder, folder := tmp_path / "map").glob("runs/*/trajectory.tum")
    before = trajectory.read_bytes()
    cli("map", "build", survey_folder, folder, "--overwrite", "--source.trajectory", trajectory, *QUICK)
    assert trajectory.read_bytes() == before and Map.open(folder).runs[0].name != trajectory.parent.name


def test_too_many_keyframes_are_refused(survey_folder: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    for module in (describe, keyframes):
        monkeypatch.setattr(module, "MAX_KEYFRAMES", 3)
    with pytest.raises(DusklocError, match="at most 3 keyframes"):  # a recording's poses tell before its images do
        next(select_keyframes(open_sequence(survey_folder, truth=True), QUICK_CONFIG))
    with pytest.raises(DusklocError, match="at most 3 keyframes"):
        build_map((sample(n, x=n) for n in range(10**9)), tmp_path, QUICK_CONFIG)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_build_that_is_stopped_spares_the_old_map_and_resumes(
    cli: Callable, survey_folder: Path, quick_map: Path, tmp_path: Path, stop: signal.Signals
) -> None:
    build_map([sample(0)], tmp_path, QUICK_CONFIG)
    old, arguments = contents(tmp_path), ["map", "build", survey_folder, tmp_path, "--overwrite", *QUICK]
    # The child waits in its last step, so that the signal arrives during the build however loaded the machine is.
    script = (
        "import signal, sys, time, duskloc.cli, duskloc.mapping.build as build;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "build.commit = lambda *_: time.sleep(600); sys.exit(duskloc.cli.main())"
    )
    with subprocess.Popen([sys.executable, "-c", script, *arguments], stderr=subprocess.PIPE, text=True) as child:
        while child.poll() is None and len(list(tmp_path.glob(".building/*.keyframe"))) < 5:
            time.sleep(0.01)
        child.send_signal(stop)
        said = child.communicate()[1]
    assert (child.returncode, said) == ((130, "duskloc: interrupted\n") if stop == signal.SIGINT else (-stop, ""))
    assert contents(tmp_path) == old
    next(tmp_path.glob(".building/*.keyframe")).write_bytes(b"")  # as a power cut may leave it
    assert "resumed" in cli(*arguments).err
    assert contents(tmp_path) == contents(quick_map) and not (tmp_path / ".building").exists()


@pytest.mark.parametrize("room", [5_000, 200_000], ids=["describing", "writing"])
def test_a_full_disk_spares_the_old_map(cli: Callable, survey_folder: Path, tmp_path: Path, room: int) -> None:
    """A limit on the size of files makes the kernel fail a write part of the way through, as a full disk does."""
    build_map([sample(0)], tmp_path, QUICK_CONFIG)
    old, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        outcome = cli("map", "build", survey_folder, tmp_path, "--overwrite", *QUICK, fails=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "make room" in outcome.error and contents(tmp_path) == old


def test_a_map_is_rebuilt_with_another_extractor_and_no_recording(
    cli: Callable, quick_map: Path, drive_folder: Path, tmp_path: Path
) -> None:
    folder = shutil.copytree(quick_map, tmp_path / "map")
    with pytest.raises(DusklocError, match="map rebuild"):
        Pipeline(Map.open(folder), Config())
    next(folder.glob("places-*")).write_bytes(b"")  # nor does it need the old features
    cli("map", "rebuild", folder, "--preset", "default")
    kept = {name: content for name, content in contents(quick_map).items() if name.startswith("survey.")}
    assert kept.items() <= contents(folder).items() and Map.open(folder).appearance is None
    query = next(iter(open_sequence(drive_folder, truth=True)))
    assert separation(Pipeline(Map.open(folder))(query.frame).map_from_camera, query.map_from_camera)[0] < 0.05


def test_masked_pixels_are_never_stored_and_later_changes_keep_the_mask(
    cli: Callable, building: sim.Building, tmp_path: Path
) -> None:
    def is_blank(image: np.ndarray) -> bool:
        return np.ptp(image) <= 3

    write_tum(tmp_path / "survey", islice(sim.survey(building, sim.pinhole(320, 240), depth=True), 4))
    cv2.imwrite(str(mask := tmp_path / "mask.png"), np.array([[255], [0]], np.uint8))
    cli("map", "build", tmp_path / "survey", folder := tmp_path / "map", *QUICK, "--features.mask", mask)
    built = Map.open(folder)
    assert is_blank(built.image(2)[130:]) and not is_blank(built.image(2)[:110, :150])
    assert not built.survey.depth(2)[60:].any() and built.survey.depth(2)[:60].all()
    mask.unlink()
    write_tum(tmp_path / "drive", islice(sim.survey(building, sim.pinhole(320, 240)), 5, 7))
    cli("map", "add", tmp_path / "drive", folder)
    assert is_blank(Map.open(folder).image(5)[130:])
    cli("map", "rebuild", folder)
    assert 100 < Map.open(folder).appearance.keypoints[:, 1].max() < 120
    assert Map.open(folder).survey.images[2] == built.survey.images[2]
    assert "mask.png" not in (folder / MANIFEST).read_text()
    cv2.imwrite(str(mask), np.array([[0, 255]], np.uint8))
    assert "undo" in cli("map", "rebuild", folder, "--features.mask", mask).err
    assert is_blank(Map.open(folder).image(2)[:110, :150])


def test_each_camera_has_its_own_fixed_pattern() -> None:
    generator = np.random.default_rng(0)
    dots = generator.uniform(0, 300, (3, 20, 2))
    keypoints = [np.concatenate([dots[k % 3], generator.uniform(0, 300, (50, 2))]) for k in range(45)]
    features = [Features(0, None, "", np.zeros(1), points, np.zeros((70, 1))) for points in keypoints]
    fixed = FixedPoints(features, [k % 3 for k in range(45)])
    assert all(not fixed.avoided_by(k)[:20].any() and fixed.avoided_by(k)[20:].mean() > 0.9 for k in range(45))
