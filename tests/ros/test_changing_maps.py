"""A robot that records its drives, a map that changes under a running node, and a change of floor."""

import shutil
from dataclasses import replace
from time import sleep

import numpy as np
import pytest
from rcl_interfaces.srv import GetParameters

from checks import (
    assert_localized,
    assert_near,
    assert_stopped,
    base_of,
    dark,
    keep_asking,
    listen_to_corrections,
    listen_to_lock,
    moved,
    next_of,
    said,
    set_parameter,
)
from duskloc import open_sequence, sim
from duskloc.cli import main
from duskloc.geometry import planar_pose, yaw_of
from duskloc.sequences import write_tum
from duskloc_ros.convert import pose_from
from duskloc_ros.harness import wait_for


@pytest.fixture(scope="module")
def other_floor(tmp_path_factory):
    """Another room, mapped in a frame of its own: the map's folder, and a view in it."""
    folder, shift = tmp_path_factory.mktemp("floor"), planar_pose(10, 0, 0)
    survey = sim.survey(sim.Building(seed=1, rooms=1), sim.pinhole(320, 240))
    samples = [replace(survey[n], map_from_camera=shift @ survey.map_from_cameras[n]) for n in range(16)]
    write_tum(folder / "survey", samples)
    assert main(["map", "build", str(folder / "survey"), str(folder / "map"), "--features.keypoints", "777"]) == 0
    return folder / "map", samples[6]


def test_a_recorded_drive_is_added_to_the_map_and_the_node_takes_that_up_in_the_dark(
    robot, start, cli, map_folder, lap, tmp_path
):
    folder, drives = shutil.copytree(map_folder, tmp_path / "map"), tmp_path / "drives"
    start({"map": folder, "record.folder": drives})
    samples = [lap[number] for number in range(30)]
    for sample in samples:
        robot.ask(sample)
    for step in range(1, 6):
        last = robot.ask(moved(samples[-1], step / 10))  # standing still records nothing

    [drive] = drives.iterdir()
    recorded, sent = list(open_sequence(drive)), {sample.stamp: sample for sample in samples}
    assert 5 <= len(recorded) <= 20
    for sample in recorded:
        assert np.array_equal(sample.frame.image, sent[sample.stamp].frame.image) and sample.map_from_camera is None
        np.testing.assert_allclose(sample.odom_from_camera, sent[sample.stamp].odom_from_camera, atol=1e-5)

    cli("map", "add", drive, folder, "--threads", 1)
    said(robot, "2", key="runs")
    blind = robot.ask(moved(dark(samples[-1]), 1))
    assert blind.has_pose
    assert_near(pose_from(blind.camera.pose), pose_from(last.camera.pose), metres=0.02)
    assert_localized(robot.ask(moved(samples[-1], 1.1)), samples[-1])


def test_recording_pauses_at_its_budget_and_resumes_when_the_drives_are_taken_away(robot, map_folder, lap, tmp_path):
    robot.start_stages("separate", {"map": map_folder, "record.folder": tmp_path, "record.megabytes": 0.6})
    robot.await_localizer()
    steps = (moved(lap[0], step, x=0.6 * (step % 2)) for step in range(10_000))

    def drives_until(condition):
        wait_for(lambda: robot.ask(next(steps)) and (condition() or sleep(0.2)))

    drives_until(lambda: "record.megabytes" in robot.diagnostics("duskloc_enhance").get("message", ""))
    assert 0.2e6 < sum(path.stat().st_blocks * 512 for path in tmp_path.rglob("*")) <= 0.6e6
    [drive] = tmp_path.iterdir()
    shutil.rmtree(drive)
    drives_until(lambda: list(tmp_path.glob("*/rgb.txt")))


def test_a_broken_map_is_not_taken_up_and_one_in_another_frame_forgets_the_pose(
    robot, start, map_folder, other_floor, drive, tmp_path
):
    await_lock, link = listen_to_lock(robot), tmp_path / "current"
    link.symlink_to(shutil.copytree(map_folder, tmp_path / "map"))
    start({"map": link})
    robot.ask(drive[0])
    (link / "duskloc-map.json").write_text("{")
    said(robot, "the old one stays in use")
    assert_localized(robot.ask(drive[1]), drive[1])

    link.unlink()
    link.symlink_to(other_floor[0])
    await_lock(True)
    assert not robot.ask(dark(drive[2])).has_pose
    assert_localized(robot.ask(replace(other_floor[1], stamp=drive[3].stamp)), other_floor[1])


def test_the_parameter_keeps_the_pose_on_the_same_floor_and_forgets_it_on_another(
    robot, start, map_folder, other_floor, drive, tmp_path
):
    corrections = listen_to_corrections(robot)
    base = base_of(drive[0])
    start(
        {
            "set_initial_pose": True,
            "initial_pose.x": base[0, 3],
            "initial_pose.y": base[1, 3],
            "initial_pose.yaw": yaw_of(base),
        }
    )
    for sample in drive[:12]:
        status = robot.ask(sample)
    assert set_parameter(robot, "map", str(shutil.copytree(map_folder, tmp_path / "copy"))).successful
    kept = keep_asking(robot, moved(dark(drive[11]), 0.1))
    assert_near(pose_from(kept.camera.pose), pose_from(status.camera.pose), metres=0.02)
    next_of(corrections)

    folder, view = other_floor
    assert set_parameter(robot, "map", str(folder)).successful
    assert keep_asking(robot, moved(dark(drive[11]), 1)).state == "initializing"
    assert_stopped(robot, corrections)
    assert_localized(robot.ask(replace(view, stamp=drive[-1].stamp)), view)
    assert (
        robot.call(GetParameters, "duskloc/get_parameters", names=["features.keypoints"]).values[0].integer_value == 777
    )
