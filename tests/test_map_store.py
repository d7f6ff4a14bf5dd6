"""A map's folder: what comes back from it, what is refused, and what a crash leaves of it."""

import errno
import io
import itertools
import json
import os
import shutil
import signal
import sys
import zlib
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest

from duskloc import DusklocError, Map, Pipeline, sim
from duskloc.geometry import separation
from duskloc.mapping import remove_region
from duskloc.maps import paged, parts
from duskloc.maps.manifest import MANIFEST, MAX_KEYFRAMES, MAX_MANIFEST_BYTES
from duskloc.maps.reader import MapReader
from duskloc.maps.survey import PACKED_BYTES, Rig, Survey, pack_depth, pack_image
from duskloc.maps.writer import claim
from small_maps import contents, random_map, save_map


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    save_map(random_map(), tmp_path / "map")
    return tmp_path / "map"


def edit(folder: Path, change: Callable[[dict], object]) -> None:
    manifest = json.loads((folder / MANIFEST).read_text())
    change(manifest)
    (folder / MANIFEST).write_text(json.dumps(manifest))


def forge(folder: Path, part: str, content: np.ndarray | bytes) -> None:
    """Replaces an array, checksum and all."""
    if isinstance(content, np.ndarray):
        np.save(buffer := io.BytesIO(), content, allow_pickle=True)
        content = buffer.getvalue()
    crc = f"{zlib.crc32(content):08x}"
    (folder / f"{part}-{crc}.npy").write_bytes(content)
    edit(
        folder,
        lambda manifest: manifest["runs"][0]["parts"].update({f"{part}.npy": {"size": len(content), "crc32": crc}}),
    )


def test_a_map_comes_back_as_it_was_saved(folder: Path) -> None:
    saved, opened = random_map(), Map.open(folder)
    assert (opened.config, opened.extractor, opened.survey.rigs) == (saved.config, saved.extractor, saved.survey.rigs)
    np.testing.assert_array_equal(opened.survey.stamps, saved.survey.stamps, strict=True)
    for name in ("map_from_cameras", "places"):
        np.testing.assert_array_equal(getattr(opened, name), getattr(saved, name), strict=True)
    for field in fields(saved.appearance):
        np.testing.assert_array_equal(getattr(opened.appearance, field.name), getattr(saved.appearance, field.name))
    assert opened.landmarks is None and not opened.places.flags.writeable
    assert (opened.image(2) == 20).all() and opened.survey.depth(1) is None
    np.testing.assert_allclose(opened.survey.depth(0), 2, rtol=0.001)


