from pydantic import Field

from duskloc.config.section import Section


class VlmsfConfig(Section):
    fusion_threshold: float = Field(0.68, ge=0, le=1)
    """The paper's Ra: a keyframe survives when its ORB, hash or histogram similarity reaches this."""
    final_threshold: float = Field(0.82, ge=0, le=1)
    """The paper's Rb, "very similar": a hash this close confirms a view that has too few features to match."""
    confirm: bool = True
    """Refuse a winner that has a twin, or that no ORB match, hash or clear lead confirms. The paper always answers."""
