"""Folders, tables and videos."""

import os
import struct
from dataclasses import replace

import cv2
import numpy as np
import pytest

from duskloc.calibration import write_calibration
from duskloc.config.source import SourceConfig
from duskloc.errors import DusklocError
from duskloc.geometry import invert, planar_pose
from duskloc.sequences import open_sequence, write_tum
from duskloc.sequences.poses import tum_line
from duskloc.types import Frame
from recorded import CAMERA, FORMS, START, STEP, assert_same_views, tiny_survey, write_colmap, write_images, write_video

SURVEY = tiny_survey()


def read(path, truth=True, **settings):
    return list(open_sequence(path, SourceConfig(**settings), truth))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_views_and_truth_only_when_asked(tmp_path, form):
    FORMS[form](tmp_path / form, SURVEY)
    sequence = open_sequence(tmp_path / form, truth=True)
    sequence.require_calibration()
    sequence.require_poses()
    assert len(sequence) == len(SURVEY)
    assert_same_views(list(sequence), SURVEY)
    if not form.startswith("colmap"):
        assert [sample.stamp for sample in sequence] == [sample.stamp for sample in SURVEY]
    assert all(sample.map_from_camera is None for sample in open_sequence(tmp_path / form))


@pytest.mark.parametrize("form", ["tum", "mcap", "ros1.bag"])
def test_odometry_mounting_and_depth_come_back(tmp_path, form):
    FORMS[form](tmp_path / form, [replace(s, depth=np.full((12, 16), n + 0.5)) for n, s in enumerate(SURVEY)])
    for number, (sample, written) in enumerate(zip(read(tmp_path / form), SURVEY, strict=True)):
        np.testing.assert_allclose(sample.odom_from_camera, written.odom_from_camera, atol=1e-7)
        np.testing.assert_allclose(sample.base_from_camera, written.base_from_camera, atol=1e-7)
        np.testing.assert_array_equal(sample.depth, np.full((12, 16), number + 0.5))
    assert all(sample.depth is None for sample in read(tmp_path / form, truth=False))


def test_the_tum_benchmark_as_published(tmp_path):
    """It has no camera.yaml, and its images, depth and poses each have stamps of their own."""
    folder = tmp_path / "rgbd_dataset_freiburg1_xyz"
    stamps = [10_050_000_000, 10_500_000_000, 12_000_000_000]
    write_tum(folder, [replace(SURVEY[0], stamp=t, frame=Frame(t, np.zeros((480, 640), np.uint8))) for t in stamps])
    cv2.imwrite(str(folder / "near.png"), np.full((4, 4), 7500, np.uint16))
    (folder / "depth.txt").write_text("# depth maps\n# file: 'x.bag'\n# timestamp filename\n10.061 near.png\n")
    (folder / "groundtruth.txt").write_text("10.0 0 0 0 0 0 0 1\n10.2 4 0 0 0 0 0 1\n11.0 9 0 0 0 0 0 1\n")
    first, in_a_gap, too_late = read(folder)
    assert (first.map_from_camera[0, 3], first.depth[0, 0], first.frame.camera.fx) == (1, 1.5, 517.3)
    assert in_a_gap.map_from_camera is in_a_gap.depth is too_late.map_from_camera is None


def test_poses_of_the_base_are_interpolated_before_the_camera_is_placed(tmp_path):
    write_tum(tmp_path / "run", SURVEY[:1])
    (tmp_path / "base.tum").write_text("".join(tum_line(START + n * STEP, planar_pose(2, 1, n)) for n in (-1, 1)))
    (sample,) = read(tmp_path / "run", trajectory=tmp_path / "base.tum", poses_of="base")
    np.testing.assert_allclose(
        sample.map_from_camera @ invert(sample.base_from_camera), planar_pose(2, 1, 0), atol=1e-7
    )


def test_poses_on_another_clock_are_explained(tmp_path):
    write_tum(tmp_path, SURVEY)
    (tmp_path / "groundtruth.txt").write_text("1 0 0 0 0 0 0 1\n")
    with pytest.raises(DusklocError, match=r"images are stamped 1700000000\.123 .* and the poses 1\.000"):
        open_sequence(tmp_path, truth=True).require_poses()


