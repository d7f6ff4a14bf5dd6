"""A wheeled robot with a camera, and what it records on its way."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from duskloc.camera import Camera
from duskloc.geometry import BODY_FROM_OPTICAL, Pose, interpolate, invert, make_pose, planar_pose, yaw_of
from duskloc.sim.building import Building
from duskloc.sim.people import Crowd
from duskloc.sim.render import Renderer
from duskloc.sim.routes import follow, loop
from duskloc.sim.sensor import Light
from duskloc.types import Frame, Sample

# base_from_camera: 15 cm ahead of the axle, 1 m up, looking 3° down.
MOUNTING: Pose = make_pose(Rotation.from_rotvec([0, np.radians(3), 0]).as_matrix(), [0.15, 0, 1.0]) @ BODY_FROM_OPTICAL
SURVEY_START, DRIVE_START = 1_700_000_000 * 10**9, 1_700_040_000 * 10**9


def pinhole(width: int = 640, height: int = 480, degrees: float = 70) -> Camera:
    """A camera with no distortion and that horizontal field of view."""
    focal = float(width / 2 / np.tan(np.radians(degrees) / 2))
    return Camera(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)


class Odometer:
    """Wheel odometry that starts at its own origin, reads 2% long, veers 0.5° a metre, and slips at random."""

    def __init__(self, seed: int = 0) -> None:
        self.odom_from_base: Pose = np.eye(4)
        self._rng = np.random.default_rng(seed)

    def __call__(self, before_from_after: Pose) -> Pose:
        """Takes the base's true step, and returns `odom_from_base`."""
        (x, y), turn = before_from_after[:2, 3], yaw_of(before_from_after)
        distance = np.hypot(x, y)
        slip = self._rng.normal(size=3) * np.sqrt([distance, distance, distance + abs(turn)]) * (0.01, 0.003, 0.005)
        measured = np.array([1.02 * x, 1.02 * y, 1.01 * turn + np.radians(0.5) * distance]) + slip
        self.odom_from_base = self.odom_from_base @ planar_pose(*measured)
        return self.odom_from_base


class Recording:
    """The samples of a robot that stands at each of (N, 4, 4) `map_from_bases` in turn. Each is rendered when read.

    That many `people` are about. The `shutter` is open for that many seconds, and blurs what moves meanwhile.
    """

    def __init__(
        self,
        building: Building,
        map_from_bases: Pose,
        camera: Camera | None = None,
        *,
        light: Light = "lit",
        rate: float = 30,
        start: int = DRIVE_START,
        base_from_camera: Pose = MOUNTING,
        depth: bool = False,
        seed: int = 0,
        people: int = 0,
        shutter: float = 0.0,
    ) -> None:
        self.render = Renderer(building, camera or pinhole())
        self.map_from_bases, self.base_from_camera = np.asarray(map_from_bases), base_from_camera
        self.map_from_cameras = self.map_from_bases @ base_from_camera
        self.stamps = [start + 1000 * round(number * 1e6 / rate) for number in range(len(self))]
        odometer, steps = Odometer(seed), invert(self.map_from_bases[:-1]) @ self.map_from_bases[1:]
        self.odom_from_bases = np.array([odometer.odom_from_base, *map(odometer, steps)])
        self._light, self._depth, self._seed = light, depth, seed
        self._crowd = Crowd(building, people, seed) if people else None
        self._open_share = shutter * rate

    def __len__(self) -> int:
        return len(self.map_from_bases)

    def __getitem__(self, number: int) -> Sample:
        stamp, truth = self.stamps[number], self.map_from_cameras[number]
        people = self._crowd((stamp - self.stamps[0]) / 1e9) if self._crowd else []
        image, depth = self.render.with_depth(truth, self._light, stamp + self._seed, people, self._motion(number))
        return Sample(
            stamp,
            Frame(stamp, image, self.render.camera),
            map_from_camera=truth,
            odom_from_camera=self.odom_from_bases[number] @ self.base_from_camera,
            base_from_camera=self.base_from_camera,
            depth=depth if self._depth else None,
        )

    def __iter__(self) -> Iterator[Sample]:
        return (self[number] for number in range(len(self)))

    def _motion(self, number: int) -> Pose | None:
        """While the shutter is open: at the pace of the shorter of the steps before and after, as one may be a leap."""
        if not self._open_share or len(self) < 2:
            return None
        number %= len(self)
        nearby = self.map_from_cameras[max(number - 1, 0) : number + 2]
        steps = invert(nearby[:-1]) @ nearby[1:]
        return interpolate(np.eye(4), steps[np.linalg.norm(steps[:, :3, 3], axis=1).argmin()], self._open_share)


def survey(
    building: Building,
    camera: Camera | None = None,
    *,
    step: float = 0.25,
    visit_rooms: bool = True,
    both_ways: bool = False,
    base_from_camera: Pose = MOUNTING,
    depth: bool = False,
) -> Recording:
    """One lap of the loop in the light, an image every `step` metres; with `both_ways`, then a lap the other way."""
    path = loop(building, visit_rooms)
    laps = [follow(way, step, weave=0.15, phase=0) for way in (path, path[::-1])[: 1 + both_ways]]
    poses = np.concatenate(laps)
    return Recording(
        building, poses, camera, rate=2, start=SURVEY_START, base_from_camera=base_from_camera, depth=depth
    )


def drive(
    building: Building,
    camera: Camera | None = None,
    *,
    light: Light = "dark",
    frames: int | None = None,
    rate: float = 30,
    speed: float = 0.6,
    visit_rooms: bool = True,
    base_from_camera: Pose = MOUNTING,
    seed: int = 0,
    people: int = 0,
    shutter: float = 0.0,
) -> Recording:
    """One lap, or that many `frames`, weaving across the survey's path and up to 30 cm from it."""
    phase = np.pi + np.random.default_rng(seed).uniform(-1, 1)
    poses = follow(loop(building, visit_rooms), speed / rate, weave=0.15, phase=phase, count=frames)
    return Recording(
        building,
        poses,
        camera,
        light=light,
        rate=rate,
        base_from_camera=base_from_camera,
        seed=seed,
        people=people,
        shutter=shutter,
    )
