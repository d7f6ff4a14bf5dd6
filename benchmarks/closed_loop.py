"""A simulated robot with drifting wheels steers through the dark rendered building by the nodes' TF alone.

    scripts/isolated python benchmarks/closed_loop.py

The controller sees only `map → odom` and its odometry. The truth renders the images and keeps the score, in which
the moments after each kidnap count too.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic, sleep

import numpy as np
from rosgraph_msgs.msg import Clock
from tf2_msgs.msg import TFMessage

from duskloc import load_config, sim
from duskloc.geometry import Pose, invert, planar_pose, separation, transform, yaw_of
from duskloc.mapping import build_map
from duskloc.transforms import SECOND
from duskloc.types import Frame, Sample
from duskloc_ros.convert import pose_from, stamp_of, time_message
from duskloc_ros.harness import Robot, private_ros

START = 1_700_100_000 * SECOND
LOOK_AHEAD = 15  # points of the path, 2 cm apart
FASTEST_TURN, SEARCHING_TURN = 0.9, 0.4  # radians a second


class Pilot:
    """Pure pursuit of a closed path. With no current `map → odom` it turns on the spot."""

    def __init__(self, robot: Robot, path: np.ndarray, speed: float) -> None:
        ahead = np.roll(path, -1, axis=0) - path
        self.path, self.headings, self._speed = path, np.arctan2(ahead[:, 1], ahead[:, 0]), speed
        self._correction: tuple[int, Pose] = (0, np.eye(4))
        robot.subscribe(TFMessage, "tf", self._receive, 100)

    def belief(self, now: int, odom_from_base: Pose) -> Pose | None:
        valid_until, map_from_odom = self._correction
        return map_from_odom @ odom_from_base if now <= valid_until else None

    def steer(self, belief: Pose | None) -> tuple[float, float]:
        """Metres and radians a second."""
        if belief is None:
            return 0.0, SEARCHING_TURN
        # The path passes each door both ways, so the heading tells which pass is meant.
        cost = np.linalg.norm(self.path - belief[:2, 3], axis=1) + 0.2 * (1 - np.cos(self.headings - yaw_of(belief)))
        goal = self.path[(cost.argmin() + LOOK_AHEAD) % len(self.path)]
        x, y, _ = transform(invert(belief), np.array([[*goal, 0]]))[0]
        if x <= 0:
            return 0.0, np.copysign(FASTEST_TURN, y)
        curvature = 2 * y / (x * x + y * y)
        speed = min(self._speed, FASTEST_TURN / max(abs(curvature), 1e-6))
        return speed, speed * curvature

    def _receive(self, message: TFMessage) -> None:
        for edge in message.transforms:
            if edge.header.frame_id == "map":
                self._correction = stamp_of(edge.header), pose_from(edge.transform)


def drive(robot: Robot, building: sim.Building, args: Namespace) -> None:
    pilot, clock = Pilot(robot, sim.loop(building), args.speed), robot.publisher(Clock, "clock", 1)
    render, odometer = sim.Renderer(building, sim.pinhole()), sim.Odometer(args.seed)
    rng = np.random.default_rng(args.seed)
    robot.await_localizer()

    def on_path(index: int) -> Pose:
        return planar_pose(*pilot.path[index], pilot.headings[index])

    truth = on_path(0)
    kidnaps = list(np.linspace(0, args.metres, args.kidnaps + 2)[1:-1])
    steps, recoveries, kidnapped_at = [], [], None  # a step: its length, the TF's error, the distance from the path
    travelled, bumps, tick, began = 0.0, 0, 0, monotonic()
    while travelled < args.metres and tick < 4 * args.rate * args.metres / args.speed:
        seconds, now = tick / args.rate, START + round(tick / args.rate * SECOND)
        if kidnaps and travelled > kidnaps[0] and kidnapped_at is None:
            elsewhere = np.flatnonzero(np.linalg.norm(pilot.path - truth[:2, 3], axis=1) > 3)
            truth, kidnapped_at, _ = on_path(rng.choice(elsewhere)), seconds, kidnaps.pop(0)
        image, odom_from_base = render(truth @ sim.MOUNTING, args.light, noise_seed=tick), odometer.odom_from_base
        sleep(max(0.0, began + seconds / args.real_time_factor - monotonic()))
        clock.publish(Clock(clock=time_message(now)))
        frame, odometry = Frame(now, image, render.camera), odom_from_base @ sim.MOUNTING
        robot.send(Sample(now, frame, odom_from_camera=odometry, base_from_camera=sim.MOUNTING))

        belief = pilot.belief(now, odom_from_base)
        error = np.inf if belief is None else float(separation(belief, truth)[0])
        if kidnapped_at is not None and error < 0.1:
            recoveries.append(seconds - kidnapped_at)
            kidnapped_at = None
        length, turn = np.divide(pilot.steer(belief), args.rate)
        step = planar_pose(length * np.cos(turn / 2), length * np.sin(turn / 2), turn)
        odometer(step)
        truth, travelled, tick = truth @ step, travelled + length, tick + 1
        bumps += not building.is_free(truth[None, :2, 3], 0.1).all()
        steps.append((length, error, np.linalg.norm(pilot.path - truth[:2, 3], axis=1).min()))

    lengths, errors, astray = np.array(steps).T
    found = [f"{seconds:.2f} s" for seconds in recoveries] + ["never"] * (kidnapped_at is not None)
    print(f"travelled                    {travelled:.1f} m in {tick / args.rate:.0f} s")
    print(f"real-time factor             {tick / args.rate / (monotonic() - began):.2f}")
    print(f"images answered              {len(robot.statuses)} of {tick}")
    print(f"TF within 10 cm of the truth {100 * np.average(errors < 0.1, weights=lengths):.1f}% of the way")
    print(f"within 10 cm of the path     {100 * np.average(astray < 0.1, weights=lengths):.1f}% of the way")
    print(f"median error of TF           {100 * np.median(errors):.1f} cm")
    print(f"found again after a kidnap   {', '.join(found)}")
    print(f"steps touching an obstacle   {bumps}")


def main() -> None:
    parser = ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--metres", type=float, default=100)
    parser.add_argument("--kidnaps", type=int, default=3)
    parser.add_argument("--speed", type=float, default=0.6)
    parser.add_argument("--rate", type=float, default=15, help="Images a second.")
    parser.add_argument("--light", default="dark", choices=["lit", "dim", "dark", "night", "lamps"])
    parser.add_argument("--layout", default="single", choices=["single", "separate"])
    parser.add_argument("--real-time-factor", type=float, default=1, help="Below 1 gives the nodes more time.")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    building = sim.Building(args.seed, rooms=2)
    with TemporaryDirectory() as folder, private_ros(), Robot("/closed_loop") as robot:
        build_map(sim.survey(building), Path(folder), load_config())
        robot.start_stages(args.layout, {"map": folder, "use_sim_time": True, "localize.planar": True})
        drive(robot, building, args)


if __name__ == "__main__":
    main()
