"""Libraries are told to send nothing before they load. A stand-in reports that, so the real one never runs untold."""

import os
import subprocess
import sys

import pytest

from duskloc.process.startup import NO_TELEMETRY

STAND_IN = """
import os
print("loaded with", os.environ.get("ORT_DISABLE_TELEMETRY"))
InferenceSession = None
def disable_telemetry_events(): print("events off")
"""


def run(script, folder):
    (folder / "onnxruntime.py").write_text(STAND_IN)
    environment = {name: value for name, value in os.environ.items() if name not in NO_TELEMETRY}
    command = sys.executable, "-c", script  # which imports from the current folder first
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=True)


def test_onnx_runtime_is_told_before_it_loads(tmp_path):
    ended = run("import duskloc.process.runtime", tmp_path)
    assert (ended.stdout, ended.stderr) == ("loaded with 1\n", "")


def test_onnx_runtime_that_was_loaded_first_is_silenced_and_the_user_is_told(tmp_path):
    ended = run("import onnxruntime, duskloc", tmp_path)
    assert "events off" in ended.stdout and "import duskloc first" in ended.stderr


@pytest.mark.parametrize("order", ["duskloc, huggingface_hub.constants", "huggingface_hub.constants, duskloc"])
def test_the_model_hub_is_told_in_either_order(tmp_path, order):
    assert (
        run(f"import {order}; print(huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY)", tmp_path).stdout == "True\n"
    )
