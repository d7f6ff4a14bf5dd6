"""Drives the real nodes from Python, as a robot would. The demo, the tests and the benchmarks use it."""

from duskloc_ros.harness.program import Program
from duskloc_ros.harness.robot import Robot, wait_for
from duskloc_ros.harness.session import private_ros

__all__ = ["Program", "Robot", "private_ros", "wait_for"]
