"""A map in figures, and those in words."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from duskloc.geometry import separation
from duskloc.mapping.plan import VERDICTS
from duskloc.mapping.selftest import SelfTest, Trial, gather, weak_places
from duskloc.maps import Map
from duskloc.maps.manifest import MANIFEST, RUNS, Run, read_manifest, settings_of
from duskloc.score import FINE

LISTED_PLACES = 10
_FEWEST_COMPARED = 5  # keyframes that tell of a disagreement between passes
_PASSES_APART = 0.05, FINE[0]  # metres, at the median and at the 90th percentile, beyond which a map is flagged

Summary = dict[str, Any]


def summarize(map_: Map, test: SelfTest | None = None) -> Summary:
    """Ready for JSON."""
    assert map_.folder is not None
    manifest = read_manifest(map_.folder / MANIFEST)
    folder, own = map_.folder, manifest.paths()

    def size(paths: Iterable[Path]) -> int:
        return sum((folder / path).stat().st_size for path in paths if (folder / path).exists())

    summary: Summary = {
        "format": manifest.format,
        "identity": map_.identity,
        "extractor": map_.extractor,
        "settings": settings_of(map_.config),
        "keyframes": len(map_),
        "bytes": size([Path(MANIFEST), *own]),
        "extent_metres": np.ptp(map_.map_from_cameras[:, :3, 3], axis=0).tolist(),
        "has_images": any(run.parts["survey.images.bin"].size for run in map_.runs if run.keyframes),
        "runs": [_of_run(map_, run) for run in map_.runs],
        "changes": [{"position": p.position, "missed": p.missed, "run": run.name} for run, p in map_.changes()],
        "undo": manifest.undo and {"change": manifest.undo.change, "bytes": size(manifest.undo.paths() - own)},
    }
    if map_.landmarks is not None:
        summary["landmarks"] = _of_landmarks(map_)
    if test and test.coverage:
        summary["self_test"] = _of_test(map_, test)
    summary["flags"] = list(_flags(summary))
    return summary


def lines(summary: Summary, runs: slice = np.s_[:]) -> Iterator[str]:
    size, count = summary["bytes"], summary["keyframes"]
    settings = (f"{name}.{key}={value}" for name, keys in summary["settings"].items() for key, value in keys.items())
    pictures = "" if summary["has_images"] else ", with no images"
    yield f"Keyframes     {count:,}, over {' × '.join(f'{side:.1f}' for side in summary['extent_metres'])} m"
    yield f"Size          {size / 1e6:,.1f} MB, {size / count / 1e3:.0f} KB a keyframe{pictures}"
    yield f"Features      {summary['extractor']}"
    yield f"Settings      {' '.join(settings)}"
    if landmarks := summary.get("landmarks"):
        yield "Landmarks     {count:,}; the median keyframe sees {median_in_view:.0f}".format(**landmarks)
        yield "Reprojection  {median_reprojection_pixels:.2f} px at the median".format(**landmarks)
        if landmarks["median_refinement_metres"] is not None:
            moved = "{median_refinement_metres:.3f} m and {median_refinement_degrees:.2f}°".format(**landmarks)
            yield f"Refinement    moved the median pose {moved}"
    for run in summary["runs"][runs]:
        yield f"Run           {run['name']}: {run['keyframes']:,} keyframes"
        yield from (f"              {finding['line']}" for finding in run["findings"])
        if run["files"] and (run["findings"] or run is summary["runs"][-1]):
            yield from (f"              see {path}" for path in run["files"])
    changes = [f"{_spot(c['position'])}: {c['run']} missed {c['missed']} landmarks" for c in summary["changes"]]
    yield from _listed("Changed C", changes)
    if undo := summary["undo"]:
        yield f"Undo copy     the map as `{undo['change']}` left it, {undo['bytes'] / 1e6:,.1f} MB"
    if test := summary.get("self_test"):
        yield from _test_lines(test, has_landmarks=bool(landmarks))
    yield from (f"Flagged       {flag}" for flag in summary["flags"])


def _of_run(map_: Map, run: Run) -> Summary:
    assert map_.folder is not None
    return {
        "name": run.name,
        "keyframes": run.keyframes,
        "bytes": sum(part.size for part in run.parts.values()),
        "cameras": sorted({rig.name for rig in run.rigs} - {""}),
        "findings": [finding.model_dump() for finding in run.findings],
        "files": [str(map_.folder / RUNS / run.name / name) for name in run.files],
    }


def _of_landmarks(map_: Map) -> Summary:
    landmarks = map_.landmarks
    assert landmarks is not None
    errors = landmarks.errors[:][~landmarks.is_retired()]
    metres, radians = separation(map_.map_from_cameras, map_.survey.map_from_cameras)
    return {
        "count": len(errors),
        "median_in_view": float(np.median(np.diff(landmarks.offsets))),
        "median_reprojection_pixels": _percentile(errors, 50) or 0.0,
        "mean_reprojection_pixels": float(errors.sum() / max(1, len(errors))),
        "median_refinement_metres": _percentile(metres, 50),
        "median_refinement_degrees": _percentile(np.degrees(radians), 50),
    }


def _of_test(map_: Map, test: SelfTest) -> Summary:
    def metres(trials: list[Trial]) -> np.ndarray:
        return np.array([trial.metres for trial in trials if trial.metres is not None])

    counts, apart = Counter(trial.verdict for trial in test.coverage), metres(test.passes)
    return {
        "tried": len(test.coverage),
        **{verdict: counts[verdict] for verdict in VERDICTS},
        "median_error_metres": _percentile(metres(test.coverage), 50),
        "weak_places": [asdict(place) for place in weak_places(map_, test.coverage)],
        "passes": {
            "tried": len(test.passes),
            "placed": len(apart),
            "median_disagreement_metres": _percentile(apart, 50),
            "p90_disagreement_metres": _percentile(apart, 90),
        },
        "look_alikes": [
            {"position": position, "keyframes": [t.keyframe for t in trials], "taken_for": trials[0].found_at}
            for position, trials in gather(map_, test.look_alikes)
        ],
    }


def _flags(summary: Summary) -> Iterator[str]:
    """Reasons not to trust the map."""
    for run in summary["runs"]:
        if kinds := dict.fromkeys(finding["kind"] for finding in run["findings"] if not finding["mended"]):
            yield f"the run {run['name']} has a fault that is not mended: {', '.join(kinds)}"
    if not (test := summary.get("self_test")) or "landmarks" not in summary:
        return
    passes = test["passes"]
    apart = passes["median_disagreement_metres"], passes["p90_disagreement_metres"]
    if passes["placed"] >= _FEWEST_COMPARED and np.greater(apart, _PASSES_APART).any():
        yield "passes through the same place disagree: check the poses, the calibration, the mounting and the delay"


def _test_lines(test: Summary, has_landmarks: bool) -> Iterator[str]:
    yield "Self-test     {fine} of {tried} fine, {coarse} coarse, {refused} refused, {wrong} wrong".format(**test)
    if has_landmarks:
        if test["median_error_metres"] is not None:
            yield f"Median error  {test['median_error_metres']:.3f} m"
        passes = test["passes"]
        if passes["placed"]:
            median, p90 = (100 * passes[f"{which}_disagreement_metres"] for which in ("median", "p90"))
            over = f"{passes['placed']} of {passes['tried']} keyframes placed by other passes alone"
            yield f"Passes        disagree by {median:.1f} cm, 90% by under {p90:.1f} cm; {over}"
        else:
            yield "Passes        cannot be compared: no view was recognized on a second pass"
    yield from _listed(
        "Weak place ",
        [f"{_spot(p['position'])}, {len(p['keyframes'])} tested there: {p['reason']}" for p in test["weak_places"]],
    )
    yield from _listed(
        "Look-alike ", [f"{_spot(p['position'])} passes for {_spot(p['taken_for'])}" for p in test["look_alikes"]]
    )


def _listed(label: str, places: list[str]) -> Iterator[str]:
    yield from (f"{f'{label}{number}':<13} {place}" for number, place in enumerate(places[:LISTED_PLACES], 1))
    if (unlisted := len(places) - LISTED_PLACES) > 0:
        yield f"              and {unlisted} more, in --plan and --json"


def _spot(position: Iterable[float]) -> str:
    return f"({', '.join(f'{value:.1f}' for value in position)})"


def _percentile(values: np.ndarray, percent: float) -> float | None:
    values = values[np.isfinite(values)]
    return float(np.percentile(values, percent)) if len(values) else None
