"""`map → odom` exists only while the pose can be trusted, and the lock says the same."""

from dataclasses import replace

import numpy as np
import pytest
import yaml
from ament_index_python.packages import get_package_share_path
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from std_msgs.msg import Bool

from checks import (
    assert_localized,
    assert_near,
    assert_stopped,
    base_of,
    dark,
    listen_to_corrections,
    listen_to_lock,
    moved,
    next_of,
    reports_pass,
    said,
)
from duskloc import Map
from duskloc.geometry import planar_pose, separation
from duskloc_ros.convert import make_header, pose_from, pose_message
from duskloc_ros.harness import wait_for
from duskloc_ros.poses.correction import HEARTBEAT


def test_a_covered_lens_coasts_without_raw_fixes_then_is_lost_and_tf_stops(robot, start, drive):
    corrections, fixes = listen_to_corrections(robot), robot.listen(PoseWithCovarianceStamped, "duskloc/fix")
    await_lock = listen_to_lock(robot)
    start()
    await_lock(True)
    robot.ask(drive[0])
    await_lock(False)
    statuses = [robot.ask(moved(dark(drive[0]), step, x=step / 2)) for step in range(1, 61)]
    assert statuses[0].has_pose and statuses[-1].state == "lost" and len(fixes) == 1
    assert statuses[1].camera.covariance[0] > statuses[0].camera.covariance[0]
    said(robot, "lost: ")
    await_lock(True)
    assert_stopped(robot, corrections)


@pytest.mark.parametrize("way", [[(1.5, 0)], [(0.6, 0), (0, 0)], [(0, 2.0)]], ids=["away", "there and back", "turning"])
def test_tf_outlasts_a_silent_camera_only_while_the_robot_hardly_moves(robot, start, drive, way):
    corrections, await_lock = listen_to_corrections(robot), listen_to_lock(robot)
    start()
    robot.ask(drive[0])
    for seconds, (x, yaw) in enumerate(way, 3):
        reports_pass(robot)
        next_of(corrections)
        robot.transforms.publish(moved(drive[0], seconds, x, yaw))
    said(robot, "map → odom has stopped")
    await_lock(True)
    assert_stopped(robot, corrections)


def test_in_single_mode_tf_stops_at_the_first_image_with_no_pose(robot, start, drive):
    corrections, await_lock = listen_to_corrections(robot), listen_to_lock(robot)
    start({"localize.mode": "single"})
    assert_localized(robot.ask(drive[0]), drive[0])
    next_of(corrections)
    robot.ask(dark(drive[1]))
    await_lock(True)
    assert_stopped(robot, corrections)


def test_a_keyframes_pose_is_never_steered_by(robot, start, cli, survey_folder, drive, tmp_path):
    corrections, await_lock = listen_to_corrections(robot), listen_to_lock(robot)
    cli("map", "build", survey_folder, tmp_path / "map", "--localize.method", "place", "--threads", 1)
    start({"map": tmp_path / "map"})
    status = robot.ask(replace(drive[0], frame=Map.open(tmp_path / "map").survey.frame(3)))
    assert status.has_pose and status.is_keyframe_pose
    reports_pass(robot)
    await_lock(True)
    assert not corrections


def test_the_lock_is_the_one_in_twist_muxs_parameters_and_beats_within_its_timeout(robot, start, drive):
    """A node's last message can be lost as it ends, so it is the timeout that locks then."""
    parameters = yaml.safe_load((get_package_share_path("duskloc_ros") / "config/twist_mux.yaml").read_text())
    lock = parameters["/**"]["ros__parameters"]["locks"]["localization"]
    messages = robot.listen(Bool, lock["topic"])
    start({"tf_broadcast": False})
    assert next_of(messages).data
    robot.ask(drive[0])
    wait_for(lambda: not next_of(messages).data)
    assert 3 * HEARTBEAT < lock["timeout"] <= 1


def test_tf_follows_an_ekf_only_while_the_pose_is_trusted_and_the_two_agree(robot, start, drive):
    corrections, ekf, first = listen_to_corrections(robot), robot.publisher(Odometry, "odometry/map", 5), drive[0]
    start({"filter_topic": "odometry/map", "localize.mode": "single"})

    def steered_when_the_ekf_says(pose):
        message = Odometry(header=make_header(first.stamp, "map"), child_frame_id="base_link")
        message.pose.pose = pose_message(pose)
        ekf.publish(message)
        map_from_odom = pose_from(next_of(corrections).transform)
        return base_of(replace(first, map_from_camera=map_from_odom @ first.odom_from_camera))

    robot.ask(first)
    smoothed = base_of(first) @ planar_pose(0.15, 0, 0.02)
    wait_for(lambda: separation(steered_when_the_ekf_says(smoothed), smoothed)[0] < 1e-6)
    wait_for(
        lambda: steered_when_the_ekf_says(np.eye(4)) is not None and "too far" in robot.diagnostics().get("message", "")
    )
    assert_near(steered_when_the_ekf_says(np.eye(4)), base_of(first))
    robot.ask(dark(drive[1]))
    assert_stopped(robot, corrections)
