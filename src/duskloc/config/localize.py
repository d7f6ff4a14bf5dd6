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
    """Keep the base upright, at the height that TF or the survey gives it. Needs the camera's mounting."""
    precision: float = Field(0.15, gt=0, le=2)
    """Metres of standard deviation past which a pose is not published."""
    turn_precision: float = Field(4.0, gt=0, le=45)
    """Degrees of standard deviation past which a pose is not published."""
    odometry_noise: float = Field(0.02, gt=0, le=1)
    """Metres of random error in the odometry after one metre. Its scale and veer are learned."""
    odometry_turn_noise: float = Field(0.8, gt=0, le=45)
    """Degrees of random error in the odometry after one metre."""

    @property
    def is_tracking(self) -> bool:
        return self.mode == "track" and self.method == "geometry"
