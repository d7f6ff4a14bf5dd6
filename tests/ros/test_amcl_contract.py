"""What Nav2, robot_localization and RViz expect of a localizer."""

from dataclasses import replace
from itertools import count

import numpy as np
from geometry_msgs.msg import PoseArray, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry, Path
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Image, PointCloud2
from std_srvs.srv import Empty
from tf2_msgs.msg import TFMessage

from checks import (
    assert_localized,
    assert_near,
    assert_stopped,
    base_of,
    dark,
    listen_to_corrections,
    next_of,
    reports_pass,
    said,
)
from duskloc import Map, sim
from duskloc.geometry import BODY_FROM_OPTICAL, invert, make_pose, planar_pose
from duskloc.transforms import SECOND
from duskloc_ros.convert import (
    image_from,
    make_header,
    pose_from,
    pose_message,
    stamp_of,
    transform_message,
    uncertain_pose_message,
)
from duskloc_ros.core.wiring import LATCHED
from duskloc_ros.harness import wait_for


def odom_from_base(sample):
    return sample.odom_from_camera @ invert(sample.base_from_camera)


def test_tf_poses_and_diagnostics(robot, start, drive):
    corrections, fixes = listen_to_corrections(robot), robot.listen(PoseWithCovarianceStamped, "duskloc/fix")
    start({"transform_tolerance": 30})
    assert not corrections
    for sample in drive[:5]:
        status = robot.ask(sample)

    began = robot.now()
    edge = next_of(corrections)
    assert {edge.child_frame_id for edge in corrections} == {"odom"}
    assert began + 29 * SECOND < stamp_of(edge.header) <= robot.now() + 30 * SECOND
    steered = pose_from(edge.transform) @ odom_from_base(sample)
    assert_near(steered, base_of(sample))

    late = robot.listen(PoseWithCovarianceStamped, "duskloc/pose", LATCHED)
    [pose] = wait_for(lambda: late)
    assert (pose.header.frame_id, stamp_of(pose.header)) == ("map", sample.stamp)
    np.testing.assert_allclose(pose_from(pose.pose.pose), steered, atol=1e-9)
    fused, raw = (np.reshape(message.pose.covariance, (6, 6)) for message in (pose, fixes[-1]))
    assert len(fixes) == 5 and np.linalg.eigvalsh(fused)[0] > 0 and np.linalg.eigvalsh(raw)[0] > 0
    assert_near(pose_from(fixes[-1].pose.pose), base_of(sample))

    report = said(robot, "5", key="processed")
    assert (report["state"], report["inference_device"]) == ("tracking", "cpu")
    assert int(report["inliers"]) == status.inliers > 0 and 0 < float(report["brightness"]) < 0.2
    assert {"fix_age_s", "reason", "received_hz", "poses_hz", "dropped", "latency_ms", "image_age_s"} < report.keys()


def test_the_base_stays_put_while_a_forward_pitched_camera_spins(robot, start, building, lap):
    mounting = make_pose(Rotation.from_rotvec([0, np.radians(20), 0]).as_matrix(), [0.3, 0, 1.0]) @ BODY_FROM_OPTICAL
    bases = [lap.map_from_bases[0] @ planar_pose(0, 0, yaw) for yaw in np.radians(np.arange(0, 360, 12))]
    poses = robot.listen(PoseWithCovarianceStamped, "duskloc/pose")
    start({"localize.planar": True})
    for sample in sim.Recording(building, bases, lap.render.camera, light="dim", rate=4, base_from_camera=mounting):
        robot.ask(sample)
    wait_for(lambda: len(poses) == sum(status.has_pose for status in robot.statuses))
    positions = np.array([pose_from(pose.pose.pose)[:3, 3] for pose in poses])
    assert len(poses) >= 15 and np.abs(positions - bases[0][:3, 3]).max() < 0.1 and np.abs(positions[:, 2]).max() < 1e-9
    assert min(np.reshape(poses[-1].pose.covariance, (6, 6)).diagonal()) > 0


def test_initialpose_is_refused_with_a_reason_or_used_and_the_service_forgets_it(robot, start, drive):
    publisher, corrections = robot.publisher(PoseWithCovarianceStamped, "initialpose", 5), listen_to_corrections(robot)
    node = start()

    def hint(frame="map"):
        pose = uncertain_pose_message(base_of(drive[0]), np.eye(6) * 1e-4)
        return PoseWithCovarianceStamped(header=make_header(0, frame), pose=pose)

    nan, zero, negative = hint(), hint(), hint()
    nan.pose.pose.position.x = float("nan")
    zero.pose.pose.orientation.z = zero.pose.pose.orientation.w = 0.0
    negative.pose.covariance[0] = -1.0
    for message, reason in ((nan, "NaN"), (zero, "quaternion"), (hint("odom"), "'odom'"), (negative, "positive")):
        publisher.publish(message)
        assert said(robot, reason, key="initial_pose")["initial_pose"].startswith("refused") and reason in node.output
    publisher.publish(PoseWithCovarianceStamped(header=make_header(0, "map")))  # from a waiting BasicNavigator
    said(robot, "empty", key="initial_pose")
    assert not robot.ask(dark(drive[0])).has_pose

    publisher.publish(hint())
    said(robot, "accepted", key="initial_pose")
    assert robot.ask(replace(dark(drive[0]), stamp=drive[1].stamp)).has_pose
    assert_near(pose_from(next_of(corrections).transform) @ odom_from_base(drive[0]), base_of(drive[0]), metres=0.001)

    robot.call(Empty, "reinitialize_global_localization")
    assert_stopped(robot, corrections)
    assert robot.ask(dark(drive[2])).state == "initializing"
    assert_localized(robot.ask(drive[3]), drive[3])


