from typing import Literal

from pydantic import Field

from duskloc.config.section import Section


class LocalizeConfig(Section):
    method: Literal["geometry", "place", "vlmsf"] = "geometry"
    """`geometry` solves for the pose; `place` and `vlmsf` answer with the pose of the most similar keyframe."""
    mode: Literal["single", "track"] = "track"
    """`single` takes each frame alone; `track` carries state between frames and uses odometry."""
    candidates: int = Field(20, ge=1, le=200)
    """Keyframes retrieved for a frame. With `geometry`, a hard frame looks through five times as many."""
    planar: bool = False
    """Keep the base on the map's floor: z, roll and pitch are zero. Needs the camera's mounting."""
