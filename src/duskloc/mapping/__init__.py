"""From posed recordings to a map, and how good that map is."""

from duskloc.mapping.build import add_to_map, build_map, rebuild_map

__all__ = ["add_to_map", "build_map", "rebuild_map"]
