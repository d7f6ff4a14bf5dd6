"""Keeps a map's older runs current: counts what a drive found and missed, and clears away what has been replaced."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from duskloc.geometry import stance_of
from duskloc.mapping.landmarks import FEWEST_A_KEYFRAME
from duskloc.mapping.prune import pruned
from duskloc.maps import Map
from duskloc.maps.manifest import Run
from duskloc.maps.reader import MapReader
from duskloc.maps.verdicts import VERDICTS, Verdicts
from duskloc.maps.writer import stage_arrays, stage_run

_STALE = 0.1  # the share of a keyframe's landmarks that has retired
_REPLACED_WITHIN = 0.5  # in stance
_WORTH_REWRITING = 0.1  # the share of a run's keyframes that has been replaced
_REMEMBERED_RUNS = 10  # an older one loses its verdicts and, if it holds no keyframe, its files and changes


def brought_up_to_date(map_: Map, reader: MapReader, verdicts: Verdicts, scratch: Path) -> tuple[list[Run], list[Run]]:
    """The runs without their replaced keyframes: as they are, for the undo copy, and with the new counts.

    Clearing both alike lets them share their large files.
    """
    stored = reader.landmarks()
    assert stored is not None
    counts = _counted(stored.counts[:], stored.ids[:], [verdicts])
    is_replaced, numbers = _replaced(map_, np.diff(stored.offsets)), map_.run_numbers()
    before, after, starts = [], [], np.cumsum([0, *reader.landmark_counts()])
    for place, run in enumerate(map_.runs):
        # A run of format 1 counts as solved from now on, as the new one depends on where it is.
        run = run.model_copy(update={"doubt": run.doubt or tuple(stored.doubt.tolist())})
        rows = slice(*starts[place : place + 2])
        own, is_touched = counts[rows], not np.array_equal(counts[rows], stored.counts[rows])
        if run.keyframes and (gone := is_replaced[numbers == run.number]).mean() >= _WORTH_REWRITING:
            part = pruned(as_stored(reader, run), ~gone, scratch)
            assert part.landmarks is not None
            own = own[np.isin(stored.ids[rows], part.landmarks.ids[:])]
            run = stage_run(part, run, reader.folder)
        before.append(run)
        if is_touched and run.keyframes:
            run = stage_arrays({"landmarks.counts": own}, run, reader.folder)
        if place < len(map_.runs) - _REMEMBERED_RUNS:
            parts = {name: part for name, part in run.parts.items() if not name.startswith(VERDICTS)}
            run = run.model_copy(update={"parts": parts} | ({} if run.keyframes else {"files": [], "changes": []}))
        after.append(run)
    return before, after


def without_run(reader: MapReader, gone: Run) -> list[Run]:
    """The other runs, with their landmarks counted as if that one had never been added."""
    others = [run for run in reader.manifest.runs if run.number != gone.number]
    said = {run.number: verdicts for run in reader.manifest.runs if (verdicts := reader.verdicts(run))}

    def recounted(run: Run) -> Run:
        if not run.keyframes or not (stored := reader.only(run).landmarks()):
            return run
        ids, old = stored.ids[:], stored.counts[:]
        with_it = _counted(np.zeros_like(old), ids, said.values())
        without = _counted(np.zeros_like(old), ids, (said[number] for number in said if number != gone.number))
        if np.array_equal(with_it, without):
            return run
        counts = (old.astype(np.int16) - with_it + without).clip(0, 255).astype(np.uint8)
        return stage_arrays({"landmarks.counts": counts}, run, reader.folder)

    return list(map(recounted, others)) if gone.number in said else others


def as_stored(reader: MapReader, run: Run) -> Map:
    """One run as a map, whose keyframes still see the retired landmarks."""
    alone = reader.only(run)
    return replace(Map.read(alone), landmarks=alone.landmarks())


def _counted(counts: np.ndarray, ids: np.ndarray, runs: Iterable[Verdicts]) -> np.ndarray:
    """`Landmarks.counts` after these runs' verdicts."""
    counts = counts.copy()
    for verdicts in runs:
        found, missed = np.isin(ids, verdicts.found), np.isin(ids, verdicts.missed)
        counts[found, 0], counts[found, 1] = np.minimum(counts[found, 0], 254) + 1, 0
        counts[missed, 1] += 1
    return counts


def _replaced(map_: Map, once_seen: np.ndarray) -> np.ndarray:
    """A mask of the keyframes whose view has changed, where a later or a sound one stands by or nothing is left."""
    assert map_.landmarks is not None
    still_seen, numbers = np.diff(map_.landmarks.offsets), map_.run_numbers()
    is_stale, tree = still_seen < (1 - _STALE) * once_seen, cKDTree(stance_of(map_.map_from_cameras))
    is_replaced = is_stale.copy()
    for keyframe in np.flatnonzero(is_replaced & (still_seen >= FEWEST_A_KEYFRAME)):
        near = tree.query_ball_point(tree.data[keyframe], _REPLACED_WITHIN)
        is_replaced[keyframe] = numbers[near].max() > numbers[keyframe] or not is_stale[near].all()
    return is_replaced & ~is_replaced.all()
