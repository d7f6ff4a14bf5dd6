"""The launch files, under the real launch_ros. Nav2 and robot_localization are stand-ins that print their arguments."""

import os
import re
import signal
import subprocess
import sys

import pytest
from geometry_msgs.msg import PoseWithCovarianceStamped

from checks import (
    HERE,
    assert_localized,
    assert_near,
    assert_stopped,
    base_of,
    listen_to_corrections,
    next_of,
    reports_pass,
)
from duskloc.score import score
from duskloc.sequences import open_sequence, write_bag
from duskloc_ros.convert import pose_from, stamp_of
from duskloc_ros.harness import wait_for

pytest.importorskip("launch_ros")

NAVIGATION = """
from launch import LaunchDescription
from launch.actions import LogInfo
from launch.substitutions import LaunchConfiguration
def generate_launch_description():
    names = ("namespace", "params_file", "use_sim_time", "autostart")
    return LaunchDescription([LogInfo(msg=[f"navigation {name}=", LaunchConfiguration(name)]) for name in names])
"""


@pytest.fixture
def launch(ros, tmp_path):
    prefix, log, processes = tmp_path / "prefix", tmp_path / "launch.log", []
    programs = {"nav2_map_server": "map_server", "nav2_lifecycle_manager": "lifecycle_manager"}
    for package, program in (programs | {"robot_localization": "ekf_node", "nav2_bringup": "unused"}).items():
        files = {
            f"share/ament_index/resource_index/packages/{package}": "",
            f"share/{package}/launch/navigation_launch.py": NAVIGATION,
            f"lib/{package}/{program}": f'#!/bin/sh\necho {program} "$@"\n',
        }
        for name, text in files.items():
            (prefix / name).parent.mkdir(parents=True, exist_ok=True)
            (prefix / name).write_text(text)
            (prefix / name).chmod(0o755)
    environment = os.environ | {"AMENT_PREFIX_PATH": f"{prefix}:{os.environ['AMENT_PREFIX_PATH']}"}

    def launch(file, **arguments):
        arguments["sigterm_timeout"] = 50  # for a busy machine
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
    print(launch.output())


def test_a_killed_stage_comes_back_and_ctrl_c_ends_all_cleanly(robot, launch, map_folder, drive):
    process = launch(
        "localize.launch.py", map=map_folder, layout="separate", namespace=robot.namespace, enhancer="gain"
    )
    robot.await_localizer()
    assert_localized(robot.ask(drive[0]), drive[0])
    os.kill(int(re.search(r"localize_node-\d\]: process started with pid \[(\d+)", launch.output())[1]), signal.SIGKILL)
    wait_for(lambda: robot.diagnostics("duskloc_localize").get("processed") == "0" and "died" in launch.output())
    for sample in drive[1:]:
        if len(robot.statuses) == 1:
            robot.send(sample)
            reports_pass(robot, 1, "duskloc_localize")
    assert_localized(robot.statuses[1], {sample.stamp: sample for sample in drive}[stamp_of(robot.statuses[1].header)])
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


def test_nav2_gets_amcl_pose_tf_and_its_own_parameters(robot, launch, map_folder, drive):
    poses, corrections = robot.listen(PoseWithCovarianceStamped, "amcl_pose"), listen_to_corrections(robot)
    launch("nav2.launch.py", map=map_folder, grid="grid.yaml", namespace=robot.namespace[1:])
    robot.await_localizer()
    robot.ask(drive[0])
    next_of(corrections)
    assert_near(pose_from(poses[0].pose.pose), base_of(drive[0]))
    assert abs(poses[0].pose.pose.position.z) < 1e-9
    output = launch.output()
    assert re.search(rf"map_server --ros-args .*__ns:={robot.namespace}\b", output)
    assert "nav2_bringup/params/nav2_params.yaml" in output and "navigation use_sim_time=false" in output


def test_the_ekf_gets_raw_fixes_and_owns_tf(robot, launch, map_folder, drive):
    fixes, corrections = robot.listen(PoseWithCovarianceStamped, "duskloc/fix"), listen_to_corrections(robot)
    launch("ekf.launch.py", map=map_folder, namespace=robot.namespace)
    robot.await_localizer()
    robot.ask(drive[0])
    assert_stopped(robot, corrections)
    assert len(fixes) == 1 and not corrections and re.search("ekf_node --ros-args .*ekf.yaml", launch.output())


def test_the_camera_node_is_started_and_a_missing_map_ends_the_launch(make_robot, launch, tmp_path):
    assert launch("localize.launch.py", map=tmp_path / "nowhere").wait(90) != 0
    assert "nowhere is not a folder" in launch.output()
    robot = make_robot(camera=False)
    launch("localize.launch.py", layout="robot", camera=tmp_path / "video9", namespace=robot.namespace)
    wait_for(lambda: "video9 does not exist" in robot.diagnostics("duskloc_camera").get("message", ""))
    wait_for(lambda: robot.diagnostics("duskloc_features").get("message", "").startswith("waiting for a subscriber"))
