"""Builds a map, or computes it again from what it has kept."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from duskloc.config import Config
from duskloc.errors import DusklocError, as_path
from duskloc.files.outputs import Inputs
from duskloc.mapping.describe import Keyframes
from duskloc.mapping.keyframes import select_keyframes
from duskloc.mapping.landmarks import require_enough
from duskloc.mapping.runs import Draft, name_of
from duskloc.maps import Map
from duskloc.maps.manifest import Manifest, Run, identity_of, settings_of
from duskloc.maps.reader import MapReader
from duskloc.maps.writer import NO_INPUTS, claim, commit, free_name, stage_run
from duskloc.types import Sample

log = logging.getLogger(__name__)


def build_map(
    samples: Iterable[Sample],
    folder: str | Path,
    config: Config,
    overwrite: bool = False,
    name: str | None = None,
    inputs: Inputs = NO_INPUTS,
) -> Map:
    """From samples with `map_from_camera` or odometry. After an interruption, the same call resumes.

    `inputs` are the files that the caller reads. They outlive the map that is replaced, even if they are in its `runs`.
    """
    folder = as_path(folder)
    with claim(folder, overwrite) as scratch:
        keyframes = Keyframes(scratch, config)
        keyframes.add_views(select_keyframes(samples, config))
        draft, own = Draft(keyframes, config, folder), np.arange(len(keyframes))
        run = Run(
            number=1, name=free_name(name or name_of(samples), folder, (), inputs), fingerprint=keyframes.fingerprint()
        )
        run = draft.solve(own, run)
        map_ = draft.assemble(own, run)
        if map_.landmarks:
            require_enough(np.diff(map_.landmarks.offsets), map_.map_from_cameras)
        commit(first_manifest(map_, stage_run(map_, run, folder)), folder, inputs)
    return Map.open(folder)


def rebuild_map(folder: str | Path, config: Config) -> Map:
    """New features and landmarks from the map's own images. It needs none of the old ones, which may be damaged."""
    with changing(folder, verify=True) as (reader, scratch):
        keyframes, manifest = Keyframes(scratch, config), reader.manifest
        survey = reader.survey().blanked(keyframes.mask)
        pictured = np.flatnonzero([bool(image) for image in reader.survey().images])
        if not len(pictured):
            raise DusklocError(f"{folder} holds no images; rebuild the map that it was exported from")
        if lost := len(survey) - len(pictured):
            log.warning("%d keyframes have no picture any more, and are left out", lost)
        keyframes.add_survey(survey.only(pictured))
        draft = Draft(keyframes, config, reader.folder)
        ends = pictured.searchsorted(np.cumsum([run.keyframes for run in manifest.runs]))
        owns, runs = np.split(np.arange(len(pictured)), ends[:-1]), list(manifest.runs)
        if any(run.doubt for run in runs):  # what has been solved stays, and with it the map's frame
            draft.map_from_cameras = reader.solved_poses()[pictured]
        for number, (run, own) in enumerate(zip(runs, owns, strict=True)):
            if run.doubt is None and len(own):
                runs[number] = draft.solve(own, run)
        made, in_view = manifest.landmarks_made, []
        for number, (run, own) in enumerate(zip(runs, owns, strict=True)):
            part = draft.assemble(own, run, made) if len(own) else None
            runs[number] = stage_run(part, run, reader.folder)
            if part and part.landmarks:
                made += len(part.landmarks.ids)
                in_view += np.diff(part.landmarks.offsets).tolist()
        if in_view:
            require_enough(np.array(in_view), draft.map_from_cameras)
        new = {"extractor": keyframes.identity, "settings": settings_of(config), "landmarks_made": made}
        commit(manifest.changed("rebuild", runs, **new), reader.folder)
    return Map.open(folder)


def first_manifest(map_: Map, run: Run) -> Manifest:
    return Manifest(
        change="build",
        extractor=map_.extractor,
        settings=settings_of(map_.config),
        runs=[run],
        identity=identity_of(run),
        runs_made=1,
        landmarks_made=len(map_.landmarks.ids) if map_.landmarks else 0,
    )


@contextmanager
def changing(folder: str | Path, verify: bool = False) -> Iterator[tuple[MapReader, Path]]:
    """Claims a map that exists. Gives its reader and the scratch folder."""
    MapReader(as_path(folder))
    with claim(Path(folder), overwrite=True) as scratch:
        yield MapReader(Path(folder), verify), scratch
