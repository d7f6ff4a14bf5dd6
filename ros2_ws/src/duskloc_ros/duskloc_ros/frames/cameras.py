"""What the parameters say of each of the robot's cameras."""

from typing import NamedTuple

from rclpy.node import Node

from duskloc.calibration import Calibration, is_rectified, require_one_each
from duskloc.config import Config
from duskloc.config.source import SourceConfig
from duskloc.errors import DusklocError
from duskloc_ros.settings import StageSettings, listed


class CameraSetup(NamedTuple):
    name: str  # as in `Frame.camera_name`
    topic: str
    info_topic: str
    frame_id: str | None
    calibration: Calibration | None  # from a file
    rectified: bool
    stereo_frame: str | None


def read_calibration(source: SourceConfig, topic: str | None = None) -> Calibration | None:
    file = source.calibration
    return Calibration.from_file(file.expanduser(), source.camera or topic) if file else None


def read_cameras(node: Node, settings: StageSettings, config: Config) -> list[CameraSetup]:
    if not all(names := listed(settings.image_topic)):
        raise DusklocError("bad parameter image_topic: the list has an empty name")
    topics = [node.resolve_topic_name(name) for name in names]
    frame_ids = settings.camera_frame_id or config.source.camera_frame_id
    sources = config.source.model_copy(update={"info_topic": settings.camera_info_topic, "camera_frame_id": frame_ids})
    cameras = [
        CameraSetup(
            topic if len(topics) > 1 else "",
            topic,
            node.resolve_topic_name(
                source.info_topic or f"{topic.removesuffix('/compressed').rpartition('/')[0]}/camera_info"
            ),
            source.camera_frame_id,
            read_calibration(source, topic),
            is_rectified(topic) if source.rectified is None else source.rectified,
            source.stereo_frame,
        )
        for topic, source in zip(topics, sources.per_camera(topics), strict=True)
    ]
    if config.source.calibration and "," not in str(config.source.calibration):
        require_one_each(config.source.calibration.expanduser(), len(cameras))
    infos = [camera.info_topic for camera in cameras if not camera.calibration]
    if len(set(topics)) < len(topics) or len(set(infos)) < len(infos):
        raise DusklocError("two cameras share a topic: image_topic and camera_info_topic need another one for each")
    return cameras