def test_a_plain_folder_is_read_in_natural_order_with_nothing_guessed(tmp_path):
    samples = tiny_survey(11)
    write_images(tmp_path, samples)
    (tmp_path / "._view0.png").write_text("what macOS leaves on a memory stick")
    sequence = open_sequence(tmp_path, SourceConfig(rate=10), truth=True)
    for number, (sample, written) in enumerate(zip(sequence, samples, strict=True), 1):
        assert sample.stamp == number * STEP and sample.frame.camera is sample.map_from_camera is None
        np.testing.assert_array_equal(sample.frame.image, written.frame.image)
    with pytest.raises(DusklocError, match=r"no camera\.yaml.*--source\.calibration"):
        sequence.require_calibration()
    with pytest.raises(DusklocError, match=r"no groundtruth\.txt"):
        sequence.require_poses()


def test_names_that_are_times_become_stamps(tmp_path):
    write_tum(tmp_path, SURVEY)
    settings = {"trajectory": tmp_path / "groundtruth.txt", "calibration": tmp_path / "camera.yaml"}
    assert_same_views(read(tmp_path / "rgb", **settings), SURVEY)


def test_one_photo_of_another_name_does_not_renumber_the_rest(tmp_path, caplog):
    write_tum(tmp_path, SURVEY)
    cv2.imwrite(str(tmp_path / "rgb/cover.png"), SURVEY[0].frame.image)
    assert [sample.stamp for sample in read(tmp_path / "rgb")] == [sample.stamp for sample in SURVEY]
    assert "cover.png" in caplog.text


@pytest.mark.parametrize("form", ["tum", "mcap"])
def test_a_time_offset_and_kalibrs_shift_move_the_images_onto_the_poses_clock(tmp_path, form):
    FORMS[form](tmp_path / form, SURVEY)
    (chain := tmp_path / "camchain.yaml").write_text(
        "cam0: {intrinsics: [30, 31, 15.5, 11.25], resolution: [32, 24], distortion_model: radtan, "
        "distortion_coeffs: [0, 0, 0, 0], timeshift_cam_imu: -0.1}"
    )
    samples = read(tmp_path / form, calibration=chain, time_offset=0.3)
    for sample, later in zip(samples, SURVEY[2:], strict=False):
        assert sample.stamp == sample.frame.stamp == later.stamp
        np.testing.assert_allclose(sample.map_from_camera, later.map_from_camera, atol=1e-7)
        np.testing.assert_allclose(sample.odom_from_camera, later.odom_from_camera, atol=1e-7)
    assert samples[-1].map_from_camera is None


def test_a_bad_image_stays_a_frame_and_all_bad_is_an_error(tmp_path):
    write_tum(tmp_path, SURVEY)
    files = sorted((tmp_path / "rgb").iterdir())
    files[0].unlink()
    cv2.imwrite(str(files[2]), np.zeros((10, 10), np.uint8))
    samples = read(tmp_path)
    assert [sample.frame is None for sample in samples] == [True, False, True, False, False]
    assert files[0].name in samples[0].problem and "10×10" in samples[2].problem
    files[1].unlink()
    assert [sample.frame is None for sample in read(tmp_path)] == [True, True, True, False, False]
    for file in files[3:]:
        file.unlink()
    with pytest.raises(DusklocError, match="10×10 but the calibration is for 32×24"):
        read(tmp_path)
    files[2].unlink()
    with pytest.raises(DusklocError, match=r"no image of .* can be read"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("first_time", "rows", "settings"), [(0, 6, {}), (START, 5, {}), (7 * STEP, 6, {"video_start": 0.7})]
)
def test_a_video_with_a_trajectory(tmp_path, first_time, rows, settings):
    """On the video's own clock, with one row for each frame, and on another clock."""
    write_video(tmp_path / "run.avi", SURVEY)
    poses = [sample.map_from_camera for sample in tiny_survey(rows)]
    (tmp_path / "run.tum").write_text("".join(tum_line(first_time + n * STEP, pose) for n, pose in enumerate(poses)))
    assert_same_views(read(tmp_path / "run.avi", **settings), SURVEY)
    assert [s.stamp for s in read(tmp_path, **settings)] == [s.stamp for s in read(tmp_path, False, **settings)]


