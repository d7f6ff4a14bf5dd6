"""`duskloc localize` and `duskloc evaluate`."""

import json
import re
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from matplotlib.figure import Figure

from duskloc import Map, sim
from duskloc.config import PRESETS
from duskloc.evaluate import plots
from duskloc.evaluate.grid import Grid
from duskloc.evaluate.run import Result, Run
from duskloc.evaluate.summary import summarize
from duskloc.geometry import planar_pose
from duskloc.score import Score, score
from duskloc.sequences import write_bag, write_tum
from duskloc.sequences.poses import read_trajectory, tum_line


@pytest.fixture(scope="module")
def drive(building):
    return list(sim.drive(building, sim.pinhole(320, 240), light="dim", frames=8, rate=5))


def with_frames(samples, **changes):
    return [replace(sample, frame=replace(sample.frame, **changes)) for sample in samples]


def runs_of(folder):
    return json.loads((folder / "report.json").read_text())["runs"]


def test_score_counts_misses_and_leaves_out_frames_without_truth():
    here = planar_pose(0, 0, 0)
    offsets = [(0.09, 4), (0.2, 1), (0.0, 6), (0.4, 14), (0.6, 0), (0.0, 16)]
    estimated = [planar_pose(metres, 0, np.radians(degrees)) for metres, degrees in offsets]
    assert score([*estimated, None, None, here], [here] * 8 + [None]) == Score(8, 6, 12.5, 37.5, 2, 14.5, 5, 21.5, 55)
    assert score([None], [here]) == Score(1, 0, 0, 0, 0, None, None, None, None)


def test_the_longest_gap_is_longest_in_time_and_a_jump_needs_no_truth(map_folder):
    seconds, found = [0, 1, 2, 3, 4, 14, 15, 16], {0: 0, 3: 3, 4: 4, 6: 15, 7: 19}
    results = [
        Result(t * 10**9, "lost", "", None, planar_pose(0, t, np.pi / 2), seconds={"extract": 0.01})
        if n not in found
        else Result(t * 10**9, "tracking", "", None, planar_pose(0, t, np.pi / 2), planar_pose(found[n], 0, 0))
        for n, t in enumerate(seconds)
    ]
    summary = summarize(Run("test", Map.open(map_folder), {}, results))
    assert summary["longest_gap"] == {"first_frame": 5, "frames": 1, "start_seconds": 4, "seconds": 11, "metres": 11}
    assert summary["jumps"] == [7] and summary["score"] is None


def test_jumps_count_from_ten_centimetres(map_folder):
    errors = [0, 0.08, 0.08, 0.19, 0.19]
    poses = [(planar_pose(0.2 * n, 0, 0), planar_pose(0.2 * n, error, 0)) for n, error in enumerate(errors)]
    results = [Result(n, "off_map", "", None, *pair, seconds={"extract": 0.01}) for n, pair in enumerate(poses)]
    assert summarize(Run("test", Map.open(map_folder), {}, results))["jumps"] == [3]


def test_localize_writes_exact_stamps_and_never_reads_the_truth(cli, map_folder, drive, tmp_path):
    write_tum(tmp_path / "night", drive)
    (tmp_path / "night/groundtruth.txt").write_bytes(b"\xff unreadable")
    cli("localize", map_folder, tmp_path / "night", "--out", tmp_path / "new/poses.tum", "--mode", "single")
    trajectory, _ = read_trajectory(tmp_path / "new/poses.tum")
    assert list(trajectory.stamps) == [sample.stamp for sample in drive]
    assert score(trajectory.poses, [sample.map_from_camera for sample in drive]).fine == 100


def test_no_pose_gives_an_empty_file_and_still_a_report(cli, map_folder, drive, tmp_path):
    write_tum(tmp_path / "black", with_frames(drive[:1], image=np.zeros((240, 320), np.uint8)))
    (tmp_path / "poses.tum").write_text(tum_line(1, np.eye(4)))
    assert "0 of 1 frames" in cli("localize", map_folder, tmp_path / "black", "--out", tmp_path / "poses.tum").err
    assert (tmp_path / "poses.tum").read_text() == ""
    cli("evaluate", map_folder, tmp_path / "black", "--out", tmp_path / "report")
    (run,) = runs_of(tmp_path / "report")
    assert (run["score"]["fine"], run["longest_gap"]["frames"], sum(run["reasons"].values())) == (0, 1, 1)


def test_a_missing_calibration_is_an_error_that_a_file_mends(cli, map_folder, survey_folder, drive, tmp_path):
    write_bag(tmp_path / "night", with_frames(drive[:3], camera=None))
    command = "localize", map_folder, tmp_path / "night", "--out", tmp_path / "poses.tum"
    assert re.search("no CameraInfo.*--source.calibration", cli(*command, fails=True).error)
    assert not (tmp_path / "poses.tum").exists()
    cli(*command, "--source.calibration", survey_folder / "camera.yaml")
    assert (tmp_path / "poses.tum").read_text()


@pytest.mark.parametrize("name", ["groundtruth.txt", "rgb.txt", "camera.yaml", "rgb"])
def test_localize_does_not_write_over_its_recording(cli, map_folder, drive, tmp_path, name):
    write_tum(tmp_path, drive[:1])
    assert name in cli("localize", map_folder, tmp_path, "--out", tmp_path / name, fails=True).error


