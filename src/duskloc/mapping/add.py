"""Adds a drive to a map, at a cost in proportion to the drive."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.files.outputs import Inputs
from duskloc.geometry import stance_of
from duskloc.mapping.build import changing
from duskloc.mapping.changes import changed_places
from duskloc.mapping.compare import Comparer, Glance, verdicts
from duskloc.mapping.describe import Keyframes
from duskloc.mapping.keyframes import UnposedError, select_keyframes, too_many_keyframes
from duskloc.mapping.landmarks import FEWEST_A_KEYFRAME, require_enough
from duskloc.mapping.parallel import in_parallel
from duskloc.mapping.prune import pruned
from duskloc.mapping.runs import Draft, name_of
from duskloc.mapping.upkeep import brought_up_to_date
from duskloc.maps import Map
from duskloc.maps.manifest import MAX_KEYFRAMES, ChangedPlace, Run
from duskloc.maps.verdicts import VERDICTS, Verdicts
from duskloc.maps.writer import NO_INPUTS, commit, free_name, stage_arrays, stage_run
from duskloc.pipeline import Pipeline
from duskloc.process.progress import track
from duskloc.types import Sample, State

log = logging.getLogger(__name__)

_BYTES_A_KEYFRAME = 30_000  # of landmarks: an added keyframe shares few, and many are in the map already
_BORROWED, _WITHIN = 2, 1.5  # keyframes of the map that each new one may triangulate with, and how near in stance


def add_to_map(
    samples: Iterable[Sample],
    folder: str | Path,
    config: Config,
    trust_poses: bool = False,
    name: str | None = None,
    inputs: Inputs = NO_INPUTS,
) -> Map:
    """Aligns a drive to the map, unless `trust_poses`, learns from it, and adds the views that bring something new.

    The map's frame does not move. `inputs` are as for `build_map`.
    """
    with changing(folder) as (reader, scratch):
        old, manifest, keyframes = Map.read(reader), reader.manifest, Keyframes(scratch, config)
        old.require(keyframes.identity)
        if (old.landmarks is not None) != (config.localize.method == "geometry"):
            method = old.config.localize.method
            raise DusklocError(f"{folder} is for localize.method {method}; change that with `duskloc map rebuild`")
        masked = [rig for run in manifest.runs for rig in run.rigs if rig.mask]
        try:
            keyframes.add_views(select_keyframes(samples, config), masked)
        except UnposedError:
            if trust_poses or not old.landmarks:
                raise
            keyframes.add_views(select_keyframes(_localized(samples, old, config), config), masked)
        if masked and not all(rig.mask for rig in keyframes.survey().rigs):
            log.warning("the map's mask is for another camera, so this one is stored whole; see --features.mask")
        if trust_poses and np.isnan(keyframes.survey().map_from_cameras).any():
            raise DusklocError("this recording has no poses in the map to trust; leave out --trust-poses")
        if _holds(old, keyframes):
            log.warning("the map holds this recording already, and is unchanged")
            return old
        taken = (run.name for version in manifest.versions() for run in version.runs)
        name = free_name(name or name_of(samples), reader.folder, taken, inputs)
        run = Run(number=manifest.runs_made + 1, name=name, fingerprint=keyframes.fingerprint())
        draft = Draft(keyframes, config, reader.folder)
        draft.cameras = [old.calibrated(rig.camera, rig.name) for rig in draft.survey.rigs]
        driven = np.arange(len(keyframes))
        run = draft.solve(driven, run, None if trust_poses else old)
        if old.landmarks:
            draft.drop_unplaced()
            run, part, found, missed = _what_is_new(draft, run, old, manifest.landmarks_made, config.runtime.threads)
            said = Verdicts(old.landmarks.ids.take(found, 0), old.landmarks.ids.take(missed, 0))
            run = stage_arrays({VERDICTS: said.packed()}, run, reader.folder)
            before, after = brought_up_to_date(old, reader, said, scratch)
        else:
            part, before, after = draft.assemble(driven, run), manifest.runs, manifest.runs
        if sum(each.keyframes for each in after) + len(part or ()) > MAX_KEYFRAMES:
            raise too_many_keyframes()
        made = manifest.landmarks_made
        if part and part.landmarks:
            made = int(part.landmarks.ids[-1]) + 1
        manifest = manifest.model_copy(update={"runs": before, "runs_made": run.number, "landmarks_made": made})
        commit(manifest.changed(f"add {name}", [*after, stage_run(part, run, reader.folder)]), reader.folder, inputs)
        log.info("%d of the drive's %d keyframes bring something new", len(part or ()), len(driven))
    return Map.open(folder)


def _localized(samples: Iterable[Sample], map_: Map, config: Config) -> Iterator[Sample]:
    """With the localizer's poses as odometry: they drift off the map, so solving must still tie them to it."""
    log.info("localizing the drive in the map, as it has neither poses nor odometry")
    pipeline, is_tied = Pipeline(map_, config), False
    for sample in samples:
        estimate = sample.frame and pipeline(sample.frame, None, sample.base_from_camera)
        if estimate and estimate.state in (State.TRACKING, State.OFF_MAP):
            sample, is_tied = replace(sample, odom_from_camera=estimate.map_from_camera), True
        yield sample
    if not is_tied:
        raise DusklocError("this drive cannot be tied to the map: it has no poses or odometry, and no view is known")


