"""An occupancy grid as Nav2's map_server saves it, to draw trajectories on."""

from dataclasses import dataclass
from math import isfinite
from pathlib import Path

import numpy as np

from duskloc.errors import DusklocError
from duskloc.files.images import read_image, to_grey, to_uint8
from duskloc.files.textfiles import read_yaml


@dataclass(frozen=True, eq=False)
class Grid:
    image: np.ndarray  # (H, W) uint8, black where occupied; its last row lies on the origin
    resolution: float  # metres a cell
    origin: tuple[float, float, float]  # x, y and yaw of the lower-left corner in the map

    @classmethod
    def from_file(cls, path: Path) -> "Grid":
        content = {key.lower(): value for key, value in read_yaml(path).items()}
        try:
            file, resolution = path.parent / content["image"], float(content["resolution"])
            x, y, yaw = map(float, content["origin"])
            is_negated = content.get("negate", "0").lower() in ("1", "true")
            if not (isfinite(resolution + x + y + yaw) and resolution > 0):
                raise ValueError
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise DusklocError(
                f"{path} is not an occupancy grid: it needs image, a resolution above zero and origin [x, y, yaw]"
            ) from error
        image = to_uint8(to_grey(read_image(file)))
        return cls(255 - image if is_negated else image, resolution, (x, y, yaw))
