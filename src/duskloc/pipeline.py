"""The three stages in a row. The CLI, the Python interface and the single node all run this."""

from time import perf_counter

from duskloc.config import Config
from duskloc.enhance import Enhancer
from duskloc.errors import DusklocError
from duskloc.features import Extractor
from duskloc.geometry import Pose
from duskloc.localize import Localizer
from duskloc.maps import Map
from duskloc.runtime import limit_threads
from duskloc.types import Estimate, Frame


class Pipeline:
    def __init__(self, map_: Map, config: Config | None = None) -> None:
        """Without `config`, it runs with the settings that the map was built with."""
        if not isinstance(map_, Map):
            raise DusklocError(f"Pipeline takes a Map, not {type(map_).__name__}: pass duskloc.Map.open(folder)")
        if not isinstance(config, Config | None):
            raise DusklocError(f"Pipeline takes a Config, not {type(config).__name__}: pass duskloc.load_config(...)")
        self.config = config or map_.config
        self.enhance = Enhancer(self.config)
        self.extract = Extractor(self.config)
        map_.require(self.extract.identity)
        self.localize = Localizer(map_, self.config)
        self.seconds: dict[str, float] = {}  # what each stage took on the last frame
        limit_threads(self.config.runtime.threads)

    def __call__(
        self, frame: Frame, odom_from_camera: Pose | None = None, base_from_camera: Pose | None = None
    ) -> Estimate:
        if not isinstance(frame, Frame):
            hint = "a sample whose image cannot be read has none" if frame is None else "wrap it in duskloc.Frame"
            raise DusklocError(f"the pipeline takes a Frame, not {type(frame).__name__}: {hint}")
        began = perf_counter()
        frame = self.enhance(frame, odom_from_camera)
        enhanced = perf_counter()
        features = self.extract(frame)
        extracted = perf_counter()
        estimate = self.localize(features, odom_from_camera, base_from_camera)
        ended = perf_counter()
        self.seconds = {"enhance": enhanced - began, "extract": extracted - enhanced, "localize": ended - extracted}
        return estimate
