"""Tests on real nodes. They run only under scripts/isolated, where their traffic reaches no network."""

import os
from contextlib import ExitStack, nullcontext
from itertools import count

import numpy as np
import pytest

from duskloc import sim
from duskloc.calibration import camera_info_fields
from duskloc.geometry import planar_pose
from duskloc.sequences import open_sequence
from duskloc.sequences.bag_writer import CAMERA_INFO, BagWriter

if not os.environ.get("DUSKLOC_ISOLATED"):
    collect_ignore_glob = ["test_*.py"]

_numbers = count()


def pytest_terminal_summary(terminalreporter):
    if not os.environ.get("DUSKLOC_ISOLATED"):
        terminalreporter.write_line("The ROS tests were left out: run `scripts/isolated python -m pytest tests/ros`.")


@pytest.fixture(scope="session")
def server():
    """Fast DDS reads the network interfaces once in a process, so the cable is there before any test starts ROS."""
    from second_machine import second_machine

    with second_machine() if os.environ["DUSKLOC_ISOLATED"] == "namespace" else nullcontext() as prefix:
        yield prefix


@pytest.fixture(scope="session")
def ros(server, tmp_path_factory):
    from duskloc_ros.harness import private_ros

    os.environ["ROS_HOME"] = str(tmp_path_factory.mktemp("ros_home"))
    with private_ros():
        yield


@pytest.fixture
def make_robot(ros):
    """Each robot has a namespace of its own. What its nodes printed is shown when the test fails."""
    from duskloc_ros.harness import Robot

    robots = []
    with ExitStack() as stack:

        def make(camera=True):
            robots.append(stack.enter_context(Robot(f"/robot{next(_numbers)}", camera)))
            robots[-1].stage_parameters |= {"reliable_images": True, "odom_timeout": 3}  # the machine may be busy
            return robots[-1]

        yield make
        for robot in robots:
            print({node: robot.diagnostics(node) for node in robot.reports})
    for program in (program for robot in robots for program in robot.programs):
        print(program.output)
        assert "Traceback" not in program.output


@pytest.fixture
def robot(make_robot):
    return make_robot()


@pytest.fixture
def start(robot, map_folder):
    """Starts the single node on the room's map, and waits until it listens."""

    def start(parameters=None, wrapper=(), wait=True):
        node = robot.start(
            "pipeline_node", {"map": map_folder, **robot.stage_parameters, **(parameters or {})}, wrapper
        )
        if wait:
            robot.await_localizer()
        return node

    return start


@pytest.fixture(scope="session")
def drive(drive_folder):
    """The dark drive's samples, with their truth."""
    return list(open_sequence(drive_folder, truth=True))


@pytest.fixture(scope="session")
def lap(building):
    """A lap of the room in dim light, in small images a fifth of a second apart, rendered on demand."""
    return sim.drive(building, sim.pinhole(320, 240), light="dim", rate=5)


@pytest.fixture(scope="session")
def side(building, lap):
    """What a second camera sees on the lap. It is turned 20° to the left."""
    mounting = planar_pose(-0.1, 0.1, np.radians(20)) @ sim.MOUNTING
    return sim.Recording(
        building, lap.map_from_bases, sim.pinhole(400, 300), light="dim", rate=5, base_from_camera=mounting
    )


@pytest.fixture(scope="session")
def two_camera_bag(lap, side, tmp_path_factory):
    """Ten images, by turns on /front/image and /side/image."""
    path = tmp_path_factory.mktemp("cameras") / "bag"
    cameras = {"front": lap, "side": side}
    with BagWriter(path) as bag:
        for name, recording in cameras.items():
            bag.write_transform("/tf_static", lap.stamps[0], "base_link", name, recording.base_from_camera)
        for number in range(10):
            name = ("front", "side")[number % 2]
            frame = cameras[name][number].frame
            bag.write_transform("/tf", frame.stamp, "odom", "base_link", lap.odom_from_bases[number])
            bag.write(f"/{name}/camera_info", CAMERA_INFO, frame.stamp, camera_info_fields(frame.camera), name)
            bag.write_image(f"/{name}/image", frame.stamp, frame.image, "bgr8", name)
    return path
