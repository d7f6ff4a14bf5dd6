from typing import Literal

from duskloc.config.section import Section


class EnhanceConfig(Section):
    method: Literal["none", "gain", "nealmf", "transformer"] = "none"
    """How a frame is brightened before its features are extracted."""
