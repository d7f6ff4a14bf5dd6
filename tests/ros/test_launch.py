"""The launch files, under the real launch_ros. Nav2's and robot_localization's programs only print their settings."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import pytest
import yaml
from ament_index_python.packages import get_package_share_path, get_packages_with_prefixes
from geometry_msgs.msg import PoseWithCovarianceStamped
from lifecycle_msgs.srv import GetState

from checks import (
    HERE,
    assert_localized,
    assert_near,
    base_of,
    keep_asking,
    listen_to_corrections,
    next_of,
    reports_pass,
    said,
)
from duskloc.calibration import write_calibration
from duskloc.geometry import planar_pose
from duskloc.score import score
from duskloc.sequences import open_sequence, write_bag
from duskloc.sequences.poses import mounting_values
from duskloc_ros.convert import pose_from, stamp_of
from duskloc_ros.harness import wait_for

pytest.importorskip("launch_ros")

STAND_IN = """#!/bin/sh
echo "$(basename "$0") $*"
for word; do if [ -f "$word" ]; then cat "$word"; fi; done
"""


def started_programs():
    """The packages and executables that our launch files start, and Nav2's, if it is installed."""
    files = [get_package_share_path("duskloc_ros") / "launch" / f"{name}.launch.py" for name in ("ekf", "nav2")]
    if "nav2_bringup" in get_packages_with_prefixes():
        files.append(get_package_share_path("nav2_bringup") / "launch" / "navigation_launch.py")
    return re.findall(r"package=.(\w+).,\s+executable=.(\w+)", "".join(file.read_text() for file in files))


@pytest.fixture
def launch(ros, tmp_path):
    prefix, log, processes = tmp_path / "prefix", tmp_path / "launch.log", []
    for package, program in started_programs():
        for name in (f"share/ament_index/resource_index/packages/{package}", f"lib/{package}/{program}"):
            (prefix / name).parent.mkdir(parents=True, exist_ok=True)
            (prefix / name).write_text(STAND_IN)
            (prefix / name).chmod(0o755)
    environment = os.environ | {"AMENT_PREFIX_PATH": f"{prefix}:{os.environ['AMENT_PREFIX_PATH']}"}

    def launch(file, **arguments):
        arguments["sigterm_timeout"] = 50  # for a busy machine
        arguments |= {"reliable_images": True, "save_pose": False}
        command = [sys.executable, "-u", HERE / "launcher.py", file, *(f"{k}:={v}" for k, v in arguments.items())]
        with log.open("w") as out:
            processes.append(subprocess.Popen(command, env=environment, stdout=out, stderr=out, start_new_session=True))
        return processes[-1]

    launch.output = log.read_text
    yield launch
    for process in processes:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGINT)
            try:
                process.wait(60)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        with suppress(ProcessLookupError):  # a launch that fails half way leaves its nodes behind
            os.killpg(process.pid, signal.SIGKILL)
    print(launch.output())


def test_a_killed_stage_comes_back_and_ctrl_c_ends_all_cleanly(robot, launch, map_folder, drive):
    process = launch(
        "localize.launch.py", map=map_folder, layout="separate", namespace=robot.namespace, enhancer="gain"
    )
    robot.await_localizer()
    assert_localized(robot.ask(drive[0]), drive[0])
    os.kill(int(re.search(r"localize_node-\d\]: process started with pid \[(\d+)", launch.output())[1]), signal.SIGKILL)
    wait_for(lambda: robot.diagnostics("duskloc_localize").get("processed") == "0" and "died" in launch.output())
    assert_localized(keep_asking(robot, drive[1]), drive[1])
    assert robot.diagnostics("duskloc_enhance")["method"] == "gain"

    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(60) == 0
    assert launch.output().count("finished cleanly") == 3 and "Traceback" not in launch.output()


def test_replay_gives_right_poses_on_real_dark_images(make_robot, launch, cli, data, tmp_path):
    case, robot = data / "cases" / "lom_sofa", make_robot(camera=False)
    cli("map", "build", case / "map", tmp_path / "map", "--threads", 1)
    samples = list(open_sequence(case / "query", truth=True))
    write_bag(tmp_path / "bag", samples)
    poses = robot.listen(PoseWithCovarianceStamped, "duskloc/camera_pose")
    process = launch("replay.launch.py", map=tmp_path / "map", bag=tmp_path / "bag", rate=0, namespace=robot.namespace)
    assert process.wait(180) == 0 and "died" not in launch.output()
    found = {stamp_of(pose.header): pose_from(pose.pose.pose) for pose in poses}
    result = score([found.get(sample.stamp) for sample in samples], [sample.map_from_camera for sample in samples])
    print(result)
    assert result.fine >= 90 and result.wrong == 0


