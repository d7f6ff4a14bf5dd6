"""What a robot does needs none of the libraries that `scripts/install --light` leaves out."""

import shutil
import subprocess
import sys
from pathlib import Path

from duskloc import Map
from duskloc.sequences import write_tum
from duskloc.types import Sample

LIGHT = """
import sys
sys.modules.update(dict.fromkeys(["huggingface_hub", "jinja2", "matplotlib", "onnx"]))
from duskloc.cli import main
for command in ("map rebuild map --preset default", "doctor map", "localize map drive --out poses.tum"):
    assert main(command.split()) == 0
"""


def test_a_map_is_rebuilt_checked_and_localized_in(tmp_path):
    frame = Map.open(shutil.copytree(Path(__file__).parents[1] / "maps/format-1", tmp_path / "map")).survey.frame(1)
    write_tum(tmp_path / "drive", [Sample(frame.stamp + step, frame) for step in range(0, 10**9, 10**8)])
    result = subprocess.run([sys.executable, "-c", LIGHT], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "ok    map" in result.stdout and (tmp_path / "poses.tum").is_file()
