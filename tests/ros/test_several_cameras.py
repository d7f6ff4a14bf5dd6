"""A front and a rear camera, and cameras whose calibration or mounting is not what TF says."""

from dataclasses import replace
from time import sleep

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseWithCovarianceStamped
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo

from checks import assert_localized, assert_near, base_of, dark, listen_to_corrections, listen_to_lock, next_of, said
from duskloc.geometry import invert, make_pose, planar_pose, tum_from_pose
from duskloc.sequences.poses import mounting_values
from duskloc.transforms import SECOND
from duskloc_ros.convert import camera_message, make_header, pose_from, stamp_of
from duskloc_ros.core.wiring import LATCHED
from duskloc_ros.frames.output import FrameOutput
from duskloc_ros.harness import wait_for

BOTH = ["camera/image_raw", "side/image_raw"]


@pytest.fixture
def ask_side(robot):
    output = FrameOutput(robot, "side/image_raw", "side/camera_info")

    def ask(sample):
        wait_for(lambda: output.wanted)
        known = len(robot.statuses)
        robot.transforms.publish(sample, "side_optical")
        output.publish(replace(sample.frame, stamp=sample.stamp), "side_optical")
        return wait_for(lambda: robot.statuses[known:])[0]

    return ask


@pytest.mark.parametrize(("layout", "node"), [("single", "duskloc"), ("separate", "duskloc_enhance")])
def test_two_cameras_feed_one_pose_and_either_may_die(robot, ask_side, map_folder, lap, side, layout, node):
    poses = robot.listen(PoseWithCovarianceStamped, "duskloc/pose")
    robot.start_stages(layout, {"map": map_folder, "image_topic": BOTH})
    robot.await_localizer()
    for number in (0, 2, 4):  # the second camera's images are older than the first's last
        assert_localized(robot.ask(lap[number + 1]), lap[number + 1])
        assert_localized(ask_side(side[number]), side[number])
    assert [status.camera_name for status in robot.statuses[:2]] == [f"{robot.namespace}/{topic}" for topic in BOTH]
    assert ask_side(dark(side[6])).has_pose

    later = iter(range(7 * SECOND // 5, 10**12, SECOND // 100))

    def only_the_side_works():
        ask_side(replace(side[7], stamp=lap[0].stamp + next(later)))
        return f"no image on {robot.namespace}/camera/image_raw" in robot.diagnostics(node).get("message", "")

    wait_for(lambda: only_the_side_works() or sleep(0.3))
    assert robot.reports[node][-1].status[0].level == DiagnosticStatus.WARN
    wait_for(lambda: stamp_of(poses[-1].header) == stamp_of(robot.statuses[-1].header))
    assert_near(pose_from(poses[-1].pose.pose), base_of(side[7]))


def test_in_single_mode_one_blinded_camera_does_not_stop_tf_but_two_do(robot, start, ask_side, lap, side):
    await_lock = listen_to_lock(robot)
    start({"image_topic": ",".join(BOTH), "localize.mode": "single"})
    assert_localized(robot.ask(lap[0]), lap[0])
    assert not ask_side(dark(side[1])).has_pose
    await_lock(False)
    robot.ask(dark(lap[2]))
    await_lock(True)


def test_a_mounting_among_the_parameters_takes_the_place_of_tfs(robot, start, drive):
    poses, corrections = robot.listen(PoseWithCovarianceStamped, "duskloc/pose"), listen_to_corrections(robot)
    start({"source.mounting": list(mounting_values(drive[0].base_from_camera))})
    off = planar_pose(0.3, 0, 0.2)
    odom_from_base = drive[0].odom_from_camera @ invert(drive[0].base_from_camera)
    wrong = off @ drive[0].base_from_camera
    robot.ask(replace(drive[0], base_from_camera=wrong, odom_from_camera=odom_from_base @ wrong))
    assert_near(pose_from(wait_for(lambda: poses)[0].pose.pose), base_of(drive[0]))
    assert_near(pose_from(next_of(corrections).transform) @ odom_from_base, base_of(drive[0]))


def test_a_stereo_cameras_baseline_and_rotation_are_asked_about_and_honoured(make_robot, map_folder, drive):
    """The images are a rectified second camera's. First they name its own frame, and then the first camera's."""
    sample, turn = drive[0], Rotation.from_rotvec([0, 0.1, 0]).as_matrix()
    info = camera_message(sample.frame.camera, make_header(sample.stamp, "camera_optical"))
    info.r, info.p[3] = turn.ravel(), -0.3 * sample.frame.camera.fx
    offsets = {"own": make_pose(turn.T, np.zeros(3)), "first": make_pose(np.eye(3), [0.3, 0, 0]), "": np.eye(4)}
    for stereo_frame, offset in offsets.items():
        robot = make_robot()
        poses = robot.listen(PoseWithCovarianceStamped, "duskloc/pose")
        robot.publisher(CameraInfo, "right_info", LATCHED).publish(info)
        settings = {"camera_info_topic": "right_info", "source.rectified": True, "source.stereo_frame": stereo_frame}
        robot.start_stages("separate" if stereo_frame == "first" else "single", {"map": map_folder, **settings})
        robot.await_localizer()
        names = ("map_from_camera", "odom_from_camera", "base_from_camera")
        named = replace(sample, **{name: getattr(sample, name) @ invert(offset) for name in names})
        if not stereo_frame:
            robot.send(named)
            said(robot, "source.stereo_frame")
            continue
        assert_localized(robot.ask(named), named)
        assert_near(pose_from(wait_for(lambda poses=poses: poses)[0].pose.pose), base_of(sample))


def test_a_bag_of_two_cameras_gives_the_poses_of_the_command_line(
    make_robot, cli, map_folder, two_camera_bag, tmp_path
):
    topics = "/front/image,/side/image"
    cli("localize", map_folder, two_camera_bag, "--out", tmp_path / "poses.tum", "--source.image-topic", topics)
    results = np.loadtxt(tmp_path / "poses.tum")

    robot = make_robot(camera=False)
    inputs = {
        "image_topic": "front/image,side/image",
        "camera_info_topic": "front/image/camera_info,side/image/camera_info",
    }
    robot.start_stages("separate", {"map": map_folder, "use_sim_time": True, **inputs})
    robot.await_localizer()
    robot.start("camera_node", {"recording": two_camera_bag, "source.image_topic": topics, "rate": 0, "clock": True})
    wait_for(lambda: len(robot.statuses) == 10)
    poses = [tum_from_pose(pose_from(status.camera.pose)) for status in robot.statuses if status.has_pose]
    assert len(poses) >= 8
    np.testing.assert_allclose(poses, results[:, 1:], atol=1e-5)
