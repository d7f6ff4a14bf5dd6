"""Leave-one-out: can the rest of the map find each keyframe?"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from duskloc.config import Config
from duskloc.enhance import make_enhancer
from duskloc.geometry import separation
from duskloc.localize.geometric import GeometricLocator
from duskloc.mapping.describe import masked_extractor
from duskloc.mapping.parallel import for_one_thread, in_parallel
from duskloc.maps import Map
from duskloc.maps.index import PlaceIndex
from duskloc.maps.survey import Survey
from duskloc.progress import track
from duskloc.score import FINE, WRONG, is_wrong, within
from duskloc.types import Features

WEAK_PLACE_RADIUS = 1.0


@dataclass(frozen=True)
class Trial:
    keyframe: int
    verdict: str  # fine, coarse, wrong or refused
    metres: float | None = None
    degrees: float | None = None
    reason: str = ""


@dataclass(frozen=True)
class WeakPlace:
    position: tuple[float, ...]
    keyframes: list[int]
    reason: str


def self_test(map_: Map, count: int, config: Config | None = None) -> list[Trial]:
    """For `count` keyframes spread over the map. It tests coverage and texture in the survey's light, not darkness."""
    keyframes = evenly(len(map_), count)
    if map_.landmarks is None:
        return _retrieve(map_, keyframes)
    return relocalize(map_, map_.survey, keyframes, config or map_.config)


def relocalize(map_: Map, survey: Survey, keyframes: np.ndarray, config: Config) -> list[Trial]:
    """Localizes keyframes of a survey that begins with the map's own, each without itself."""
    locate, trials = GeometricLocator(map_, config), []
    described = in_parallel(_describer(map_, survey, keyframes, config), keyframes.tolist(), config.runtime.threads)
    for keyframe, features in zip(track(keyframes.tolist(), "Testing keyframes"), described, strict=True):
        is_own = keyframe < len(map_)
        fix = locate(features, exclude=keyframe if is_own else None)
        if isinstance(fix, str):
            trials.append(Trial(keyframe, "refused", reason=fix))
            continue
        metres, radians = separation(fix.map_from_camera, (map_ if is_own else survey).map_from_cameras[keyframe])
        degrees = np.degrees(radians)
        verdict = "fine" if within(metres, degrees, FINE) else "wrong" if is_wrong(metres, degrees) else "coarse"
        trials.append(Trial(keyframe, verdict, float(metres), float(degrees)))
    return trials


def weak_places(map_: Map, trials: list[Trial]) -> list[WeakPlace]:
    """The trials that were not fine, gathered by position, largest group first."""
    weak = [trial for trial in trials if trial.verdict != "fine"]
    positions = map_.map_from_cameras[[trial.keyframe for trial in weak], :3, 3]
    places, free = [], np.ones(len(weak), bool)
    while free.any():
        first = int(free.argmax())
        near = free & (np.linalg.norm(positions - positions[first], axis=1) <= WEAK_PLACE_RADIUS)
        free &= ~near
        reason = weak[first].reason or f"found {weak[first].metres:.2f} m and {weak[first].degrees:.0f}° away"
        keyframes = [weak[number].keyframe for number in np.flatnonzero(near)]
        places.append(WeakPlace(tuple(positions[near].mean(axis=0).tolist()), keyframes, reason))
    return sorted(places, key=lambda place: -len(place.keyframes))


def evenly(total: int, count: int) -> np.ndarray:
    return np.linspace(0, total - 1, min(count, total)).round().astype(int)


def _describer(map_: Map, survey: Survey, keyframes: np.ndarray, config: Config) -> Callable[[int], Features]:
    config = for_one_thread(config)
    enhance = make_enhancer(config)
    extractors = {mask: masked_extractor(config, mask) for mask in {survey.rigs[k].mask for k in keyframes}}
    for extractor in extractors.values():
        map_.require(extractor.identity)
    return lambda k: extractors[survey.rigs[k].mask](enhance(survey.frame(k)))


def _retrieve(map_: Map, keyframes: np.ndarray) -> list[Trial]:
    """With no landmarks, a keyframe is fine when the most similar other one is from its own spot or one next to it."""
    index, poses, trials = PlaceIndex(map_.places), map_.map_from_cameras, []
    spots = KDTree(np.unique(poses[:, :3, 3].round(1), axis=0))
    for keyframe in keyframes.tolist():
        others = [other for other in index.search(map_.places[keyframe], 2)[0] if other != keyframe]
        if not others:
            trials.append(Trial(keyframe, "refused", reason="there is no other keyframe"))
            continue
        metres, radians = separation(poses[others[0]], poses[keyframe])
        next_spot = spots.query(poses[keyframe, :3, 3], k=2)[0][1]
        verdict = "fine" if metres <= max(WRONG[0], 2 * next_spot) else "wrong"
        trials.append(Trial(keyframe, verdict, float(metres), float(np.degrees(radians))))
    return trials
