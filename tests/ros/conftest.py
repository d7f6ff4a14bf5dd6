"""Tests on real nodes. They run only under scripts/isolated, where their traffic reaches no network."""

import os
from contextlib import ExitStack, nullcontext
from itertools import count

import pytest

from duskloc import sim
from duskloc.sequences import open_sequence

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
