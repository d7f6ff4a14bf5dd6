from pathlib import Path

from duskloc.config.section import Section


class SourceConfig(Section):
    calibration: Path | None = None
    """A calibration file to use in place of the recording's own."""