@pytest.mark.parametrize("seed", range(3))
def test_a_paged_array_reads_like_a_whole_one(seed: int, monkeypatch: pytest.MonkeyPatch) -> None:
    """Through a cache that holds a tenth of it, and across the files of several runs."""
    generator = np.random.default_rng(seed)
    pieces = [generator.random((length, 3)) for length in (3000, 0, 1, generator.integers(5000, 9000))]
    whole = np.concatenate(pieces)
    monkeypatch.setattr(paged, "CACHE_BYTES", whole.nbytes // 10)
    fills = [lambda first, out, piece=piece: np.copyto(out, piece[first : first + len(out)]) for piece in pieces]
    table = paged.PagedArray(whole.dtype, (3,), list(map(len, pieces)), fills)
    drawn = [generator.integers(-len(whole), len(whole), shape) for shape in (0, 1, 3, (4, 5), 200)]
    for rows in (*drawn, *drawn, -1, np.s_[2990:3010], np.s_[::77], np.s_[5:5], whole[:, 0] < 0.01):
        np.testing.assert_array_equal(table[rows], whole[rows], strict=True)
    np.testing.assert_array_equal(table, whole)
    for row in (len(whole), -len(whole) - 1):
        with pytest.raises(IndexError):
            table.take([row])


def test_a_small_map_in_use_is_untouched_by_a_copy_over_it(map_folder: Path, tmp_path: Path) -> None:
    live = Map.open(shutil.copytree(map_folder, tmp_path / "live"))
    pipeline, frame = Pipeline(live), live.survey.frame(5)
    for name in contents(live.folder):
        os.truncate(live.folder / name, 0)  # as `cp` begins
    assert separation(pipeline(frame).map_from_camera, live.map_from_cameras[5])[0] < 0.02
    with pytest.raises(DusklocError, match="overwritten while the map was in use"):
        live.image(5)


@pytest.mark.parametrize("harm", [lambda content: b"", lambda content: content[:200], lambda content: content[::-1]])
def test_a_large_map_in_use_says_that_it_is_overwritten_and_goes_on_after_the_copy(
    map_folder: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, harm: Callable
) -> None:
    monkeypatch.setattr(paged, "CACHE_BYTES", 30_000)
    live = Map.open(shutil.copytree(map_folder, tmp_path / "live"))
    pipeline, frame, files = Pipeline(live), live.survey.frame(5), contents(map_folder)
    for name, content in files.items():
        (live.folder / name).write_bytes(harm(content))
    for _ in range(2):
        with pytest.raises(DusklocError, match=r"live/landmarks.* was overwritten while the map was in use"):
            pipeline(frame)
    for name, content in files.items():
        (live.folder / name).write_bytes(content)
    assert separation(pipeline(frame).map_from_camera, live.map_from_cameras[5])[0] < 0.02


@pytest.mark.parametrize("size", [(320, 240), (640, 480), (1920, 1080)])
def test_image_and_depth_fit_their_budget_and_stay_in_place(building: sim.Building, size: tuple[int, int]) -> None:
    sample = sim.survey(building, sim.pinhole(*size), depth=True)[3]
    depth = pack_depth(sample.depth)
    image = pack_image(sample.frame.image, PACKED_BYTES - len(depth))
    survey = Survey(
        np.zeros(1, int),
        np.eye(4)[None],
        (Rig(*size, sample.frame.camera),),
        [image],
        [depth],
        *np.eye(4)[None, None].repeat(2, 0),
    )
    assert len(image) + len(depth) <= PACKED_BYTES
    before, after = (np.float32(cv2.cvtColor(f.image, cv2.COLOR_BGR2GRAY)) for f in (sample.frame, survey.frame(0)))
    assert np.hypot(*cv2.phaseCorrelate(before, after)[0]) < 0.1
    restored = cv2.resize(survey.depth(0), size)
    assert np.median(np.abs(restored / sample.depth - 1)) < 0.003


def test_pure_noise_fits_the_budget_and_a_dark_16_bit_image_keeps_its_levels() -> None:
    assert len(pack_image(np.random.default_rng(0).integers(256, size=(480, 848, 3), dtype=np.uint8), 22_000)) <= 22_000
    ramp = np.tile(np.arange(120, dtype=np.uint16), (40, 1))
    assert len(np.unique(cv2.imdecode(np.frombuffer(pack_image(ramp, 9000), np.uint8), 0))) > 100


def test_features_of_another_model_are_refused(folder: Path) -> None:
    """A map made with another model is refused, naming the map and the remedy."""
    with pytest.raises(DusklocError, match=rf"random:1.*dusknet:abc.*map rebuild {folder}"):
        Map.open(folder).require("dusknet:abc")


def test_a_newer_format_is_refused_whatever_else_it_holds(folder: Path) -> None:
    (folder / MANIFEST).write_text('{"format": 3, "tiles": []}')
    with pytest.raises(DusklocError, match=rf"{MANIFEST} is of format 3.*upgrade duskloc"):
        Map.open(folder)


@pytest.mark.parametrize("harm", ["truncated", "changed", "missing"])
def test_any_damaged_file_is_named_with_the_remedy(folder: Path, harm: str) -> None:
    for name, content in contents(folder).items():
        if harm == "missing":
            (folder / name).unlink()
        else:
            (folder / name).write_bytes(
                content[:-2] if harm == "truncated" else content[:-1] + bytes([content[-1] ^ 1])
            )
        with pytest.raises(DusklocError, match=rf"{name}.*(copy the map again|map build)"):
            Map.open(folder)
        (folder / name).write_bytes(content)


def test_a_large_file_is_checksummed_on_request(folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(parts, "QUICK_CHECK_BYTES", 0)
    (path,) = folder.glob("survey.images-*")
    path.write_bytes(path.read_bytes()[::-1])
    assert len(Map.open(folder)) == 3
    with pytest.raises(DusklocError, match="checksum"):
        Map.open(folder, verify=True)


class _Pickled:
    def __init__(self, marker: Path) -> None:
        self.marker = marker

    def __reduce__(self) -> tuple:
        return Path.touch, (self.marker,)


def test_a_pickle_in_a_map_is_not_run(folder: Path, tmp_path: Path) -> None:
    forge(folder, "places", np.array([_Pickled(tmp_path / "ran")]))
    with pytest.raises(DusklocError, match="not a plain array"):
        Map.open(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("part", "content"),
    [
        ("places", np.zeros((2, 32), np.float32)),
        ("places", np.zeros((3, 0), np.float32)),
        ("places", b"\x93NUMPY\x01\x00\x04\x00{(((\n"),
        ("survey.solved", np.zeros((3, 4, 4))),
        ("survey.solved", np.full((3, 4, 4), np.nan)),
        ("survey.rigs", np.array([0, -1, 0], np.int32)),
        ("survey.stamps", np.array(["a", "b", "c"])),
        ("appearance.offsets", np.array([0, 5, 10, 99])),
        ("appearance.keypoints", np.array(1.0)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_arrays_that_do_not_fit_together_are_refused(folder: Path, part: str, content: np.ndarray | bytes) -> None:
    forge(folder, part, content)
    with pytest.raises(DusklocError, match="is damaged"):
        Map.open(folder)


def test_nothing_outside_the_folder_is_read(folder: Path, tmp_path: Path) -> None:
    (path,) = folder.glob("places-*")
    path.symlink_to(path.rename(tmp_path / path.name))
    with pytest.raises(DusklocError, match="is a link"):
        Map.open(folder)
    edit(folder, lambda manifest: manifest["runs"][0]["parts"].update({"../places.npy": {"size": 0, "crc32": "0" * 8}}))
    with pytest.raises(DusklocError, match="is damaged"):
        Map.open(folder)


def test_settings_of_one_machine_are_neither_stored_nor_obeyed(tmp_path: Path) -> None:
    local = {
        "features": {"method": "orb", "keypoints": 77, "model": "/mine/model.onnx", "mask": "/mine/mask.png"},
        "runtime": {"device": "cuda", "threads": 200},
        "source": {"calibration": "/mine/camera.yaml"},
    }
    save_map(random_map(settings=local), tmp_path)
    assert not any(word in (tmp_path / MANIFEST).read_text() for word in ("/mine", "cuda", "threads"))
    edit(tmp_path, lambda manifest: manifest["settings"].update(local, mapping={"since_removed": 1}))
    assert Map.open(tmp_path).config == random_map(settings={"features": {"keypoints": 77}}).config


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest["runs"][0].update(keyframes=MAX_KEYFRAMES + 1), "100000"),
        (lambda manifest: manifest["runs"][0]["parts"]["places.npy"].update(size=2**40), "less than or equal"),
        (lambda manifest: manifest["runs"][0]["rigs"][0].update(width=10**6), "8192"),
        (lambda manifest: manifest["runs"][0]["rigs"][0]["camera"].update(fx="wide"), "camera.fx"),
        (lambda manifest: manifest["settings"]["features"].update(method="os.system"), "features.method"),
        (lambda manifest: manifest["settings"]["localize"].update(method="geometry"), "no landmarks"),
    ],
)
def test_a_manifest_past_the_limits_is_refused(folder: Path, change: Callable, message: str) -> None:
    edit(folder, change)
    with pytest.raises(DusklocError, match=message):
        Map.open(folder)


def test_a_huge_manifest_is_refused_unread(folder: Path) -> None:
    os.truncate(folder / MANIFEST, MAX_MANIFEST_BYTES + 1)
    with pytest.raises(DusklocError, match="limit"):
        Map.open(folder)


def test_a_map_is_replaced_only_when_asked_and_other_files_in_it_stay(folder: Path, tmp_path: Path) -> None:
    (folder / "notes-20240131.npy").write_text("second floor")
    before, in_use = contents(folder), Map.open(folder)
    with pytest.raises(DusklocError, match="--overwrite"):
        save_map(random_map(1), folder)
    assert contents(folder) == before
    save_map(random_map(1), folder, overwrite=True)
    save_map(random_map(1), tmp_path / "fresh")
    assert contents(folder) == contents(tmp_path / "fresh") | {"notes-20240131.npy": b"second floor"}
    assert (in_use.image(2) == 20).all()


@pytest.mark.parametrize("name", ["thesis.tex", "results-20240131.npy"])
def test_what_is_not_a_map_is_never_replaced(tmp_path: Path, name: str) -> None:
    (tmp_path / name).write_text("mine")
    for target in (tmp_path, tmp_path / name):
        with pytest.raises(DusklocError, match="choose another"):
            save_map(random_map(), target, overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_two_writers_cannot_share_a_map(folder: Path) -> None:
    with claim(folder, overwrite=True), pytest.raises(DusklocError, match="another duskloc"):
        save_map(random_map(1), folder, overwrite=True)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("is_first", [False, True], ids=["replacing", "first"])
@pytest.mark.parametrize("fault", ["kill", "full disk"])
def test_a_fault_at_any_step_leaves_one_map_or_the_other(folder: Path, fault: str, is_first: bool) -> None:
    """Each opening, renaming and removal of a file is tried in turn as the moment of a kill or of a full disk."""
    new, target, outcomes = random_map(1), folder.with_name("target"), set()
    save_map(new, folder.with_name("expected"))
    for step in itertools.count():
        shutil.rmtree(target, ignore_errors=True)
        if not is_first:
            shutil.copytree(folder, target)
        if _do_with_fault(partial(save_map, new, target, overwrite=True), step, fault):
            break
        if is_first and not (target / MANIFEST).exists():
            outcomes.add("old")
        else:
            is_new = np.array_equal(Map.open(target, verify=True).places, new.places)
            assert contents(folder.with_name("expected") if is_new else folder).items() <= contents(target).items()
            outcomes.add("new" if is_new else "old")
        if step % 7 == 0:  # what the fault left behind is no obstacle, and is cleared away
            save_map(new, target, overwrite=(target / MANIFEST).exists())
            assert sorted(os.listdir(target)) == sorted(contents(folder.with_name("expected")))  # noqa: PTH208
    assert outcomes == {"old", "new"} and step > 30


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_kill_at_any_step_of_a_change_leaves_the_map_and_its_undo_copy_whole(folder: Path) -> None:
    remove_region(folder, np.tile(random_map().map_from_cameras[0, :2, 3], 2))
    change = partial(
        remove_region, target := folder.with_name("target"), np.tile(random_map().map_from_cameras[1, :2, 3], 2)
    )
    outcomes = set()
    for step in itertools.count():
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(folder, target)
        if _do_with_fault(change, step, "kill"):
            break
        undo = MapReader(target, verify=True, version=MapReader(target).manifest.undo)
        outcomes.add((len(Map.open(target, verify=True)), len(Map.read(undo))))
    assert outcomes == {(2, 3), (1, 2)}


def _do_with_fault(change: Callable, step: int, fault: str) -> bool:
    """In a child process, as an audit hook cannot be removed. True if the change had fewer steps than `step`."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    steps, is_reached = itertools.count(), []

    def hook(event: str, arguments: tuple) -> None:
        changes = event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir") or (
            event == "open" and arguments[1] == "w"
        )
        if changes and next(steps) == step:
            is_reached.append(True)
            if fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    try:
        os.fsync = lambda descriptor: None  # it guards against a power cut, and takes most of the time
        sys.addaudithook(hook)
        change()
    finally:
        os._exit(len(is_reached))
