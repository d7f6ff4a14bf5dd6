"""What every executable does: choose the DDS profile, spin one node, and leave quietly on Ctrl-C."""

import os
import signal
import sys
from importlib import import_module
from threading import Event

from ament_index_python.packages import get_package_share_path

PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")  # until Jazzy, and since


def run(program: str) -> None:
    """Calls `main(stop)` of the module of that name. `stop` is set by a signal, even during the slow imports."""
    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    use_dds_profile()
    sys.setswitchinterval(0.001)  # the default lets inference keep TF waiting 5 ms for each turn at the interpreter
    status = import_module(f"duskloc_ros.{program}").main(stop)
    for number in (signal.SIGINT, signal.SIGTERM):  # launch repeats the terminal's signal
        signal.signal(number, signal.SIG_IGN)
    sys.exit(status)


def use_dds_profile() -> None:
    """Ours, unless the user has chosen transports. Under ROS_LOCALHOST_ONLY, ours would open the network again."""
    chosen = any(name in os.environ for name in (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS"))
    if not chosen and os.environ.get("ROS_LOCALHOST_ONLY") != "1":
        profile = get_package_share_path("duskloc_ros") / "config" / "fastdds.xml"
        os.environ.update(dict.fromkeys(PROFILE_VARIABLES, str(profile)))
