"""Features on the robot and the map on a server: two network namespaces joined by a cable."""

import pytest

from checks import assert_localized, assert_near, listen_to_corrections, next_of, said
from duskloc_ros.convert import pose_from
from duskloc_ros.harness import wait_for
from second_machine import bytes_sent, ip


def test_localization_resumes_after_the_link_is_cut_and_needs_a_fraction_of_the_images_bandwidth(
    server, robot, map_folder, drive
):
    if not server:
        pytest.skip("this system allows no network namespaces")
    corrections = listen_to_corrections(robot)
    for stage in ("enhance_node", "features_node"):
        robot.start(stage, {})
    robot.start("localize_node", {"map": map_folder, "save_pose": False, "odom_timeout": 1}, server)
    robot.await_localizer()
    robot.ask(drive[0])
    before = bytes_sent()
    for sample in drive[1:11]:
        assert_localized(robot.ask(sample), sample)
    frame_bytes = (bytes_sent() - before) / 10
    print(f"{frame_bytes / 1000:.0f} KB a frame")
    assert 5_000 < frame_bytes < drive[0].frame.image.nbytes / 8

    ip("link set server down", server)
    for sample in drive[11:20]:
        robot.send(sample)
    said(robot, "no frame on", node="duskloc_features")  # so the cut has lasted 5 s
    assert len(robot.statuses) == 11
    ip("link set server up", server)

    wait_for(lambda: len(robot.statuses) > 11)
    for sample in drive[20:25]:
        status = robot.ask(sample)
    assert_localized(status, sample)
    assert len(robot.statuses) <= 11 + 6 + 5  # what was sent during the cut is not worked through
    assert_near(pose_from(next_of(corrections).transform) @ sample.odom_from_camera, sample.map_from_camera)
