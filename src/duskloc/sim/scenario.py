"""From a seed: a building, its survey, and a night's drive on which things go wrong."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

import cv2
import numpy as np

from duskloc.geometry import Pose, planar_pose, separation
from duskloc.sim import faults
from duskloc.sim.building import Building, upstairs
from duskloc.sim.recording import MOUNTING, SURVEY_START, Recording, pinhole
from duskloc.sim.render import Renderer
from duskloc.sim.routes import SPACING, follow, loop
from duskloc.sim.sensor import Light
from duskloc.types import Sample

CAMERA = pinhole(320, 240)
RATE, STEP, SURVEY_STEP = 3, 0.27, 0.35  # frames a second; metres between the frames of the drive and of the survey
LIGHTS: dict[Light, float] = {"dim": 0.25, "dark": 0.4, "night": 0.15, "lamps": 0.2}  # and their odds
CALM = (25, 70)  # the fewest and most frames from one event to the next
VISIBLE_SHARE, VISIBLE_CONTRAST = 0.01, 25  # floors differ once that share of the view does, by that many grey levels


class Layout(NamedTuple):
    rooms: int
    surveys_rooms: bool
    enters_rooms: bool
    odds: float


LAYOUTS = {
    "one room": Layout(1, True, True, 0.15),
    "short ring": Layout(2, False, False, 0.35),
    "long ring": Layout(4, False, False, 0.25),
    "ring and rooms": Layout(2, True, True, 0.15),
    "ring and unmapped rooms": Layout(2, False, True, 0.1),
}
EVENTS = ["frozen", "covered", "odometry missed", "jump", "blind jump", "slip", "carried", "kidnapped", "standing"]


class Event(NamedTuple):
    name: str
    frames: range


class Scenario:
    """The same seed gives the same scenario, and the same images."""

    def __init__(self, seed: int, metres: float = 100) -> None:
        rng = self._rng = np.random.default_rng((seed, 8))
        self.seed = seed
        self.layout = str(rng.choice(list(LAYOUTS), p=[layout.odds for layout in LAYOUTS.values()]))
        rooms = LAYOUTS[self.layout].rooms
        self.twins = rooms > 1 and rng.random() < 0.25
        floors = 1 + (self.layout in ("one room", "short ring") and rng.random() < 0.35)
        self.building = Building(seed, rooms, self.twins, rng.triangular(0, 0.5, 1), floors)
        self.light = list(LIGHTS)[rng.choice(len(LIGHTS), p=list(LIGHTS.values()))]
        self.moved = float(rng.choice([0, 0.3, 0.7]))
        self.people, self.shutter = int(rng.choice([0, 1, 2]) * rooms), float(rng.choice([0, 0.01, 0.025]))
        self._later = self.building.rearranged(self.moved, seed)
        self.events: list[Event] = []
        self._faults: list[Callable[[list[Sample]], list[Sample]]] = []
        self._plan(metres)

    def __str__(self) -> str:
        traits = {
            "twins": self.twins,
            "2 floors": self.building.floors > 1,
            "aisles": self.building.style.aisles and self.layout != "one room",
            f"{self.moved:.0%} moved": self.moved,
            f"{self.people} people": self.people,
            f"{1000 * self.shutter:g} ms blur": self.shutter,
        }
        plainness = f"plainness {self.building.style.plainness:.2f}"
        return ", ".join([self.layout, plainness, self.light, *(name for name, given in traits.items() if given)])

    def survey(self) -> Iterator[Sample]:
        """A lit lap of each floor, before the furniture was moved."""
        lap = follow(loop(self.building, LAYOUTS[self.layout].surveys_rooms), SURVEY_STEP, weave=0.15, phase=0)
        for floor in range(self.building.floors):
            start = SURVEY_START + floor * 3600 * 10**9
            yield from Recording(self.building, upstairs(lap, floor), CAMERA, rate=2, start=start, seed=floor)

    def drive(self) -> list[Sample]:
        record = partial(Recording, self._later, self.map_from_bases, CAMERA, rate=RATE, seed=self.seed)
        samples = list(record(light=self.light, people=self.people, shutter=self.shutter))
        for fault in self._faults:
            samples = fault(samples)
        return samples

    @cached_property
    def metres(self) -> np.ndarray:
        """(N,) the way driven to each frame from the one before. Leaps do not count."""
        steps = separation(self.map_from_bases[1:], self.map_from_bases[:-1])[0]
        return np.r_[0, np.where(steps < 1.01 * STEP, steps, 0)]

    @cached_property
    def knowable(self) -> np.ndarray:
        """(N,) False while nothing shows that the robot has been moved: until the view returns, and then differs."""
        knowable, render = np.ones(len(self.map_from_bases), bool), Renderer(self._later, CAMERA)
        for name, frames in self.events:
            if name in ("kidnapped", "lift"):
                knowable[frames.start : frames.stop] = False
            for number in range(frames.stop, len(knowable)) if name == "lift" else ():
                pose = self.map_from_bases[number] @ MOUNTING
                other = upstairs(pose, -1 if self._floors[number] else 1)
                light: Light = "lamps" if self.light == "lamps" else "lit"
                if (cv2.absdiff(render(pose, light), render(other, light)) > VISIBLE_CONTRAST).mean() > VISIBLE_SHARE:
                    break
                knowable[number] = False
        return knowable

    def _plan(self, metres: float) -> None:
        """Laps in changing lanes from a random start, with an event every so often."""
        rng, path = self._rng, loop(self.building, LAYOUTS[self.layout].enters_rooms)
        laps = 2 + int(4 * metres / (len(path) * SPACING))  # with enough to spare for leaps
        self._route = follow(np.tile(path, (laps, 1)), STEP, rng.uniform(0.1, 0.2), rng.uniform(0, 7))
        self._lap = len(self._route) // laps
        self._stops, self._floors = [int(rng.integers(self._lap))], [int(rng.integers(self.building.floors))]
        self._driven = 0.0
        events = EVENTS + ["lift"] * 4 * (self.building.floors > 1)
        while True:
            self._go(int(rng.integers(*CALM)), metres)
            if self._driven > metres - 5:
                break
            self._befall(str(rng.choice(events)))
        self._go(CALM[1], metres)
        stops = zip(self._stops, self._floors, strict=True)
        self.map_from_bases: Pose = np.array([upstairs(self._route[stop % len(self._route)], n) for stop, n in stops])

    def _go(self, frames: int, until: float = np.inf) -> None:
        for _ in range(frames):
            if self._driven < until:
                ends = self._route.take([self._stops[-1], self._stops[-1] + 1], axis=0, mode="wrap")
                self._driven += float(separation(*ends)[0])
                self._stand(1, onward=1)

    def _stand(self, frames: int, onward: int = 0, floor: int | None = None) -> None:
        """That many stops `onward` along the route."""
        self._stops += [self._stops[-1] + onward] * frames
        self._floors += [self._floors[-1] if floor is None else floor] * frames

    def _befall(self, name: str) -> None:
        rng, start = self._rng, len(self._stops)
        count = 1 if name == "jump" else int(rng.integers(3, 12))
        span: dict[str, Any] = {"start": start, "stop": start + count}
        if name == "kidnapped":
            self._stand(count, onward=int(rng.uniform(0.15, 0.85) * self._lap))
        elif name == "lift":
            self._stand(count, floor=1 - self._floors[-1])
        else:
            (self._stand if name == "standing" else self._go)(count)
        bearing, turn = rng.uniform(0, 2 * np.pi), rng.choice([0, rng.uniform(-1, 1)])
        size = rng.uniform(1.5, 3) if name == "blind jump" else rng.uniform(0.25, 2)  # unseen, it must be plain to tell
        jump = partial(faults.jump_odometry, leap=planar_pose(size * np.cos(bearing), size * np.sin(bearing), turn))
        cover, carry = partial(faults.cover, **span, light=self.light), partial(faults.carry, **span)
        self._faults += {
            "frozen": [partial(faults.freeze, **span)],
            "covered": [cover],
            "odometry missed": [
                partial(faults.miss_odometry, start=start, stop=start + int(rng.integers(1, count + 1)))
            ],
            "jump": [partial(jump, start=start)],
            "blind jump": [cover, partial(jump, start=start + count // 2)],
            "slip": [partial(faults.slip, **span, factor=rng.uniform(1.2, 1.8))],
            "carried": [carry],
            "kidnapped": [cover, carry],
            "standing": [],
            "lift": [partial(cover, level=170)],  # its steel doors
        }[name]
        self.events.append(Event(name, range(start, start + count)))
