"""What every executable does: choose the DDS profile, spin one node, and leave quietly on Ctrl-C."""

import ctypes
import os
import signal
import sys
from collections.abc import Callable
from importlib import import_module
from threading import Event

from ament_index_python.packages import get_package_share_path

from duskloc.process.startup import prepare_process

PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")  # until Jazzy, and since
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # of glibc's malloc.h


def run(module: str) -> None:
    """Calls `main(stop)` of the module of that name. Ctrl-C and SIGTERM set `stop`."""
    _on_signals(lambda *_: os._exit(0))  # during the slow imports there is nothing to clean up
    prepare_process()
    use_dds_profile()
    _keep_freed_memory()
    sys.setswitchinterval(0.001)  # the default lets inference keep TF waiting 5 ms for each turn at the interpreter
    main, stop = import_module(f"duskloc_ros.{module}").main, Event()
    _on_signals(lambda *_: stop.set())
    status = main(stop)
    _on_signals(signal.SIG_IGN)  # launch repeats the terminal's signal
    sys.exit(status)


def _keep_freed_memory() -> None:
    """glibc would return each large image's memory to the kernel, and fault it in page by page for the next."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
    mallopt(M_TRIM_THRESHOLD, 64 * 2**20)


def _on_signals(handler: Callable[..., None] | signal.Handlers) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)


def use_dds_profile() -> None:
    """Ours, unless the user has chosen transports. Under ROS_LOCALHOST_ONLY, ours would open the network again."""
    chosen = any(os.environ.get(name) for name in (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS"))
    if not chosen and os.environ.get("ROS_LOCALHOST_ONLY") != "1":
        profile = get_package_share_path("duskloc_ros") / "config" / "fastdds.xml"
        os.environ.update(dict.fromkeys(PROFILE_VARIABLES, str(profile)))
