"""Drives the real nodes from Python, as a robot would. The demo, the tests and the benchmarks use it."""

from duskloc_ros.rig.program import Program
from duskloc_ros.rig.robot import Robot, wait_for
from duskloc_ros.rig.session import private_ros

__all__ = ["Program", "Robot", "private_ros", "wait_for"]
