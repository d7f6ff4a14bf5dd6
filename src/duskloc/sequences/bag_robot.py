"""Which robot of a bag a camera is on. Each may have its own /robot/tf, with the same frame names as the others."""

import logging
from itertools import combinations

from duskloc.config.source import SourceConfig
from duskloc.errors import DusklocError
from duskloc.sequences.bag_file import TF_TYPES, BagFile
from duskloc.sequences.bag_topics import named_topic

log = logging.getLogger(__name__)


def foreign_topics(bag: BagFile, config: SourceConfig, cameras: list[str]) -> set[str]:
    """The topics of other robots, TF among them."""
    sources = {_source(topic) for topic in bag.topics(*TF_TYPES)}
    if config.tf_topic:
        ours = {_source(named_topic(bag, name.strip(), *TF_TYPES)) for name in config.tf_topic.split(",")}
    else:
        ours = _choose(bag, sources, cameras) if len(sources) > 1 else sources
        if ours != sources or (ours and not _home(cameras[0], ours)):
            log.info("of the TF on %s, this robot's is %s", ", ".join(sorted(sources)), ", ".join(sorted(ours)))
    theirs = sources - ours
    if not theirs:
        return set()
    homes = {_home(camera, sources) for camera in cameras}
    strangers = {topic for topic in bag.types if _home(topic, sources) in theirs - homes}
    return {
        topic
        for topic in bag.types
        if (_source(topic) in theirs if bag.types[topic] in TF_TYPES else topic in strangers)
    }


def _choose(bag: BagFile, sources: set[str], cameras: list[str]) -> set[str]:
    """The TF of the cameras' namespace, and any other that is no neighbour's and places none of the same frames."""
    home = max((_home(camera, sources) for camera in cameras), key=len)
    placed: dict[str, set[str]] = {source: set() for source in {"", *sources}}
    for topic, _, message in bag.messages(*bag.topics(*TF_TYPES)):
        placed[_source(topic)].update(each.child_frame_id.lstrip("/") for each in getattr(message, "transforms", ()))
    above = {source for source in sources if _namespace(home) == "/" or _namespace(home).startswith(_namespace(source))}
    ours = {source for source in above if source == home or not placed[source] & placed[home]}
    ours |= {_home(camera, sources) for camera in cameras} - {""}
    if any(placed[one] & placed[other] for one, other in combinations(ours, 2)):
        raise DusklocError(
            f"{bag.path} has several robots' TF, with the same frames; choose with --source.tf-topic: "
            + ", ".join(sorted(ours))
        )
    return ours


def _source(topic: str) -> str:
    """/tf and /tf_static are one."""
    return topic.replace("tf_static", "tf")


def _namespace(topic: str) -> str:
    return f"/{topic.lstrip('/')}".rpartition("/")[0] + "/"


def _home(topic: str, sources: set[str]) -> str:
    """The TF of the nearest namespace above a topic. Empty without one."""
    above = [source for source in sources if source.endswith("tf") and _namespace(topic).startswith(_namespace(source))]
    return max(sorted(above), key=lambda source: len(_namespace(source)), default="")
