import sys

import cv2
import numpy as np
import pytest
from sensor_msgs.msg import CameraInfo, Image

from checks import HERE, next_of, said
from duskloc import sim
from duskloc.calibration import write_calibration
from duskloc_ros.convert import image_from, stamp_of
from duskloc_ros.harness import wait_for

NODE = "duskloc_camera"


def test_controls_are_read_back_and_set_again_after_the_device_is_unplugged(make_robot, tmp_path):
    robot, device = make_robot(camera=False), tmp_path / "video0"
    images, infos = robot.listen(Image, "camera/image_raw"), robot.listen(CameraInfo, "camera/camera_info")
    write_calibration(tmp_path / "camera.yaml", sim.pinhole(64, 48))
    parameters = {"device": device, "width": 64, "height": 48, "exposure_ms": 20, "gain": 200}
    wrapper = sys.executable, HERE / "with_webcam.py"
    node = robot.start("camera_node", parameters | {"source.calibration": tmp_path / "camera.yaml"}, wrapper)

    for times in "12":
        said(robot, "is the camera plugged in?", node=NODE)
        device.touch()
        report = said(robot, times, key="opened", node=NODE)
        image = next_of(images)
        assert (image_from(image) == 200).all() and stamp_of(image.header) < robot.now() - 0.25e9
        assert "gain is 100, not 200" in report["message"] and float(report["exposure_ms"]) == 20
        device.unlink()
    assert infos[-1].k[0] == sim.pinhole(64, 48).fx and node.stop() == 0


def test_a_file_that_is_no_camera_is_named(make_robot, tmp_path):
    robot = make_robot(camera=False)
    (tmp_path / "video0").touch()
    robot.start("camera_node", {"device": tmp_path / "video0"})
    said(robot, f"cannot open {tmp_path / 'video0'}", node=NODE)


@pytest.mark.parametrize("form", ["video", "images"])
def test_a_video_or_a_folder_is_played_with_live_stamps_and_no_made_up_calibration(make_robot, tmp_path, form):
    frames = [np.full((48, 64, 3), 40 * level, np.uint8) for level in range(1, 5)]
    if form == "video":
        writer = cv2.VideoWriter(str(tmp_path / "drive.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (64, 48))
        for frame in frames:
            writer.write(frame)
        writer.release()
    else:
        for number, frame in enumerate(frames):
            cv2.imwrite(str(tmp_path / f"frame{number}.png"), frame)
    robot = make_robot(camera=False)
    images, infos = robot.listen(Image, "camera/image_raw"), robot.listen(CameraInfo, "camera/camera_info")
    began = robot.now()
    robot.start("camera_node", {"recording": tmp_path, "loop": True, "source.rate": 10})
    wait_for(lambda: len(images) > 8 and infos)
    assert {round(image_from(image).mean() / 40) for image in images} == {1, 2, 3, 4}
    assert (np.diff([began, *(stamp_of(image.header) for image in images)]) > 0).all() and not any(infos[0].k)
