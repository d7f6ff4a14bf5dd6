"""What camera drivers really publish."""

from array import array
from dataclasses import replace
from time import sleep

import cv2
import numpy as np
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from checks import assert_localized, reports_pass, said, slowed
from duskloc import Frame, load_config
from duskloc.calibration import write_calibration
from duskloc.enhance import make_enhancer
from duskloc.transforms import SECOND
from duskloc_ros.convert import camera_message, image_from, image_message, make_header, pose_from, stamp_of
from duskloc_ros.core.wiring import LATCHED
from duskloc_ros.harness import wait_for


def header_of(sample):
    return make_header(sample.stamp, "camera_optical")


def answer(robot, publisher, message):
    wait_for(publisher.get_subscription_count)
    known = len(robot.statuses)
    publisher.publish(message)
    return wait_for(lambda: robot.statuses[known:])[0]


def test_padded_rows_and_big_endian_give_the_same_pixels_and_a_short_buffer_is_counted(robot, start, drive):
    enhanced = robot.listen(Image, "duskloc/enhanced/image")
    publisher = robot.publisher(Image, "camera/image_raw", 5)
    start({"enhance.method": "none"})
    colour = np.pad(drive[0].frame.image, ((0, 0), (0, 1), (0, 0)))
    rows = np.pad(colour[..., ::-1].reshape(480, -1), ((0, 0), (0, 1984 - 3 * 641)), constant_values=255)
    deep = colour[..., 1].astype(np.uint16) * 3
    size = {"height": 480, "width": 641}
    padded = Image(header=header_of(drive[0]), encoding="rgb8", step=1984, data=array("B", rows.tobytes()), **size)
    swapped = Image(header=header_of(drive[2]), encoding="mono16", step=1282, is_bigendian=1, **size)
    swapped.data = array("B", deep.astype(">u2").tobytes())
    short = Image(header=header_of(drive[1]), encoding="rgb8", step=1984, data=padded.data[:-2000], **size)

    answer(robot, publisher, padded)
    publisher.publish(short)
    assert "bytes" in said(robot, "1", key="rejected")["last_rejection"]
    answer(robot, publisher, swapped)

    wait_for(lambda: len(enhanced) == 2)
    np.testing.assert_array_equal(image_from(enhanced[0]), colour)
    np.testing.assert_array_equal(image_from(enhanced[1]), deep)
    assert len(robot.statuses) == 2
    publisher.publish(Image(header=header_of(drive[3]), encoding="xyz12", step=1282, data=swapped.data, **size))
    said(robot, "xyz12")


def test_no_focal_length_is_guessed_and_the_last_valid_camera_info_is_kept(robot, start, drive):
    images, infos = robot.publisher(Image, "camera/image_raw", 5), robot.publisher(CameraInfo, "camera/camera_info", 5)
    start()

    def show(sample):
        return answer(robot, images, image_message(sample.frame.image, header_of(sample)))

    assert not show(drive[0]).has_pose
    said(robot, f"no CameraInfo has arrived on {robot.namespace}/camera/camera_info")
    infos.publish(CameraInfo(width=640, height=480))
    reports_pass(robot, 1)
    assert not show(drive[1]).has_pose
    said(robot, "K is all zero")

    infos.publish(camera_message(drive[2].frame.camera, header_of(drive[2])))
    infos.publish(CameraInfo(width=640, height=480))
    reports_pass(robot, 1)
    for sample in drive[2:5]:
        assert_localized(show(sample), sample)

    images.publish(image_message(drive[5].frame.image[:360], header_of(drive[5])))
    assert "640×480" in said(robot, "640×360")["message"]


def test_a_calibration_file_stands_in_for_camera_info(robot, start, drive, tmp_path):
    write_calibration(tmp_path / "camera.yaml", drive[0].frame.camera)
    start({"source.calibration": tmp_path / "camera.yaml"})
    assert_localized(robot.ask(replace(drive[0], frame=replace(drive[0].frame, camera=None))), drive[0])


