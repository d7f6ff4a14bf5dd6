"""What the sections share: the scenes, their maps and the reference pipeline, each made when first needed."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from duskloc import Map, load_config, open_sequence, sim
from duskloc.mapping import build_map
from duskloc.sequences import write_bag, write_tum
from duskloc.types import Sample

SIZES = {"320×240": (320, 240), "640×480": (640, 480), "1920×1080": (1920, 1080)}
COLD_FRAMES, TRACKED_FRAMES = 24, 90


@dataclass(frozen=True)
class Built:
    map: Map
    cpu_seconds: float


class Bench:
    def __init__(self, work: Path, reference: bool, recording: list[Path] | None, keyframes: int) -> None:
        self.work, self.reference, self.recording, self.keyframes = work, reference, recording, keyframes
        self.building = sim.Building(rooms=4)
        self._built: dict[tuple[str, str], Built] = {}
        self._references: dict[str, tuple[Callable[[Sample], Any], float]] = {}

    @cached_property
    def surveys(self) -> dict[str, Path]:
        """TUM folders. The small one is the first tenth of the large one: a stretch of corridor and a room's door."""
        survey = sim.survey(self.building)
        count = len(survey) // 10
        for name, length in ("small", count), ("large", 10 * count):
            write_tum(self.work / f"survey-{name}", islice(survey, length))
        rendered = {name: self.work / f"survey-{name}" for name in ("small", "large")}
        return rendered | ({"recorded": self.recording[0]} if self.recording else {})

    def built(self, scene: str, preset: str = "default") -> Built:
        if (scene, preset) not in self._built:
            survey, began = open_sequence(self.surveys[scene], truth=True), time.process_time()
            map_ = build_map(survey, self.work / f"map-{scene}-{preset}", load_config(preset))
            self._built[scene, preset] = Built(map_, time.process_time() - began)
        return self._built[scene, preset]

    def scattered(self, size: str) -> sim.Recording:
        """Dark frames, 30 cm apart, within the small survey."""
        return self._drive(size, COLD_FRAMES, rate=2)

    def stream(self, size: str) -> sim.Recording:
        """Dark frames at 30 Hz and 0.6 m/s."""
        return self._drive(size, TRACKED_FRAMES, rate=30)

    def _drive(self, size: str, frames: int, rate: int, is_still: bool = False) -> sim.Recording:
        """It starts two seconds in: the first view of a survey that is cut short has no landmarks."""
        route = sim.drive(self.building, frames=2 * rate + frames, rate=rate).map_from_bases[2 * rate :]
        route = route[[0] * frames] if is_still else route
        return sim.Recording(self.building, route, sim.pinhole(*SIZES[size]), light="dark", rate=rate)

    def bag(self, size: str, frames: int = TRACKED_FRAMES, is_still: bool = False) -> Path:
        """The stream, as JPEG images."""
        path = self.work / f"drive-{size}-{frames}-{is_still}"
        if not path.exists():
            write_bag(path, self._drive(size, frames, 30, is_still), compressed="jpg")
        return path

    def reference_on(self, scene: str) -> tuple[Callable[[Sample], Any], float]:
        """The reference pipeline (SIFT, `stretch`) with its own map of a scene, and the CPU seconds that this took."""
        if scene not in self._references:
            from reference import Reference  # loads torch

            began = time.process_time()
            reference = Reference(open_sequence(self.surveys[scene], truth=True, depth=False))
            self._references[scene] = lambda sample: reference(sample.frame), time.process_time() - began
        return self._references[scene]
