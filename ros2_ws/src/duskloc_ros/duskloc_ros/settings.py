"""The nodes' own parameters. Those of `duskloc.Config` join them under their dotted names."""

from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from duskloc.config import Config
from duskloc.config.section import Section

# The rest of `source` is about recordings, and `mapping` about building maps.
STAGE_SECTIONS = (
    *(f"{name}." for name in Config.model_fields if name not in ("source", "mapping")),
    *("source.calibration", "source.camera", "source.rectified", "source.stereo_frame", "source.mounting"),
)


def listed(names: str | None) -> list[str]:
    """A setting that has a value for each camera holds them with commas between."""
    return [name.strip() for name in names.split(",")] if names else []


class NodeSettings(Section):
    autostart: bool = True
    """Configure and activate at start-up. False leaves that to a lifecycle manager."""
    odom_frame_id: str = Field("odom", min_length=1)
    """The odometry's frame. On a robot without odometry, give the base's frame, and TF gets `map → base`."""
    base_frame_id: str = Field("base_link", min_length=1)
    """The robot's body, whose pose is published."""


class InitialPose(Section):
    x: float = 0.0
    """Metres."""
    y: float = 0.0
    """Metres."""
    z: float = 0.0
    """Metres."""
    yaw: float = 0.0
    """Radians."""


class Record(Section):
    folder: Path | None = None
    """Record the frames worth learning from into this folder, for `duskloc map add`."""
    megabytes: float = Field(1000.0, gt=0)
    """The most that the folder may hold. Recording pauses there, and deletes nothing."""


class StageSettings(NodeSettings):
    """One set for all stages, so that one YAML file serves the separate nodes and the single one."""

    map: Path | None = None
    """The map's folder. The enhancement and feature nodes only take their settings from it, and can do without."""
    preset: str | None = None
    """A named set of settings in place of the map's own."""
    image_topic: str = Field("camera/image_raw", min_length=1)
    """`Image` or `CompressedImage`; a list for several cameras. If only `/compressed` is published, that is used."""
    reliable_images: bool = False
    """Subscribe reliably from the start. Otherwise the QoS is sensor data, until images are seen to be lost."""
    camera_info_topic: str | None = None
    """One for each camera. By default, `camera_info` beside the image topic."""
    camera_frame_id: str | None = None
    """Each camera's optical frame, for drivers whose images name another or none."""
    time_offset: float = Field(0.0, ge=-86400, le=86400)
    """Seconds added to each image's stamp to give its capture time on the odometry's clock."""
    global_frame_id: str = Field("map", min_length=1)
    """The map's frame."""
    odom_topic: str | None = None
    """An `Odometry` topic to use in place of the odometry on TF."""
    odom_timeout: float = Field(0.1, ge=0, le=10)
    """Seconds that an image waits for the odometry to reach its stamp."""
    tf_broadcast: bool = True
    """Publish `map → odom`."""
    filter_topic: str | None = None
    """An EKF's `Odometry` in the map's frame. `map → odom` follows it while the pose can be trusted and both agree."""
    transform_tolerance: float = Field(1.0, ge=0, le=60)
    """Seconds by which `map → odom` is dated ahead."""
    tf_rate: float = Field(20.0, gt=0, le=200)
    """How often `map → odom` is published, in Hz."""
    blind_distance: float = Field(1.0, gt=0)
    """Metres that the robot may travel while no images arrive before `map → odom` stops. A quarter turn does too."""
    answer_as_amcl: bool = False
    """Serve `amcl/get_state`, which Nav2's `BasicNavigator` waits for."""
    set_initial_pose: bool = False
    """Start from `initial_pose`, the base in the map, and not from the saved pose."""
    initial_pose: InitialPose = InitialPose()
    save_pose: bool = True
    """Save the pose while running, and start from it the next time."""
    saved_pose_file: Path | None = None
    """By default `$ROS_HOME/duskloc/NAMESPACE/pose.json`."""
    record: Record = Record()

    @field_validator("image_topic", "camera_info_topic", "camera_frame_id", mode="before")
    @classmethod
    def _join(cls, value: Any) -> Any:
        return ",".join(map(str, value)) if isinstance(value, list | tuple) else value


class CameraSettings(NodeSettings):
    device: Path = Path("/dev/video0")
    """A V4L2 device. A name under `/dev/v4l/by-id` survives being plugged in again."""
    frame_id: str = Field("camera_optical", min_length=1)
    """The optical frame that the images name."""
    width: int = Field(640, ge=16, le=8192)
    """Pixels asked of the device."""
    height: int = Field(480, ge=16, le=8192)
    """Pixels asked of the device."""
    fps: float = Field(30.0, gt=0, le=1000)
    """Frames a second asked of the device."""
    pixel_format: str | None = Field(None, min_length=4, max_length=4)
    """A FourCC such as `YUYV` or `MJPG`; by default the driver's choice."""
    exposure_ms: float | None = Field(None, gt=0, le=10000)
    """A fixed exposure; by default it is automatic."""
    gain: int | None = Field(None, ge=0)
    """In the device's own units; by default it is left alone."""
    recording: Path | None = None
    """A bag, video or image folder to play in place of the device, with its odometry and mounting."""
    rate: float = Field(1.0, ge=0, le=1000)
    """Playing speed. At 0 each image waits for the localizer's answer to the last, so none is dropped."""
    loop: bool = False
    """Play the recording for ever. Otherwise the node exits at its end."""
    clock: bool = False
    """Keep the recording's stamps and publish `/clock`. Otherwise images are stamped as they are played."""
    wait_for_localizer: bool = False
    """Start playing once every stage is active."""