def _what_is_new(
    draft: Draft, run: Run, old: Map, first_id: int, threads: int
) -> tuple[Run, Map | None, np.ndarray, np.ndarray]:
    """The run with its changed places, the map of its new views, and the old landmarks that it found and missed."""
    assert old.landmarks is not None
    compare, views, survey = Comparer(old), draft.keyframes.views(draft.cameras)[0], draft.survey

    def glance(k: int) -> Glance:
        return compare(views[k], draft.map_from_cameras[k], survey.frame(k).image, survey.rigs[k].mask)

    glances = list(in_parallel(glance, track(range(len(survey)), "Comparing with the map"), threads))
    (found, missed), shown = verdicts(glances), set()
    changes = []
    for position, count, before, after in changed_places(old, missed, glances):
        pictures = {
            "before": (old.run_numbers()[before].item(), old.survey.stamps[before].item()),
            "after": (run.number, survey.stamps[after].item()),
        }
        changes.append(ChangedPlace(position=position.tolist(), missed=count, **pictures))
        shown.add(after)
    run = run.model_copy(update={"changes": changes})
    tried = np.array([k for k, each in enumerate(glances) if each.may_be_new or k in shown], int)
    if not len(tried):
        return run, None, found, missed
    draft.borrow(old, _neighbours(old, draft.map_from_cameras[tried]))
    part = draft.assemble(tried, run, first_id, old.landmarks.up, _BYTES_A_KEYFRAME)
    assert part.landmarks is not None
    in_view, observations = np.diff(part.landmarks.offsets), part.landmarks.observations[:]
    if not len(found):
        require_enough(in_view, part.map_from_cameras)
    of_each = zip(tried, np.split(observations, part.landmarks.offsets[1:-1]), strict=True)
    is_new = np.array([k in shown or glances[k].is_new(own) for k, own in of_each]) & (in_view >= FEWEST_A_KEYFRAME)
    return run, pruned(part, is_new, draft.keyframes.scratch, "new"), found, missed


def _holds(map_: Map, keyframes: Keyframes) -> bool:
    """A run of format 1 has no fingerprint, so its stamps and poses tell."""
    if keyframes.fingerprint() in {run.fingerprint for run in map_.runs}:
        return True
    old, new = map_.survey, keyframes.survey()
    count = 0 if map_.runs[0].fingerprint else map_.runs[0].keyframes
    known = {(old.stamps[k], old.map_from_cameras[k].tobytes()) for k in range(count)}
    return known >= set(zip(new.stamps, map(np.ndarray.tobytes, new.map_from_cameras), strict=True))


def _neighbours(map_: Map, map_from_cameras: np.ndarray) -> np.ndarray:
    tree = cKDTree(stance_of(map_.map_from_cameras))
    near = np.unique(tree.query(stance_of(map_from_cameras), _BORROWED, distance_upper_bound=_WITHIN)[1])
    return np.array([k for k in near if k < len(map_) and map_.survey.images[k]], int)
