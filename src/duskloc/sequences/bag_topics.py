"""Which topic of a bag holds what. One candidate is taken unaided; several are listed."""

import logging

from duskloc.config.source import SourceConfig
from duskloc.errors import DusklocError
from duskloc.sequences.bag_file import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, BagFile, frame_of

log = logging.getLogger(__name__)


def named_topic(bag: BagFile, name: str, *types: str) -> str:
    """The topic that the user asked for, with or without its leading slash."""
    topics = bag.topics(*types)
    for topic in topics:
        if topic.lstrip("/") in (name.lstrip("/"), f"{name.lstrip('/')}/compressed"):
            return topic
    kind = types[0].rpartition("/")[2]
    raise DusklocError(f"{bag.path} has no {kind} messages on {name}; it has them on {', '.join(topics) or 'no topic'}")


def only_topic(bag: BagFile, candidates: list[str], role: str) -> str | None:
    candidates = [topic for topic in candidates if topic not in bag.foreign]
    if len(candidates) > 1:
        raise DusklocError(
            f"{bag.path} has several {role} topics; choose with --source.{role}-topic: {', '.join(candidates)}"
        )
    return candidates[0] if candidates else None


def camera_settings(bag: BagFile, config: SourceConfig) -> dict[str, SourceConfig]:
    """By image topic. Of several cameras, one that never sent an image is left out."""
    names = [name for name in map(str.strip, (config.image_topic or "").split(",")) if name]
    if not names:
        topic = only_topic(bag, _image_topics(bag, depth=False), "image")
        if topic is None:
            topics = ", ".join(sorted(bag.types)) or "none"
            raise DusklocError(f"{bag.path} has no camera images; its topics are {topics}")
        return {topic: config}
    silent = {_without_transport(topic).lstrip("/") for topic, count in bag.counts.items() if not count}
    silent -= {_without_transport(topic).lstrip("/") for topic in bag.types}
    dead = [name for name in names if _without_transport(name).lstrip("/") in silent]
    cameras = {}
    for name, settings in zip(names, config.per_camera(names), strict=True):
        if name in dead and len(dead) < len(names):
            log.warning("%s has no images on %s", bag.path, name)
        else:
            cameras[named_topic(bag, name, IMAGE, COMPRESSED_IMAGE)] = settings
    return cameras


def info_topic(bag: BagFile, config: SourceConfig, images: str, frame: str) -> str | None:
    """The one beside the images, as image_transport has it, or else the one in their frame."""
    if config.info_topic:
        return named_topic(bag, config.info_topic, CAMERA_INFO)
    topics = bag.topics(CAMERA_INFO)
    namespace, slash, _ = _without_transport(images).rpartition("/")
    if (beside := f"{namespace}{slash}camera_info") in topics:
        return beside
    return only_topic(bag, [topic for topic in topics if frame_of(bag.first(topic)) == frame], "info")


def depth_topic(bag: BagFile, config: SourceConfig, frame: str) -> str | None:
    """Depth in another frame is not registered to the images, and is left alone."""
    if config.depth_topic:
        return named_topic(bag, config.depth_topic, IMAGE, COMPRESSED_IMAGE)
    registered = [topic for topic in _image_topics(bag, depth=True) if frame_of(bag.first(topic)) == frame]
    return only_topic(bag, registered, "depth")


def _image_topics(bag: BagFile, depth: bool) -> list[str]:
    """A stream recorded both raw and compressed is one choice: the raw one."""
    topics = bag.topics(IMAGE, COMPRESSED_IMAGE)
    streams = [topic for topic in topics if _without_transport(topic) not in set(topics) - {topic}]
    return [topic for topic in streams if _is_depth(bag, topic) == depth]


def _without_transport(topic: str) -> str:
    return topic.removesuffix("/compressed").removesuffix("/compressedDepth")


def _is_depth(bag: BagFile, topic: str) -> bool:
    message = bag.first(topic)
    encoding = (message.encoding if bag.types[topic] == IMAGE else message.format).lower()
    return encoding.startswith("32fc1") or ("depth" in topic.lower() and encoding.startswith(("16uc1", "mono16")))
