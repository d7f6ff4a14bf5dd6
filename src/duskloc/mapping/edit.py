"""Takes runs and regions out of a map, takes a change back, and exports a map."""

import shutil
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from duskloc.errors import DusklocError, as_path
from duskloc.mapping.build import changing
from duskloc.mapping.prune import pruned
from duskloc.mapping.solve.write import TRAJECTORY_FILE
from duskloc.mapping.upkeep import as_stored, without_run
from duskloc.maps import Map
from duskloc.maps.manifest import RUNS, Manifest, Run
from duskloc.maps.reader import MapReader
from duskloc.maps.verdicts import VERDICTS
from duskloc.maps.writer import claim, commit, stage_arrays, stage_files, stage_run
from duskloc.sequences.poses import TUM_HEADER, read_trajectory, tum_line

_GLIMPSE = 3  # landmarks of a region in a keyframe's view, from which on its picture shows the region


def remove_run(folder: str | Path, name: str) -> Map:
    with changing(folder) as (reader, _):
        runs = reader.manifest.runs
        if name not in (names := [run.name for run in runs]):
            raise DusklocError(f"{folder} has no run {name!r}; it has {', '.join(names)}")
        _commit_removal(reader, f"remove {name}", without_run(reader, runs[names.index(name)]))
    return Map.open(folder)


def remove_region(folder: str | Path, corners: Sequence[float]) -> Map:
    """`corners` are x y x y of a rectangle at any height, or x y z x y z of a box.

    What stands in it or looks mostly into it goes. A keyframe that only glimpses it stays, without its picture.
    """
    if len(corners) not in (4, 6) or np.isnan(corners).any():
        raise DusklocError("a region is two opposite corners: X Y X Y, or X Y Z X Y Z for one floor of several")
    low, high = np.sort(np.reshape(corners, (2, -1)), axis=0)

    def is_inside(points: np.ndarray) -> np.ndarray:
        return ((points[..., : len(low)] >= low) & (points[..., : len(low)] <= high)).all(-1)

    def without_region(run: Run) -> Run:
        run = run.model_copy(update={"changes": [c for c in run.changes if not is_inside(np.array(c.position))]})
        run = _with_cut_trajectory(run, reader.folder, is_inside)
        if not run.keyframes:
            return run
        part = as_stored(reader, run)
        is_gone = is_inside(part.map_from_cameras[:, :3, 3])
        if landmarks := part.landmarks:
            inside = is_inside(landmarks.positions[:])
            if not inside.any() and not is_gone.any():
                return run
            shown = landmarks.count_seen(inside)
            is_gone |= 2 * shown > np.diff(landmarks.offsets)
            survey = part.survey.without_pictures(shown >= _GLIMPSE)
            part = replace(part, survey=survey, landmarks=landmarks.keeping(~inside[landmarks.seen]))
        elif not is_gone.any():
            return run
        return stage_run(pruned(part, ~is_gone, scratch), run, reader.folder)

    with changing(folder, verify=True) as (reader, scratch):
        runs = [without_region(run) for run in reader.manifest.runs]
        if runs == reader.manifest.runs:
            raise DusklocError(f"{folder} holds nothing in that region; `duskloc map info --plan` shows its axes")
        _commit_removal(reader, "remove a region", runs)
    return Map.open(folder)


def undo_change(folder: str | Path) -> Map:
    """Swaps the map with its undo copy, so a second call brings the change back."""
    with changing(folder) as (reader, _):
        if (undo := reader.manifest.undo) is None:
            raise DusklocError(f"{folder} has no undo copy: it has not been changed, or the copy has been dropped")
        Map.read(MapReader(reader.folder, version=undo))
        commit(reader.manifest.changed(**dict(undo)), reader.folder)
    return Map.open(folder)


def drop_undo(folder: str | Path) -> Map:
    """Deletes all that only the undo copy holds, and the work of any interrupted command."""
    with changing(folder) as (reader, _):
        Map.read(reader)  # or the only sound copy might go
        commit(reader.manifest.model_copy(update={"undo": None}), reader.folder)
    return Map.open(folder)


def export_map(folder: str | Path, out: str | Path, images: bool = True, overwrite: bool = False) -> Map:
    """A map that gives the same poses, with no undo copy and no masked pixel; without `images`, with no picture."""
    reader, out = MapReader(as_path(folder), verify=True), as_path(out)
    if out.resolve().is_relative_to(reader.folder.resolve()):
        raise DusklocError(f"{out} is the map itself, or lies in it; export to another folder")

    def copy_files(run: Run, target: Path) -> None:
        for path in (reader.folder / RUNS / run.name / name for name in run.files):
            if path.is_file() and not path.is_symlink():
                shutil.copyfile(path, target / path.name)

    def exported(run: Run) -> Run:
        run = stage_files(partial(copy_files, run), run, out)
        if verdicts := reader.verdicts(run):
            run = stage_arrays({VERDICTS: verdicts.packed()}, run, out)
        if not run.keyframes:
            return run
        part = as_stored(reader, run)
        survey = part.survey.blanked() if images else part.survey.without_pictures(np.ones(len(part), bool))
        return stage_run(replace(part, survey=survey), run, out)

    with claim(out, overwrite):
        runs = [exported(run) for run in reader.manifest.runs]
        commit(Manifest.model_validate({**dict(reader.manifest), "runs": runs, "undo": None}), out)
    return Map.open(out)


def _with_cut_trajectory(run: Run, folder: Path, is_inside: Callable[[np.ndarray], np.ndarray]) -> Run:
    """The cut file is named after its checksum, so that the undo copy keeps the whole one."""
    stem = Path(TRAJECTORY_FILE).stem
    name = next((name for name in run.files if name.startswith(stem)), TRAJECTORY_FILE)
    if not (path := folder / RUNS / run.name / name).is_file():
        return run
    trajectory = read_trajectory(path)[0]
    poses = zip(trajectory.stamps, trajectory.poses, strict=True)
    lines = [tum_line(stamp, pose) for stamp, pose in poses if not is_inside(pose[:3, 3])]
    if len(lines) == len(trajectory.stamps):
        return run
    content, files = (TUM_HEADER + "".join(lines)).encode(), [other for other in run.files if other != name]
    if lines:
        cut = f"{stem}-{zlib.crc32(content):08x}.tum"
        files += stage_files(lambda own: (own / cut).write_bytes(content), run, folder).files
    return run.model_copy(update={"files": files})


def _commit_removal(reader: MapReader, change: str, runs: list[Run]) -> None:
    if not any(run.keyframes for run in runs):
        raise DusklocError(f"that would leave no keyframe in {reader.folder}; to be rid of the map, delete its folder")
    commit(reader.manifest.changed(change, runs), reader.folder)
