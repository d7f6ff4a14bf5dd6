"""Which topic of a bag holds what. One candidate is taken unaided; several are listed."""

from duskloc.calibration import is_rectified
from duskloc.config.source import SourceConfig
from duskloc.errors import DusklocError
from duskloc.sequences.bag_file import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, BagFile, frame_of


def named_topic(bag: BagFile, name: str, *types: str) -> str:
    """The topic that the user asked for, with or without its leading slash."""
    topics = bag.topics(*types)
    for topic in topics:
        if topic.lstrip("/") in (name.lstrip("/"), f"{name.lstrip('/')}/compressed"):
            return topic
    kind = types[0].rpartition("/")[2]
    raise DusklocError(f"{bag.path} has no {kind} messages on {name}; it has them on {', '.join(topics) or 'no topic'}")


def only_topic(bag: BagFile, candidates: list[str], role: str) -> str | None:
    if len(candidates) > 1:
        raise DusklocError(
            f"{bag.path} has several {role} topics; choose with --source.{role}-topic: {', '.join(candidates)}"
        )
    return candidates[0] if candidates else None


def image_topic(bag: BagFile, config: SourceConfig) -> str:
    if config.image_topic:
        return named_topic(bag, config.image_topic, IMAGE, COMPRESSED_IMAGE)
    topic = only_topic(bag, _image_topics(bag, depth=False), "image")
    if topic is None:
        raise DusklocError(f"{bag.path} has no camera images; its topics are {', '.join(sorted(bag.types)) or 'none'}")
    return topic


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


def holds_rectified(config: SourceConfig, images: str) -> bool:
    return is_rectified(images) if config.rectified is None else config.rectified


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
