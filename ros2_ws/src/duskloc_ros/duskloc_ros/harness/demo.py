"""`duskloc demo`, and then the same drive from its bag through the four separate nodes."""

import subprocess
import sys
from pathlib import Path
from threading import Event

from duskloc.cli import FAILED, INTERRUPTED, make_parser
from duskloc.cli.demo import Demo
from duskloc.cli.options import resolve_model
from duskloc.process.progress import track
from duskloc.score import score
from duskloc.sequences import open_sequence
from duskloc_ros.convert import pose_from, stamp_of
from duskloc_ros.harness import Robot, private_ros


def main(stop: Event) -> int:
    arguments = ["demo", *sys.argv[1:]]
    args = make_parser("demo").parse_args(arguments)
    if status := subprocess.run([sys.executable, "-m", "duskloc", *arguments], check=False).returncode:
        return status
    with private_ros(), Robot("/duskloc_demo", camera=False) as robot:
        return _replay(robot, resolve_model(args, Demo).out, stop)


def _replay(robot: Robot, out: Path, stop: Event) -> int:
    truth = {shot.stamp: shot.map_from_camera for shot in open_sequence(out / "drive", truth=True).shots()}
    robot.start_stages("separate", {"map": out / "map", "use_sim_time": True, "reliable_images": True})
    robot.await_localizer()
    robot.start("camera_node", {"recording": out / "drive", "rate": 0, "clock": True})
    for count in track(range(len(truth)), "Through the nodes"):
        while len(robot.statuses) <= count and all(program.process.poll() is None for program in robot.programs):
            if stop.wait(0.02):
                return INTERRUPTED
    if failed := [program for program in robot.programs if program.process.poll()]:
        print(failed[0].output, file=sys.stderr)
        return FAILED
    poses = {stamp_of(status.header): pose_from(status.camera.pose) for status in robot.statuses if status.has_pose}
    result = score([poses.get(stamp) for stamp in truth], list(truth.values()))
    print(
        f"through the nodes    {result.published} of {result.frames} frames with a pose, "
        f"{result.fine}% within 10 cm and 5°, {result.wrong} wrong"
    )
    return 0
