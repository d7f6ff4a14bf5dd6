"""A map: in memory, on disk, and indexed for retrieval."""

from duskloc.maps.appearance import Appearance
from duskloc.maps.landmarks import Landmarks
from duskloc.maps.map import Map

__all__ = ["Appearance", "Landmarks", "Map"]