@pytest.mark.skipif("nav2_bringup" not in get_packages_with_prefixes(), reason="Nav2 is not installed")
def test_nav2_gets_amcls_pose_and_state_tf_and_parameters_that_it_can_read(robot, launch, map_folder, drive):
    poses, corrections = robot.listen(PoseWithCovarianceStamped, "amcl_pose"), listen_to_corrections(robot)
    launch("nav2.launch.py", map=map_folder, grid="grid.yaml", namespace=robot.namespace[1:])
    robot.await_localizer()
    assert robot.call(GetState, "amcl/get_state").current_state.label == "active"
    robot.ask(drive[0])
    next_of(corrections)
    assert_near(pose_from(wait_for(lambda: poses)[0].pose.pose), base_of(drive[0]))
    wait_for(lambda: launch.output().count("finished cleanly") == launch.output().count("process started") - 1)
    output = launch.output()
    assert set(re.findall(r"__ns:=(\S+)", output)) == {robot.namespace}
    assert re.search(rf"controller_server-\d+\] {robot.namespace}:\n", output) and "local_costmap" in output
    assert not re.search("_ZONE_ENABLED|<robot_namespace>", output)


def test_the_ekf_gets_raw_fixes_and_leaves_tf_to_the_localizer(robot, launch, map_folder, drive):
    fixes, corrections = robot.listen(PoseWithCovarianceStamped, "duskloc/fix"), listen_to_corrections(robot)
    launch("ekf.launch.py", map=map_folder, namespace=robot.namespace)
    robot.await_localizer()
    reports_pass(robot)
    assert not corrections
    robot.ask(drive[0])
    said(robot, f"does not follow {robot.namespace}/odometry/map")
    assert len(fixes) == 1 and next_of(corrections) and re.search("ekf_node --ros-args .*ekf.yaml", launch.output())
    assert re.findall(r"publish_tf: (\w+)", launch.output()) == ["false", "false"]


def test_the_camera_node_is_started_and_a_missing_map_ends_the_launch(make_robot, launch, tmp_path):
    assert launch("localize.launch.py", map=tmp_path / "nowhere").wait(90) != 0
    assert "nowhere is not a folder" in launch.output()
    robot = make_robot(camera=False)
    launch("localize.launch.py", layout="robot", camera=tmp_path / "video9", namespace=robot.namespace)
    wait_for(lambda: "video9 does not exist" in robot.diagnostics("duskloc_camera").get("message", ""))
    wait_for(lambda: robot.diagnostics("duskloc_features").get("message", "").startswith("waiting for a subscriber"))


def test_the_corrections_that_travel_with_a_map_are_loaded(robot, launch, map_folder, drive, tmp_path):
    write_calibration(tmp_path / "camera.yaml", drive[0].frame.camera)
    mounting = mounting_values(planar_pose(0.5, 0, 0) @ drive[0].base_from_camera)
    corrections = {"source.calibration": "camera.yaml", "source.mounting": list(mounting), "time_offset": 0.1}
    (tmp_path / "robot.yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": corrections}}))
    poses = robot.listen(PoseWithCovarianceStamped, "duskloc/pose")
    launch("localize.launch.py", map=map_folder, extra_params_file=tmp_path / "robot.yaml", namespace=robot.namespace)
    robot.await_localizer()
    robot.send(replace(drive[0], frame=replace(drive[0].frame, camera=None)))
    [pose] = wait_for(lambda: poses)
    assert stamp_of(pose.header) == drive[0].stamp + 10**8
    assert_near(pose_from(pose.pose.pose), base_of(drive[0]) @ planar_pose(-0.5, 0, 0))


def test_replay_takes_several_cameras_and_records_each(make_robot, launch, map_folder, two_camera_bag, tmp_path):
    robot, drives = make_robot(camera=False), tmp_path / "drives"
    cameras = {"bag": two_camera_bag, "bag_topic": "/front/image,/side/image", "rate": 0}
    assert (
        launch("replay.launch.py", map=map_folder, record=drives, namespace=robot.namespace, **cameras).wait(180) == 0
    )
    posed = {status.camera_name for status in robot.statuses if status.has_pose}
    assert posed == {f"{robot.namespace}/front/image", f"{robot.namespace}/side/image"}
    assert sorted(next(iter(open_sequence(drive))).frame.camera.width for drive in drives.iterdir()) == [320, 400]
