import os
import shutil
import subprocess
import sys

import pytest


def test_a_sound_installation_and_map_pass(cli, map_folder):
    lines = cli("doctor", map_folder).out.splitlines()
    assert [line.split()[:2] for line in lines] == [
        ["ok", name] for name in ("python", "libraries", "gpu", "inference", "cameras", "ros", "dds", "map")
    ]


def test_a_damaged_map_fails_and_the_file_is_named(cli, map_folder, tmp_path):
    copy = shutil.copytree(map_folder, tmp_path / "map")
    largest = max(copy.rglob("*.npy"), key=lambda file: file.stat().st_size)
    content = bytearray(largest.read_bytes())
    content[-1] ^= 1
    largest.write_bytes(content)
    outcome = cli("doctor", copy, fails=True)
    assert outcome.error.endswith("failed: map") and largest.name in outcome.out


def test_every_check_runs_after_one_fails(cli, monkeypatch, tmp_path):
    (tmp_path / "rclpy.py").write_text("raise ImportError('built for another Python')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("ROS_DISTRO", "jazzy")
    monkeypatch.setenv("FASTDDS_DEFAULT_PROFILES_FILE", str(tmp_path / "missing.xml"))
    outcome = cli("doctor", fails=True)
    assert outcome.error.endswith("failed: ros, dds")
    assert "built for another Python" in outcome.out and "missing.xml" in outcome.out


AS_A_GPU_BUILD = """
import duskloc.process.runtime, onnxruntime
from duskloc.cli.doctor import _gpu
onnxruntime.get_available_providers, onnxruntime.cuda_version = lambda: ["CUDAExecutionProvider"], "13.0"
print(_gpu())
"""


@pytest.mark.skipif(not shutil.which("cc"), reason="no C compiler")
@pytest.mark.parametrize(
    ("driver", "said"), [(13010, "the driver has CUDA 13"), (12080, "driver 580 or later, and this driver has CUDA 12")]
)
def test_the_driver_is_held_against_the_cuda_that_onnx_runtime_was_built_for(tmp_path, driver, said):
    source = f"int cuDriverGetVersion(int *version) {{ *version = {driver}; return 0; }}"
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", tmp_path / "libcuda.so.1"], input=source.encode(), check=True)
    environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", AS_A_GPU_BUILD], env=environment, capture_output=True, text=True)
    assert said in result.stdout + result.stderr and bool(result.returncode) == (driver < 13000)


def test_fast_dds_is_not_checked_on_another_middleware(cli, monkeypatch, tmp_path):
    monkeypatch.setattr("duskloc.cli.doctor._ros", lambda: "")
    monkeypatch.setenv("RMW_IMPLEMENTATION", "rmw_zenoh_cpp")
    monkeypatch.setenv("FASTDDS_DEFAULT_PROFILES_FILE", str(tmp_path / "missing.xml"))
    assert "rmw_zenoh_cpp" in cli("doctor").out
