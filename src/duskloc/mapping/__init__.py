"""From recordings to a map, how good that map is, and keeping it current."""

from duskloc.mapping.add import add_to_map
from duskloc.mapping.build import build_map, rebuild_map
from duskloc.mapping.edit import drop_undo, export_map, remove_region, remove_run, undo_change

__all__ = [
    "add_to_map",
    "build_map",
    "drop_undo",
    "export_map",
    "rebuild_map",
    "remove_region",
    "remove_run",
    "undo_change",
]
