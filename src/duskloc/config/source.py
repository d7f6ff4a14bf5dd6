from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from duskloc.config.section import Section
from duskloc.errors import DusklocError

_PER_CAMERA = ("calibration", "camera", "info_topic", "depth_topic", "camera_frame_id")


class SourceConfig(Section):
    calibration: Path | None = None
    """A ROS or Kalibr calibration file to use in place of the recording's own."""
    camera: str | None = None
    """Which camera of a Kalibr chain or a EuRoC folder, such as `cam1`."""
    rectified: bool | None = None
    """The images are already undistorted. By default they are when their topic's name says `rect`."""
    stereo_frame: Literal["own", "first", "rectified"] | None = None
    """The optical frame that a stereo camera's poses are of: its own, the first camera's, or the rectified view's."""
    time_offset: float = Field(0.0, gt=-(2**32), lt=2**32)
    """Seconds added to the images' stamps, to bring them onto the clock of the poses and the odometry."""
    mounting: tuple[float, float, float, float, float, float] | None = None
    """The camera on the base: x y z roll pitch yaw, in metres and radians. All zero looks straight ahead."""
    trajectory: Path | None = None
    """A file of stamped poses in the map, to use in place of the recording's own."""
    poses_of: Literal["camera", "base"] = "camera"
    """Whose the full poses in a file are: the optical frame's or the base's. `x, y, yaw` is always the base's."""
    max_gap: float = Field(0.5, ge=0)
    """Poses further apart than this many seconds are not interpolated between."""
    rate: float = Field(1.0, gt=0, le=1000)
    """Frames a second of images that have no stamps."""
    video_start: float | None = Field(None, ge=0, lt=2**32)
    """The time of a video's first frame on its trajectory's clock, in seconds."""
    depth_scale: float = Field(5000.0, gt=0)
    """Units to a metre in depth files: 5000 in the TUM layout, 1000 for millimetres."""
    image_topic: str | None = None
    """A bag's image topic, or several with commas between them. Needed only when it has several."""
    info_topic: str | None = None
    """A bag's CameraInfo topic. By default, the one beside the image topic."""
    depth_topic: str | None = None
    """A bag's depth topic, registered to the images. By default, one in the images' own frame."""
    pose_topic: str | None = None
    """A pose or odometry topic with the poses in the map. By default they come from TF."""
    odom_topic: str | None = None
    """An odometry topic. By default odometry comes from TF, or else from the only such topic."""
    tf_topic: str | None = None
    """A bag's TF topic, where it holds several robots'. By default, the one in the camera's namespace."""
    global_frame_id: str = "map"
    """A bag's map frame."""
    odom_frame_id: str = "odom"
    """A bag's odometry frame."""
    base_frame_id: str = "base_link"
    """A bag's base frame."""
    camera_frame_id: str | None = None
    """A bag's optical frame. By default, the one in the images' headers."""

    @field_validator("image_topic", *_PER_CAMERA, mode="before")
    @classmethod
    def _join(cls, value: Any) -> Any:
        return ",".join(map(str, value)) if isinstance(value, list | tuple) else value

    def per_camera(self, topics: Sequence[str]) -> list["SourceConfig"]:
        """The settings of each of a robot's cameras. One calibration file may hold them all."""
        if len(topics) == 1:
            return [self.model_copy(update={"image_topic": topics[0]})]
        if self.mounting is not None:
            raise DusklocError("source.mounting places one camera; several are placed by TF")
        cameras = [self.model_dump() | {"image_topic": topic} for topic in topics]
        for name in _PER_CAMERA:
            values = [value.strip() or None for value in str(getattr(self, name) or "").split(",")]
            if len(values) == 1 and (values[0] is None or name == "calibration"):
                continue
            if len(values) != len(topics):
                raise DusklocError(f"source.{name} needs a value for each of the {len(topics)} cameras, with commas")
            cameras = [camera | {name: value} for camera, value in zip(cameras, values, strict=True)]
        return [SourceConfig(**camera) for camera in cameras]
