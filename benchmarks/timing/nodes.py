"""From the camera's topic to the pose's, on real ROS 2 nodes."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from timing.bench import SIZES, Bench
from timing.measure import table

ROOT = Path(__file__).resolve().parents[2]
SECONDS = 5
LAYOUTS = {"single": "one process", "separate": "three nodes"}
COLUMNS = {
    "in_hz": "In, Hz",
    "out_hz": "Out, Hz",
    "p50_ms": "Median ms",
    "p95_ms": "p95 ms",
    "cpu_ms_a_pose": "CPU ms a pose",
    "first_pose_s": "Start to first pose, s",
    "resident_mb": "Resident MB",
}


def nodes(bench: Bench) -> Iterator[str]:
    if not (ROOT / "ros2_ws/install").exists():
        print("\nThe nodes were not timed: build them first with `scripts/install --ros`.")
        return
    yield table("Camera topic to pose topic", ("Map", "Input", "Layout", *COLUMNS.values()), _rows(bench))


def _rows(bench: Bench) -> Iterator[tuple]:
    runs = [*(("small", size, False) for size in SIZES), ("large", "640×480", False), ("large", "640×480", True)]
    for scene, size, is_still in runs:
        command = [ROOT / "scripts/isolated", "python", ROOT / "benchmarks/node_stream.py", "--json"]
        command += [bench.built(scene).map.folder, bench.bag(size, is_still=is_still), "--seconds", SECONDS]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"node_stream.py failed:\n{done.stderr}")
        measured = json.loads(done.stdout.splitlines()[-1])
        for layout, name in LAYOUTS.items():
            yield scene, size + ", standing" * is_still, name, *(measured[layout][key] for key in COLUMNS)