def test_amcl_parameter_names_and_an_odometry_topic(robot, start, drive):
    base, yaw = base_of(drive[0]), np.arctan2(base_of(drive[0])[1, 0], base_of(drive[0])[0, 0])
    initial = {"set_initial_pose": True, "initial_pose.x": base[0, 3], "initial_pose.y": base[1, 3]}
    names = {"global_frame_id": "floor", "odom_frame_id": "wheels", "base_frame_id": "base_link"}
    publisher, edges = robot.publisher(Odometry, "wheel_odom", 5), robot.listen(TFMessage, "tf")
    start(initial | names | {"initial_pose.yaw": yaw, "odom_topic": "wheel_odom"})
    for sample in (dark(drive[0]), drive[1]):
        message = Odometry(header=make_header(sample.stamp, "wheels"), child_frame_id="base_link")
        message.pose.pose = pose_message(odom_from_base(sample))
        publisher.publish(message)
        status = robot.ask(replace(sample, odom_from_camera=None))
        assert status.has_pose and status.header.frame_id == "floor"
    [edge] = next_of(edges).transforms
    assert (edge.header.frame_id, edge.child_frame_id) == ("floor", "wheels")
    assert_near(pose_from(edge.transform) @ odom_from_base(drive[1]), base_of(drive[1]))


def test_another_localizers_map_to_odom_changes_nothing_and_tf_broadcast_can_be_off(robot, start, drive):
    corrections, publisher = listen_to_corrections(robot), robot.publisher(TFMessage, "tf", 5)
    start({"tf_broadcast": False})
    for sample in drive[:3]:
        publisher.publish(TFMessage(transforms=[transform_message("map", "odom", sample.stamp, planar_pose(9, 9, 1))]))
        assert_localized(robot.ask(sample), sample)
    reports_pass(robot)
    assert [edge.transform.translation.x for edge in corrections] == [9, 9, 9]


def test_missing_edges_are_named_and_the_camera_alone_still_works(robot, start, drive):
    corrections = listen_to_corrections(robot)
    poses, cameras = (robot.listen(PoseWithCovarianceStamped, f"duskloc/{name}") for name in ("pose", "camera_pose"))
    start()
    assert_localized(robot.ask(replace(drive[0], odom_from_camera=None, base_from_camera=None)), drive[0])
    said(robot, "base_link → camera_optical is missing")
    assert_near(pose_from(wait_for(lambda: cameras)[0].pose.pose), drive[0].map_from_camera)
    assert not poses

    robot.transforms.publish(replace(drive[1], odom_from_camera=None))
    reports_pass(robot, 1)
    robot.ask(replace(drive[1], odom_from_camera=None))
    said(robot, "odom → base_link is missing")
    assert_near(pose_from(wait_for(lambda: poses)[0].pose.pose), base_of(drive[1]))
    assert not corrections


def test_without_odometry_tf_can_go_from_the_map_to_the_base(robot, start, drive):
    corrections = listen_to_corrections(robot)
    start({"odom_frame_id": "base_link"})
    for sample in drive[:6]:
        assert_localized(robot.ask(replace(sample, odom_from_camera=None)), sample)
    reports_pass(robot, 1)
    assert corrections[-1].child_frame_id == "base_link"
    assert_near(pose_from(corrections[-1].transform), base_of(sample))


def test_topics_to_look_at(robot, map_folder, drive):
    """The separate localizer has no use for images, so it takes them only while the matches are watched."""
    robot.start_stages("separate", {"map": map_folder})
    robot.await_localizer()
    enhanced = f"{robot.namespace}/duskloc/enhanced/image"
    assert not robot.node.count_subscribers(enhanced)
    kinds = {"matches": Image, "keyframes": PoseArray, "landmarks": PointCloud2, "path": Path}
    seen = {name: robot.listen(kind, f"duskloc/{name}") for name, kind in kinds.items()}
    wait_for(lambda: robot.node.count_subscribers(enhanced) == 1 and seen["keyframes"] and seen["landmarks"])
    robot.meet()
    # The two nodes find each other's image topic in their own time.
    standing = (replace(drive[0], stamp=drive[0].stamp + step * SECOND // 10) for step in count())
    wait_for(lambda: robot.ask(next(standing)) and seen["matches"])

    map_ = Map.open(map_folder)
    assert len(seen["keyframes"][0].poses) == len(map_)
    points = np.frombuffer(seen["landmarks"][0].data, np.float32).reshape(-1, 3)
    np.testing.assert_allclose(points, map_.landmarks.positions, atol=1e-5)
    assert_near(pose_from(wait_for(lambda: seen["path"])[-1].poses[0].pose), base_of(drive[0]))
    picture = image_from(seen["matches"][-1])
    assert picture.shape == (480, 1280, 3) and (picture[:, 640:] == (80, 220, 80)).all(-1).any()
