"""What the tests on real nodes share."""

import sys
from dataclasses import replace
from itertools import count
from pathlib import Path
from time import sleep

import numpy as np
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_system_default
from std_msgs.msg import Bool
from tf2_msgs.msg import TFMessage

from duskloc.geometry import invert, planar_pose, separation
from duskloc.transforms import SECOND
from duskloc_ros.convert import pose_from
from duskloc_ros.harness import wait_for

HERE = Path(__file__).parent


def slowed(seconds):
    """A wrapper under which finding a frame's features takes that much longer."""
    return sys.executable, HERE / "slowed.py", seconds


def assert_near(pose, truth, metres=0.1, degrees=3):
    distance, angle = separation(pose, truth)
    assert distance < metres and np.degrees(angle) < degrees, (distance, np.degrees(angle))


def assert_localized(status, sample):
    assert status.state == "tracking", status.reason
    assert_near(pose_from(status.camera.pose), sample.map_from_camera)


def base_of(sample):
    return sample.map_from_camera @ invert(sample.base_from_camera)


def dark(sample):
    """With the lens covered."""
    return replace(sample, frame=replace(sample.frame, image=np.zeros_like(sample.frame.image)))


def said(robot, text, key="message", node="duskloc"):
    """Waits for the diagnostics to say something, and returns all that they say."""
    return wait_for(lambda: text in (report := robot.diagnostics(node)).get(key, "") and report)


def reports_pass(robot, count=2, node="duskloc"):
    """Lets the node run for that many of its own seconds."""
    wanted = len(robot.reports.get(node, ())) + count
    wait_for(lambda: len(robot.reports.get(node, ())) >= wanted)


def listen_to_corrections(robot):
    """A list that grows by each transform from the map's frame."""
    edges = []

    def keep(message):
        edges.extend(edge for edge in message.transforms if edge.header.frame_id == "map")

    robot.subscribe(TFMessage, "tf", keep, 1000)
    return edges


def next_of(messages):
    """One that was certainly published after this call."""
    wanted = len(messages) + 3
    return wait_for(lambda: len(messages) >= wanted and messages[-1])


def assert_stopped(robot, messages):
    reports_pass(robot, 1)
    before = len(messages)
    reports_pass(robot, 2)
    assert len(messages) == before


def keep_asking(robot, sample):
    """For when nothing says that the nodes listen again: the robot stands still, and sends until it is answered."""
    known, standing = len(robot.statuses), (moved(sample, step / 1000) for step in count())
    return wait_for(lambda: robot.statuses[known:] or robot.send(next(standing)) or sleep(0.3))[0]


def moved(sample, seconds, x=0.0, yaw=0.0):
    """The same image that much later, with the odometry of a robot that has driven on."""
    odom_from_base = sample.odom_from_camera @ invert(sample.base_from_camera) @ planar_pose(x, 0, yaw)
    stamp = sample.stamp + round(seconds * SECOND)
    return replace(sample, stamp=stamp, odom_from_camera=odom_from_base @ sample.base_from_camera)


def listen_to_lock(robot):
    """Gives a function that waits for the lock to say that. As twist_mux does, it uses the system's default QoS."""
    messages = robot.listen(Bool, "duskloc/lock", qos_profile_system_default)
    return lambda locked: wait_for(lambda: next_of(messages).data == locked)


def set_parameter(robot, name, value, node="duskloc"):
    parameter = Parameter(name, value=value).to_parameter_msg()
    return robot.call(SetParameters, f"{node}/set_parameters", parameters=[parameter]).results[0]
