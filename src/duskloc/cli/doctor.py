"""`duskloc doctor`. It looks at this machine only, and sends nothing on any network."""

import ctypes
import os
import platform
import shutil
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

from duskloc.errors import DusklocError

LIBRARIES = ("numpy", "scipy", "cv2", "faiss", "onnxruntime", "pydantic")
FIRST_DRIVERS = {11: 450, 12: 525, 13: 580}  # for each major version of CUDA
SHARED_MEMORY = 160 * 2**20  # bytes: the DDS profile's 32 MB for each of four nodes, and a driver's
# In a process of its own, since the package runs without ROS and a mismatched library can crash.
ROS_PROBE = """
import rclpy, tf2_msgs.msg, duskloc_msgs.msg, duskloc_ros
from rclpy.serialization import serialize_message
serialize_message(duskloc_msgs.msg.Features())
print(rclpy.get_rmw_implementation_identifier())
"""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("map", type=Path, nargs="?", metavar="MAP", help="A map to verify against this installation.")
    parser.set_defaults(run=run)


def run(args: Namespace) -> None:
    checks: dict[str, Callable[[], str]] = {
        "python": lambda: f"{platform.python_version()} on {platform.machine()}, {sys.executable}",
        "libraries": _libraries,
        "gpu": _gpu,
        "inference": _inference,
        "cameras": _cameras,
        "ros": _ros,
        "dds": _dds,
    }
    if args.map:
        checks["map"] = lambda: _map(args.map)
    failed = []
    for name, check in checks.items():
        try:
            print(f"ok    {name:10} {check()}")
        except (DusklocError, OSError, ImportError) as error:
            print(f"FAIL  {name:10} {' '.join(str(error).split())}")
            failed.append(name)
    if failed:
        raise DusklocError(f"these checks failed: {', '.join(failed)}")


def _libraries() -> str:
    return ", ".join(f"{name} {import_module(name).__version__}" for name in LIBRARIES)


def _gpu() -> str:
    """A driver runs what was built for its own major version of CUDA, or for an earlier one."""
    import duskloc.process.runtime  # noqa: F401  it must be the first to load ONNX Runtime

    runtime, offered = import_module("onnxruntime"), _cuda_of_driver()
    if "CUDAExecutionProvider" not in runtime.get_available_providers():
        return f"`scripts/install --gpu` would use this driver's CUDA {offered}" if offered else "none in use"
    needed = int((getattr(runtime, "cuda_version", "") or "0").partition(".")[0])  # old wheels do not say
    if offered and offered >= needed:
        return f"the driver has CUDA {offered}"
    driver = f"NVIDIA's driver {FIRST_DRIVERS[needed]} or later" if needed in FIRST_DRIVERS else "a driver with it"
    wanted = f"ONNX Runtime {runtime.__version__} needs CUDA {needed or 'from a GPU'}, so {driver}"
    if not offered:
        raise DusklocError(f"{wanted}, and no driver is installed; give a container `--gpus all`")
    older = ", or run `scripts/install --gpu='onnxruntime-gpu<1.27'`" if offered == 12 else ""
    raise DusklocError(f"{wanted}, and this driver has CUDA {offered}: upgrade it{older}")


def _cuda_of_driver() -> int:
    """The major version; 0 without a driver. A Jetson may have no nvidia-smi, so this asks the library."""
    version = ctypes.c_int()
    with suppress(OSError):
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000


def _inference() -> str:
    import numpy as np

    from duskloc.config import Config
    from duskloc.features import Extractor
    from duskloc.process.runtime import collision, devices_in_use
    from duskloc.types import Frame

    if remedy := collision():
        raise DusklocError(remedy)
    extract = Extractor(Config())
    extract(Frame(0, np.zeros((240, 320), np.uint8)))
    return f"{extract.identity} runs on {', '.join(sorted(devices_in_use()))}"


def _cameras() -> str:
    devices = sorted(Path("/dev").glob("video*"))
    if devices and not any(os.access(device, os.R_OK | os.W_OK) for device in devices):
        raise DusklocError(f"no permission for {devices[0]}: add this user to the group video, and log in again")
    return ", ".join(map(str, devices)) or "no V4L2 device; a ROS driver or a recording can supply the images"


def _ros() -> str:
    distribution = os.environ.get("ROS_DISTRO")
    if not distribution and not find_spec("duskloc_ros"):
        return "not in this shell; for the nodes, run `scripts/install --ros` and `source scripts/activate`"
    probe = subprocess.run([sys.executable, "-c", ROS_PROBE], capture_output=True, text=True, check=False)
    if probe.returncode:
        errors = [line for line in probe.stderr.splitlines() if "Error" in line] or [f"exit status {probe.returncode}"]
        raise DusklocError(
            f"{errors[-1]}; the nodes need the Python that ROS was built for: "
            "run `scripts/install --ros`, then `source scripts/activate`"
        )
    return f"{distribution or 'community wheels'}, {probe.stdout.strip()}, domain {os.environ.get('ROS_DOMAIN_ID', 0)}"


def _dds() -> str:
    if "fastrtps" not in (middleware := os.environ.get("RMW_IMPLEMENTATION") or "rmw_fastrtps_cpp"):
        return f"{middleware}, with its own settings"
    profile = os.environ.get("FASTDDS_DEFAULT_PROFILES_FILE") or os.environ.get("FASTRTPS_DEFAULT_PROFILES_FILE")
    if profile:
        try:
            ElementTree.parse(profile)
        except (OSError, ElementTree.ParseError) as error:
            raise DusklocError(f"the Fast DDS profile {profile} cannot be read: {error}") from error
    found = f"profile {profile}" if profile else "the nodes use config/fastdds.xml; give it to the camera driver too"
    if not Path("/dev/shm").is_dir():
        return found
    free = shutil.disk_usage("/dev/shm").free
    if free < SHARED_MEMORY and find_spec("duskloc_ros"):
        raise DusklocError(
            f"/dev/shm has {free >> 20} MB free and the nodes need {SHARED_MEMORY >> 20}: "
            "run `fastdds shm clean`, or give a container `--ipc host`"
        )
    return f"{found}; {free >> 20} MB of shared memory free"


def _map(folder: Path) -> str:
    from duskloc.maps import Map
    from duskloc.pipeline import Pipeline

    map_ = Map.open(folder, verify=True)
    Pipeline(map_)
    return f"{folder}: {len(map_)} keyframes of {map_.extractor}, checksums right"
