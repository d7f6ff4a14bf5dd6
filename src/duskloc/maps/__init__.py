"""A map: in memory, on disk, and indexed for retrieval."""

from duskloc.maps.landmarks import Landmarks
from duskloc.maps.map import Appearance, Map

__all__ = ["Appearance", "Landmarks", "Map"]
