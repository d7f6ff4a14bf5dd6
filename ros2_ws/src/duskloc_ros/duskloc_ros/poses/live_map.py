"""The map in a folder that may change while the robot runs. Each version loads beside the one in use."""

from collections.abc import Callable
from threading import Event, Thread
from typing import NamedTuple

from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.localize import Localizer
from duskloc.maps import Map
from duskloc.maps.manifest import MANIFEST
from duskloc_ros.core.wiring import Wiring
from duskloc_ros.settings import StageSettings

PERIOD, RETRY = 1.0, 5.0  # seconds between looks at the folder, and after a version that does not load


class Version(NamedTuple):
    map: Map
    localizer: Localizer


class LiveMap:
    def __init__(self, map_: Map | None, settings: StageSettings, config: Config) -> None:
        if map_ is None or settings.map is None:
            raise DusklocError("the parameter `map` must name a map's folder; `duskloc map build` makes one")
        self._folder, self._config = settings.map.expanduser(), config
        self._mark = self._read_mark()
        self.newest = Version(map_, Localizer(map_, config))

    def watch(self, wiring: Wiring, on_other_frame: Callable[[], None]) -> None:
        """`on_other_frame` is called when the folder comes to hold a map in which the old poses mean nothing."""
        stop = Event()

        def look() -> None:
            fault = ""
            while not stop.wait(RETRY if fault else PERIOD):
                before = self.newest.map
                try:
                    self._load_if_changed()
                    fault = ""
                except Exception as error:  # a folder that is being copied can hold anything
                    fault = f"the map has changed, but the old one stays in use: {error}"
                if self.newest.map.identity != before.identity:
                    on_other_frame()
                self._report(wiring, fault)

        self._report(wiring, "")
        thread = Thread(target=look, daemon=True)
        thread.start()
        wiring.callback(thread.join)
        wiring.callback(stop.set)

    def _read_mark(self) -> tuple[int, ...]:
        """Every change of a map ends with a new manifest."""
        status = (self._folder / MANIFEST).stat()
        return status.st_ino, status.st_mtime_ns, status.st_size

    def _load_if_changed(self) -> None:
        if (mark := self._read_mark()) == self._mark:
            return
        map_ = Map.open(self._folder, verify=True)
        if map_.extractor != self.newest.map.extractor:
            raise DusklocError("it was rebuilt for other features, so restart the nodes")
        self.newest, self._mark = Version(map_, Localizer(map_, self._config)), mark

    def _report(self, wiring: Wiring, fault: str) -> None:
        wiring.health.set(map=self._folder, keyframes=len(self.newest.map), runs=len(self.newest.map.runs))
        wiring.health.problem("map", fault)
