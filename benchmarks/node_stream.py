"""Streams a recording to the real nodes, and measures from the camera's topic to the pose's.

    scripts/isolated python benchmarks/node_stream.py MAP SEQUENCE                             rate and latency
    scripts/isolated python benchmarks/node_stream.py MAP SEQUENCE --seconds 1800 --windows 6  are they flat?

The recording plays forwards and backwards under one unbroken clock, so nothing is ever reset.
"""

import json
from argparse import ArgumentParser
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from time import monotonic, sleep

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped

from duskloc.sequences import open_sequence
from duskloc.types import Sample
from duskloc_ros.convert import stamp_of
from duskloc_ros.harness import Robot, private_ros

WARM_UP = 2.0  # seconds after the first pose that are not measured
PRELOADED = 600 * 2**20  # bytes of images, so that decoding them is no part of the measurement


def measure(layout: str, map_: Path, samples: list[Sample], rate: float, seconds: float, windows: int) -> dict:
    with Robot(f"/{layout}") as robot:
        latencies: list[float] = []
        topic = "duskloc/camera_pose" if samples[0].base_from_camera is None else "duskloc/pose"
        robot.subscribe(
            PoseWithCovarianceStamped, topic, lambda pose: latencies.append(robot.now() - stamp_of(pose.header)), 100
        )
        frames = cycle([*samples, *samples[-2:0:-1]])

        def stream(duration: float) -> int:
            began, sent = monotonic(), 0
            while monotonic() - began < duration:
                robot.send(replace(next(frames), stamp=robot.now()))
                sent += 1
                robot.statuses.clear()
                sleep(max(0.0, began + sent / rate - monotonic()))
            return sent

        began = monotonic()
        nodes = robot.start_stages(layout, {"map": map_})
        while not latencies:
            if monotonic() - began > 120 or any(node.process.poll() for node in nodes):
                raise SystemExit("no pose came:\n" + "".join(node.output for node in nodes))
            stream(1 / rate)
        first_pose = monotonic() - began
        stream(WARM_UP)

        rows = []
        for _ in range(windows):
            latencies.clear()
            began, cpu = monotonic(), sum(node.cpu_seconds for node in nodes)
            sent = stream(seconds / windows)
            elapsed, milliseconds = monotonic() - began, np.array(latencies) / 1e6
            p50, p95 = np.percentile(milliseconds, [50, 95]) if len(milliseconds) else (np.nan, np.nan)
            row = {
                "in_hz": sent / elapsed,
                "out_hz": len(milliseconds) / elapsed,
                "p50_ms": p50,
                "p95_ms": p95,
                "cpu_ms_a_pose": 1000 * (sum(node.cpu_seconds for node in nodes) - cpu) / max(1, len(milliseconds)),
                "resident_mb": sum(node.resident_megabytes for node in nodes),
            }
            rows.append({key: round(float(value), 1) for key, value in row.items()})
    return {"first_pose_s": round(first_pose, 2), **rows[-1], "windows": rows}


def main() -> None:
    parser = ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("map", type=Path)
    parser.add_argument("sequence", type=Path)
    parser.add_argument("--layout", nargs="+", choices=["single", "separate"], default=["single", "separate"])
    parser.add_argument("--rate", type=float, default=30)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--windows", type=int, default=1, help="Report on this many equal parts of the run.")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()

    readable = (sample for sample in open_sequence(args.sequence) if sample.frame)
    first = next(readable)
    wanted = min(PRELOADED // first.frame.image.nbytes, round(args.rate * (args.seconds + 10)))
    samples = [first, *islice(readable, wanted)]
    with private_ros():
        results = {
            name: measure(name, args.map, samples, args.rate, args.seconds, args.windows) for name in args.layout
        }
    if args.json:
        return print(json.dumps(results))
    for layout, result in results.items():
        print(f"{layout}: first pose {result['first_pose_s']} s after the start")
        print(*(f"{key:>14}" for key in result["windows"][0]))
        for row in result["windows"]:
            print(*(f"{value:14.1f}" for value in row.values()))


if __name__ == "__main__":
    main()
