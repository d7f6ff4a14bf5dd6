"""Hides parts of a map from the localizer, and asks it for the keyframes that were there."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree

from duskloc.config import Config, load_config
from duskloc.enhance import make_enhancer
from duskloc.geometry import separation, stance_of
from duskloc.localize import Localizer
from duskloc.mapping.describe import masked_extractor
from duskloc.mapping.parallel import for_one_thread, in_parallel
from duskloc.mapping.partners import split_into_blocks
from duskloc.mapping.passes import Passes
from duskloc.mapping.prune import with_keyframes
from duskloc.maps import Map
from duskloc.maps.index import PlaceIndex
from duskloc.process.progress import track
from duskloc.score import FINE, WRONG, is_wrong, within
from duskloc.types import Estimate, Features

PLACE_RADIUS = 1.0
_FOLDS = 8
_SURROUNDINGS = 2.5  # in stance
_STRAY_LANDMARKS = 5

Fold = tuple[np.ndarray, np.ndarray]  # the keyframes to localize, and a mask of those to hide


@dataclass(frozen=True)
class Trial:
    keyframe: int
    verdict: str  # fine, coarse, wrong or refused
    metres: float | None = None
    degrees: float | None = None
    reason: str = ""
    found_at: tuple[float, ...] | None = None


@dataclass(frozen=True)
class SelfTest:
    coverage: list[Trial] = field(default_factory=list)  # each without itself
    passes: list[Trial] = field(default_factory=list)  # without its whole pass, where another has been too
    look_alikes: list[Trial] = field(default_factory=list)  # those placed elsewhere without their surroundings


@dataclass(frozen=True)
class WeakPlace:
    position: tuple[float, ...]
    keyframes: list[int]
    reason: str


def self_test(map_: Map, count: int, config: Config | None = None) -> SelfTest:
    """For `count` keyframes spread over the map. It tests the map in the survey's light, not in darkness."""
    keyframes = evenly(len(map_), count)
    if map_.landmarks is None:
        return SelfTest(_retrieve(map_, keyframes))
    keyframes = np.array([k for k in keyframes if map_.survey.images[k]], int)
    if not len(keyframes):
        return SelfTest()
    alone = {"localize": {"mode": "single", "planar": False}}
    config = load_config("default", (config or map_.config).model_dump(), alone)
    described = in_parallel(_describer(map_, keyframes, config), track(keyframes, "Describing"), config.runtime.threads)
    features = dict(zip(keyframes, described, strict=True))

    def run(folds: Iterable[Fold], description: str) -> list[Trial]:
        trials = []
        for tested, hidden in track(list(folds), description):
            if hidden.all():
                trials += [Trial(int(k), "refused", reason="there is no other keyframe") for k in tested]
                continue
            localize = Localizer(with_keyframes(map_, ~hidden), config)
            trials += [_judge(map_, int(k), localize(features[k])) for k in tested]
        return sorted(trials, key=lambda trial: trial.keyframe)

    coverage = run(_one_by_one(len(map_), keyframes), "Testing keyframes")
    look_alikes = [t for t in run(_surroundings(map_, keyframes), "Seeking look-alikes") if t.verdict == "wrong"]
    distinct = np.setdiff1d(keyframes, [trial.keyframe for trial in look_alikes])  # a twin would pass for a bad pose
    return SelfTest(coverage, run(Passes(map_).folds(distinct), "Comparing passes"), look_alikes)


def weak_places(map_: Map, trials: list[Trial]) -> list[WeakPlace]:
    """Where trials were not fine."""
    return [
        WeakPlace(position, [t.keyframe for t in weak], weak[0].reason or _found_away(weak[0]))
        for position, weak in gather(map_, [trial for trial in trials if trial.verdict != "fine"])
    ]


def gather(map_: Map, trials: list[Trial]) -> list[tuple[tuple[float, ...], list[Trial]]]:
    """Into places, each with its position; the largest first."""
    positions = map_.map_from_cameras[[trial.keyframe for trial in trials], :3, 3]
    return [(tuple(positions[near].mean(0).tolist()), [trials[n] for n in near]) for near in clusters(positions)]


def clusters(positions: np.ndarray) -> list[np.ndarray]:
    """The rows of (N, 3) positions that lie together, the largest group first."""
    groups, free = [], np.ones(len(positions), bool)
    while free.any():
        near = free & (np.linalg.norm(positions - positions[free.argmax()], axis=1) <= PLACE_RADIUS)
        free &= ~near
        groups.append(np.flatnonzero(near))
    return sorted(groups, key=lambda group: -len(group))


def evenly(total: int, count: int) -> np.ndarray:
    return np.linspace(0, total - 1, min(count, total)).round().astype(int)


def _found_away(trial: Trial) -> str:
    return f"found {trial.metres:.2f} m and {trial.degrees:.0f}° away"


def _one_by_one(total: int, keyframes: np.ndarray) -> Iterable[Fold]:
    """Keyframes that are far apart in the survey are hidden together."""
    count = min(-(-_FOLDS * len(keyframes) // total), len(keyframes))
    return ((keyframes[first::count], np.isin(np.arange(total), keyframes[first::count])) for first in range(count))


def _surroundings(map_: Map, keyframes: np.ndarray) -> Iterable[Fold]:
    """One part of the building at a time, with all keyframes that stand near it or share its landmarks."""
    landmarks, stances = map_.landmarks, stance_of(map_.map_from_cameras)
    assert landmarks is not None
    for group in split_into_blocks(map_.map_from_cameras[keyframes], -(-len(keyframes) // _FOLDS)):
        is_seen = np.zeros(len(landmarks.ids), bool)
        is_seen[landmarks.seen_by_any(keyframes[group])] = True
        is_near = KDTree(stances[keyframes[group]]).query(stances)[0] < _SURROUNDINGS
        yield keyframes[group], is_near | (landmarks.count_seen(is_seen) > _STRAY_LANDMARKS)


def _judge(map_: Map, keyframe: int, estimate: Estimate) -> Trial:
    if (pose := estimate.map_from_camera) is None:
        return Trial(keyframe, "refused", reason=estimate.reason)
    metres, radians = separation(pose, map_.map_from_cameras[keyframe])
    degrees = np.degrees(radians)
    verdict = "fine" if within(metres, degrees, FINE) else "wrong" if is_wrong(metres, degrees) else "coarse"
    return Trial(keyframe, verdict, float(metres), float(degrees), found_at=tuple(pose[:3, 3].tolist()))


def _describer(map_: Map, keyframes: np.ndarray, config: Config) -> Callable[[int], Features]:
    survey = map_.survey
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