@pytest.mark.parametrize(("degrees", "upright"), [(90, False), (180, False), (90, True)])
def test_a_rotation_tag_is_applied_only_where_the_calibration_asks_for_it(tmp_path, caplog, degrees, upright):
    writer = cv2.VideoWriter(str(file := tmp_path / "run.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 1, (32, 24))
    writer.write(SURVEY[0].frame.image)
    writer.release()
    (stored,), data = read(file), bytearray(file.read_bytes())
    cosine, sine = {90: (0, 2**16), 180: (-(2**16), 0)}[degrees]
    struct.pack_into(">5i", data, data.rfind(b"tkhd") + 44, cosine, sine, 0, -sine, cosine)
    file.write_bytes(data)
    write_calibration(tmp_path / "camera.yaml", replace(CAMERA, width=24, height=32) if upright else CAMERA)
    np.testing.assert_array_equal(read(file)[0].frame.image, np.rot90(stored.frame.image, -upright))
    assert f"tag of {degrees}°" in caplog.text


def test_of_several_colmap_models_none_goes_unmentioned(tmp_path, caplog):
    write_colmap(tmp_path / "small", SURVEY[:2], binary=True)
    write_colmap(tmp_path / "project", SURVEY, binary=False)
    sparse = tmp_path / "project/sparse"
    (tmp_path / "small/sparse/0").rename(sparse / "1")
    assert len(read(sparse.parent)) == 5 and "sparse/1 (2 images)" in caplog.text
    (sparse / "0").rename(sparse / "2")
    with pytest.raises(DusklocError, match=r"sparse/2 \(5 images\); name the folder"):
        read(sparse.parent)
    assert_same_views(read(sparse / "2"), SURVEY)


@pytest.mark.parametrize("form", ["tum", "planar-csv", "colmap-binary", "mcap", "sqlite3", "ros1.bag", "run.avi"])
def test_a_folder_may_have_any_name(tmp_path, form):
    (tmp_path / "plain").mkdir()
    FORMS.get(form, write_video)(tmp_path / "plain" / form, SURVEY)
    folder = (tmp_path / "plain").rename(tmp_path / os.fsdecode(b"run #2? [B\xfcro] 100%20 %d.bag"))
    assert sum(sample.frame is not None for sample in read(folder / form)) == len(SURVEY)


def test_a_video_that_was_cut_short_is_read_and_named(tmp_path, caplog):
    write_video(file := tmp_path / "run.avi", tiny_survey(20))
    assert len(read(file, False)) == 20 and "cut short" not in caplog.text
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    assert 0 < len(read(file, False)) < 20 and "run.avi is damaged or was cut short" in caplog.text


def test_a_video_alone(tmp_path):
    write_video(tmp_path / "run.avi", SURVEY)
    assert [(s.stamp, s.frame.camera) for s in read(tmp_path / "run.avi")] == [(n * STEP, CAMERA) for n in range(5)]


@pytest.mark.parametrize("name", ["run.mp4", "run.bag", "run.mcap", "run.db3", "run.csv", "run.pdf", "metadata.yaml"])
def test_a_file_that_is_not_what_its_name_says_is_refused_in_one_line(tmp_path, name):
    (tmp_path / name).write_bytes(np.random.default_rng(0).bytes(5000))
    with pytest.raises(DusklocError, match=tmp_path.name) as refusal:
        read(tmp_path / name)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("form", ["colmap-text", "colmap-binary"])
def test_a_cut_colmap_model_is_refused(tmp_path, form):
    FORMS[form](tmp_path, SURVEY)
    (file,) = tmp_path.glob("sparse/0/images.*")
    file.write_bytes(file.read_bytes()[:70])
    with pytest.raises(DusklocError, match="damaged"):
        read(tmp_path)


def test_writing_never_overwrites(tmp_path):
    write_tum(tmp_path, SURVEY)
    for write in FORMS["tum"], FORMS["mcap"]:
        with pytest.raises(DusklocError, match="choose another"):
            write(tmp_path, SURVEY)
