"""Where the building has changed, with a picture from before and one from after."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from duskloc.geometry import invert, transform
from duskloc.mapping.compare import Glance
from duskloc.mapping.plan import save_marked
from duskloc.mapping.selftest import PLACE_RADIUS, clusters
from duskloc.maps import Map
from duskloc.maps.manifest import ChangedPlace

_FEWEST_LANDMARKS = 25
_SIGHTLINES = 0.12  # the standard deviation of their directions: more than one person can block
_PICTURED = 12


def changed_places(map_: Map, missed: np.ndarray, glances: Sequence[Glance]) -> list[tuple[np.ndarray, int, int, int]]:
    """Where landmarks are now known to be gone, the largest place first.

    Each is its position, its number of landmarks, and the keyframes of the map and of the drive that show it best.
    """
    landmarks, places = map_.landmarks, []
    assert landmarks is not None
    missed = missed[_are_gone(map_, missed, glances)]
    known = [place.position for _, place in map_.changes()]
    positions, is_missed = landmarks.positions.take(missed, 0), np.zeros(len(landmarks.ids), bool)
    is_missed[missed] = True
    seeing = np.flatnonzero(landmarks.count_seen(is_missed)).tolist()
    for group in clusters(positions):
        if len(group) < _FEWEST_LANDMARKS:
            break
        position = np.median(positions[group], axis=0)
        if any(np.linalg.norm(position - other) < PLACE_RADIUS for other in known):
            continue
        is_missed[missed], is_missed[missed[group]] = False, True
        before = seeing[np.argmax([is_missed[landmarks.seen_by(keyframe)].sum() for keyframe in seeing])]
        after = np.argmax([is_missed[glance.missed].sum() for glance in glances])
        places.append((position, len(group), int(before), int(after)))
    return places


def draw_changes(map_: Map, path: Path) -> None:
    """A row for each of the map's `changes`, numbered as on the plan."""
    from matplotlib.figure import Figure

    places = [place for _, place in map_.changes()][:_PICTURED]
    figure = Figure(figsize=(8, 0.5 + 3.2 * len(places)), dpi=100, layout="constrained")
    figure.suptitle("Changed places" if places else "No change has been seen")
    rows = list(figure.subplots(len(places), 2, squeeze=False)) if places else []
    for number, (place, row) in enumerate(zip(places, rows, strict=True), 1):
        for panel, when, picture in zip(row, ("before", "after"), (place.before, place.after), strict=True):
            panel.set_axis_off()
            if (keyframe := _pictured_keyframe(map_, *picture)) is None:
                panel.set_title(f"C{number} {when}: no longer in the map")
                continue
            panel.set_title(f"C{number} {when}")
            image = map_.image(keyframe)
            panel.imshow(cv2.cvtColor(image, cv2.COLOR_BGR2RGB if image.ndim == 3 else cv2.COLOR_GRAY2RGB))
            ring = {"color": "#e6007e", "fillstyle": "none", "markersize": 60, "scalex": False, "scaley": False}
            panel.plot(*_pixel_of(place, map_, keyframe).T, "o", **ring)
    save_marked(figure, path)


def _are_gone(map_: Map, missed: np.ndarray, glances: Sequence[Glance]) -> np.ndarray:
    """A mask of those that were known to last, and are missed from many sides or by a second drive."""
    landmarks = map_.landmarks
    assert landmarks is not None
    finds, misses = landmarks.counts.take(missed, 0).T
    directions, witnesses = np.zeros((len(missed), 3)), np.zeros(len(missed))
    for glance in glances:
        rows = missed.searchsorted(np.intersect1d(glance.missed, missed))
        sightlines = glance.position - landmarks.positions.take(missed[rows], 0)
        directions[rows] += sightlines / np.linalg.norm(sightlines, axis=1, keepdims=True)
        witnesses[rows] += 1
    is_plain = 1 - (directions**2).sum(1) / witnesses**2 > _SIGHTLINES**2
    is_surveyed = missed <= landmarks.seen[: landmarks.offsets[map_.runs[0].keyframes]].max(initial=-1)
    return (is_surveyed | (finds > 0)) & ((misses == 1) | ((misses == 0) & is_plain))


def _pictured_keyframe(map_: Map, run: int, stamp: int) -> int | None:
    keyframes = np.flatnonzero((map_.run_numbers() == run) & (map_.survey.stamps == stamp)).tolist()
    return next((keyframe for keyframe in keyframes if map_.survey.images[keyframe]), None)


def _pixel_of(place: ChangedPlace, map_: Map, keyframe: int) -> np.ndarray:
    camera = map_.camera(keyframe)
    in_camera = transform(invert(map_.map_from_cameras[keyframe]), np.array([place.position]))
    return camera.project(in_camera) if camera else np.zeros((0, 2))