def test_from_a_bag_with_tf_to_a_map_to_a_report_with_no_flag(cli, building, drive, tmp_path):
    write_bag(tmp_path / "day", sim.survey(building, sim.pinhole(320, 240)))
    write_bag(tmp_path / "night", drive)
    cli("map", "build", tmp_path / "day", tmp_path / "map")
    printed = cli("evaluate", tmp_path / "map", tmp_path / "night", "--out", tmp_path / "report").out
    (run,) = runs_of(tmp_path / "report")
    assert run["score"]["fine"] >= 75 and run["score"]["wrong"] == 0 and f"{run['score']['fine']}% fine" in printed
    assert len((tmp_path / "report/poses.tum").read_text().splitlines()) == run["published"]
    assert list(run["milliseconds"]) == ["enhance", "extract", "localize", "total"]
    page = (tmp_path / "report/report.html").read_text(encoding="utf-8")
    assert page.count("data:image/png") == 3 and "Keyframe " in page
    assert not re.search(r'(src|href)="(?!data:)|<script|url\(', page)


def test_storage_and_threads_change_nothing_and_bad_frames_stay_counted(cli, map_folder, drive, tmp_path):
    samples = [*drive[:4], *with_frames(drive[4:5], image=np.zeros((9, 9), np.uint8), camera=None), *drive[5:]]
    outcomes = []
    for storage, threads in (("mcap", 1), ("sqlite3", 2)):
        write_bag(tmp_path / storage, samples, storage)
        warned = cli("evaluate", map_folder, tmp_path / storage, "--out", tmp_path, "--threads", threads).err
        assert "1 of 8 frames could not be read" in warned
        (run,) = runs_of(tmp_path)
        del run["milliseconds"], run["settings"]
        outcomes.append((run, (tmp_path / "poses.tum").read_text()))
    assert outcomes[0] == outcomes[1]
    assert run["score"]["frames"] == 8 and 50 <= run["score"]["fine"] <= 87.5 and run["states"]["unreadable"] == 1


def test_another_localizers_map_to_odom_is_truth_and_nothing_else(cli, map_folder, drive, tmp_path):
    misled = [replace(sample, map_from_camera=planar_pose(2, 0, 0) @ sample.map_from_camera) for sample in drive]
    write_bag(tmp_path / "misled", misled)
    write_bag(tmp_path / "alone", [replace(sample, map_from_camera=None) for sample in drive])
    cli("evaluate", map_folder, tmp_path / "misled", "--out", tmp_path / "report")
    cli("localize", map_folder, tmp_path / "alone", "--out", tmp_path / "alone.tum")
    assert (tmp_path / "report/poses.tum").read_text() == (tmp_path / "alone.tum").read_text()
    (run,) = runs_of(tmp_path / "report")
    assert len(run["wrong_frames"]) == run["score"]["wrong"] == run["published"] > 0
    assert run["score"]["median_cm"] == pytest.approx(200, abs=5)


def test_presets_side_by_side_without_truth(cli, map_folder, drive, tmp_path, monkeypatch):
    monkeypatch.setitem(PRESETS, "orb", {"features": {"method": "orb"}})  # the others would need a download
    before = {file: file.read_bytes() for file in map_folder.rglob("*") if file.is_file()}
    write_tum(night := tmp_path / "<img onerror=x>", [replace(sample, map_from_camera=None) for sample in drive])
    cli("evaluate", map_folder, night, "--out", tmp_path, "--compare", "default", "orb")
    default, orb = runs_of(tmp_path)
    assert (default["name"], orb["name"], orb["settings"]["features"]["method"]) == ("default", "orb", "orb")
    assert default["score"] is None and default["jumps"] == [] and default["median_inliers"] > 0
    assert len((tmp_path / "poses-orb.tum").read_text().splitlines()) == orb["published"]
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "no ground truth" in page and "&lt;img onerror" in page and "<img onerror" not in page
    assert before == {file: file.read_bytes() for file in map_folder.rglob("*") if file.is_file()}


def test_a_grid_is_drawn_where_map_server_would_put_it(tmp_path):
    cells = np.zeros((20, 40), np.uint8)
    cells[:2, -2:] = 255  # the top-right corner, occupied because of `negate`
    cv2.imwrite(str(tmp_path / "floor.pgm"), cells)
    (tmp_path / "floor.yaml").write_text("image: floor.pgm\nresolution: 0.1\norigin: [5, 1, 1.570796]\nnegate: 1\n")
    figure = Figure()
    plots._draw_grid(axes := figure.add_subplot(), Grid.from_file(tmp_path / "floor.yaml"))
    picture = cv2.imdecode(np.frombuffer(plots._png(figure), np.uint8), cv2.IMREAD_GRAYSCALE)[::-1]
    occupied, free = (picture[tuple(axes.transData.transform(xy).astype(int)[::-1])] for xy in [(3.1, 4.9), (4.9, 4.9)])
    assert occupied < 100 and free > 200


def test_a_bad_grid_is_refused_before_any_work(cli, map_folder, survey_folder, tmp_path):
    shutil.copy(survey_folder / "camera.yaml", tmp_path / "floor.yaml")
    command = "evaluate", map_folder, survey_folder, "--out", tmp_path / "report", "--grid", tmp_path / "floor.yaml"
    assert "not an occupancy grid" in cli(*command, fails=True).error and not (tmp_path / "report").exists()
