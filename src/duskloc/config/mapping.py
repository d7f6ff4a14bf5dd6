from pydantic import Field

from duskloc.config.section import Section


class MappingConfig(Section):
    keyframe_distance: float = Field(0.05, ge=0, le=100)
    """Metres that the camera moves before another keyframe is taken. 0 keeps every frame."""
    keyframe_angle: float = Field(5.0, ge=0, le=180)
    """Degrees that the camera turns before another keyframe is taken."""
    refine_poses: bool = True
    """Mend the given poses and the calibration by the images. If off, their faults are only named."""
