"""Writes node-parameters.md from the nodes' models: `python docs/node_parameters.py`. It needs no ROS."""

import runpy
from pathlib import Path

from duskloc.config.section import parameters

DOCS = Path(__file__).parent
PAGE = DOCS / "node-parameters.md"
OPENING = """\
# Node parameters

The stages also take the sections of [parameters.md](parameters.md) under their dotted names, but for `mapping`; of
`source` they take `calibration`, `camera` and `rectified`. The camera node takes all of `source`. ROS has no null:
give the empty string.

This page is generated: change `duskloc_ros/settings.py`, then run `python docs/node_parameters.py`.
"""


def page() -> str:
    words = runpy.run_path(str(DOCS / "parameters.py"))
    models = runpy.run_path(str(DOCS.parent / "ros2_ws/src/duskloc_ros/duskloc_ros/settings.py"))
    lines = [OPENING]
    for title, model in (("Stage nodes", "StageSettings"), ("Camera node", "CameraSettings")):
        lines += [f"## {title}", "", "| Parameter | Default | Values | Meaning |", "|---|---|---|---|"]
        for name, field in parameters(models[model]):
            lines.append(
                f"| `{name}` | `{words['_shown'](field.default)}` | {words['_values'](field)} | {field.description} |"
            )
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
