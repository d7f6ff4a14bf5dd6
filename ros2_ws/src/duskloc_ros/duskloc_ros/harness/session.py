"""ROS for a program whose traffic must reach no network and no robot."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import rclpy
from rclpy.signals import SignalHandlerOptions

from duskloc_ros.core.process import PROFILE_VARIABLES, use_dds_profile

_WAYS_OUT = ("ROS_DISCOVERY_SERVER", "ROS_STATIC_PEERS", "CYCLONEDDS_URI", "RMW_IMPLEMENTATION")


@contextmanager
def private_ros() -> Iterator[None]:
    """Outside the network namespace of scripts/isolated, it keeps to localhost and a domain of its own."""
    if os.environ.get("DUSKLOC_ISOLATED") != "namespace":
        for name in (*PROFILE_VARIABLES, *_WAYS_OUT):
            os.environ.pop(name, None)
        os.environ.update(ROS_DOMAIN_ID="97", ROS_LOCALHOST_ONLY="1", ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST")
    use_dds_profile()
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    try:
        yield
    finally:
        rclpy.shutdown()
