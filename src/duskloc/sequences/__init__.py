"""Recordings of every form, read as one stream of samples."""

from dataclasses import replace
from pathlib import Path

from duskloc.config.source import SourceConfig
from duskloc.errors import DusklocError
from duskloc.sequences.folders import open_euroc, open_images, open_survey, open_tum
from duskloc.sequences.sequence import Sequence
from duskloc.sequences.write import write_tum

__all__ = ["Sequence", "open_sequence", "write_tum"]


def open_sequence(
    path: Path | str, config: SourceConfig | None = None, truth: bool = False, depth: bool | None = None
) -> Sequence:
    """Poses in the map are read only with `truth`. Depth comes with them, unless `depth` is False."""
    path = Path(path)
    if not path.exists():
        raise DusklocError(f"{path} does not exist")
    return replace(open_tum(path, config or SourceConfig(), truth), with_depth=truth and depth is not False)
