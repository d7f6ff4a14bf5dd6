"""The three stages in a row. The CLI, the Python interface and the single node all run this."""

from time import perf_counter

import numpy as np

from duskloc.config import Config
from duskloc.enhance import Enhancer
from duskloc.errors import DusklocError, require_type
from duskloc.features import Extractor
from duskloc.features.follow import Follower
from duskloc.geometry import Pose
from duskloc.localize import Localizer
from duskloc.maps import Map
from duskloc.process.runtime import limit_threads
from duskloc.types import Estimate, Frame

_LAST_ROW = np.array([0.0, 0, 0, 1])


class Pipeline:
    def __init__(self, map_: Map, config: Config | None = None) -> None:
        """Without `config`, it runs with the settings that the map was built with."""
        require_type(map_, Map, "a Map, from duskloc.Map.open(folder)")
        require_type(config, Config | None, "a Config, from duskloc.load_config(...)")
        self.config = config or map_.config
        self.enhance = Enhancer(self.config)
        self.extract = Extractor(self.config)
        self.follow = Follower(self.extract, self.config)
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
        for name, pose in ("odom_from_camera", odom_from_camera), ("base_from_camera", base_from_camera):
            if pose is not None and (np.shape(pose) != (4, 4) or np.abs(pose[3] - _LAST_ROW).max() > 1e-6):
                raise DusklocError(f"{name} is a 4×4 matrix whose last row is 0 0 0 1, or None")
        began = perf_counter()
        frame = self.enhance(frame, odom_from_camera)
        enhanced = perf_counter()
        features = self.follow(frame)
        extracted = perf_counter()
        estimate = self.localize(features, odom_from_camera, base_from_camera)
        ended = perf_counter()
        self.seconds = {"enhance": enhanced - began, "extract": extracted - enhanced, "localize": ended - extracted}
        return estimate