def test_compressed_only_best_effort_images_with_camera_info_sent_once_before_the_start(make_robot, map_folder, drive):
    robot = make_robot(camera=False)
    robot.publisher(CameraInfo, "camera/camera_info", LATCHED).publish(
        camera_message(drive[0].frame.camera, header_of(drive[0]))
    )
    publisher = robot.publisher(CompressedImage, "camera/image_raw/compressed", qos_profile_sensor_data)
    robot.start_stages("single", {"map": map_folder, "reliable_images": False})
    said(robot, "/compressed", key="topic")
    robot.await_localizer()
    data = array("B", cv2.imencode(".png", drive[0].frame.image)[1].tobytes())
    message = CompressedImage(header=header_of(drive[0]), format="png", data=data)
    wait_for(lambda: robot.statuses or publisher.publish(message) or sleep(0.5))  # best effort may lose any one
    assert_localized(robot.statuses[0], drive[0])


def test_a_wrong_topic_is_named_with_the_right_one(robot, start):
    start({"image_topic": "cam/image"}, wait=False)
    message = said(robot, f"no image on {robot.namespace}/cam/image")["message"]
    assert f"{robot.namespace}/camera/image_raw" in message


def test_a_camera_that_slows_stops_and_returns_is_followed_unaided(robot, start, drive):
    start()
    for sample in (*drive[:4], *drive[4:16:6]):
        assert_localized(robot.ask(sample), sample)
    said(robot, "the camera has stopped")
    later = replace(drive[20], stamp=drive[20].stamp + 6 * SECOND)
    assert_localized(robot.ask(later), later)
    wait_for(lambda: "no image" not in robot.diagnostics()["message"])


def test_images_that_get_lost_make_the_subscription_reliable(robot, start, drive):
    """CameraInfo without its images is how losing large messages looks from the subscriber's side."""
    infos = robot.publisher(CameraInfo, "camera/camera_info", 10)
    start({"reliable_images": False})
    said(robot, "best effort", key="qos")
    info = camera_message(drive[0].frame.camera, header_of(drive[0]))
    wait_for(lambda: robot.diagnostics()["qos"] == "reliable" or infos.publish(info))
    reports_pass(robot, 1)
    assert_localized(robot.ask(drive[0]), drive[0])


def test_full_hd_at_30_hz_into_a_slow_stage_takes_the_newest_frame_and_counts_the_rest(robot, start, drive):
    node = start({}, slowed(0.2))
    first = drive[0]
    image = cv2.resize(first.frame.image[60:420], (1920, 1080), interpolation=cv2.INTER_NEAREST)
    lens = first.frame.camera
    camera = replace(lens, width=1920, height=1080, fx=3 * lens.fx, fy=3 * lens.fy, cx=959.5, cy=539.5)
    samples = [
        replace(
            first, stamp=first.stamp + number * SECOND // 30, frame=replace(first.frame, image=image, camera=camera)
        )
        for number in range(120)
    ]
    megabytes = []
    for sample in samples[:-1]:
        robot.send(sample)
        megabytes.append(node.resident_megabytes)
        sleep(1 / 30)
    answered = len(robot.statuses)
    last = robot.ask(samples[-1])

    assert len(robot.statuses) - answered <= 4  # the frame in work, those on their way, and the last: no backlog
    assert stamp_of(last.header) == samples[-1].stamp
    np.testing.assert_allclose(pose_from(last.camera.pose)[:3, 3], first.map_from_camera[:3, 3], atol=0.1)
    reports_pass(robot)
    counts = {key: int(robot.diagnostics()[key]) for key in ("received", "processed", "dropped")}
    assert counts["received"] == counts["processed"] + counts["dropped"] and counts["dropped"] > counts["processed"]
    assert max(megabytes[60:]) - max(megabytes[:60]) < 80  # a queue would hold 6 MB for each frame


def test_a_wrong_focal_length_is_named_in_the_diagnostics(robot, start, lap):
    start()
    lens = replace(lap.render.camera, fx=1.04 * lap.render.camera.fx, fy=1.04 * lap.render.camera.fy)
    for sample in (lap[number] for number in range(0, len(lap), 2)):
        robot.ask(replace(sample, frame=replace(sample.frame, camera=lens)))
    said(robot, "focal length seems too long")


def test_the_enhanced_image_to_look_at_keeps_its_full_detail_and_colour(robot, start, drive):
    enhanced = robot.listen(Image, "duskloc/enhanced/image")
    start({"enhance.method": "nealmf", "enhance.stack": 1})
    frame = Frame(drive[0].stamp, cv2.resize(drive[0].frame.image, (1280, 720)))
    robot.ask(replace(drive[0], frame=frame))
    expected = make_enhancer(load_config("default", {"enhance": {"method": "nealmf"}}))(frame)
    np.testing.assert_array_equal(image_from(wait_for(lambda: enhanced)[0]), expected.image)
