"""Writes parameters.md from the configuration's models: `python docs/parameters.py`."""

import json
import operator
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from duskloc.cli.options import parameters
from duskloc.config import PRESETS, Config, load_config

PAGE = Path(__file__).with_suffix(".md")
BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}
KINDS = {bool: "`true`, `false`", int: "integer", float: "number", str: "text", Path: "path", type(None): "`null`"}
OPENING = """\
# Parameters

Each parameter has one name in a YAML file, on the command line and in a node. `mapping.refine_poses` is
`mapping: {refine_poses: false}` in a file and `--no-mapping.refine-poses` as a flag. [cli.md](cli.md#settings) says
which setting wins. An unknown key or a value out of bounds is an error.

This page is generated: change `src/duskloc/config/`, then run `python docs/parameters.py`.
"""


def page() -> str:
    return "\n".join(_lines()) + "\n"


def _lines() -> Iterator[str]:
    yield from (OPENING, "## Presets", "", "| Preset | Differs from the defaults in |", "|---|---|")
    for preset in PRESETS:
        values = {name: operator.attrgetter(name)(load_config(preset)) for name, _ in parameters(Config)}
        changes = [
            f"`{name}: {_shown(values[name])}`" for name, field in parameters(Config) if values[name] != field.default
        ]
        yield f"| `{preset}` | {', '.join(changes) or 'nothing'} |"
    for section in Config.model_fields:
        yield from ("", f"## {section}", "", "| Parameter | Default | Values | Meaning |", "|---|---|---|---|")
        for name, field in parameters(Config):
            if name.startswith(f"{section}."):
                meaning = " ".join((field.description or "").split()).replace("|", r"\|")
                yield f"| `{name}` | `{_shown(field.default)}` | {_values(field)} | {meaning} |"


def _shown(value: Any) -> str:
    return value if value and isinstance(value, str) else json.dumps(to_jsonable_python(value))


def _values(field: FieldInfo) -> str:
    limits = ((sign, getattr(rule, name, None)) for rule in field.metadata for name, sign in BOUNDS.items())
    return ", ".join(
        [_kind(field.annotation), *(f"{sign} {limit:.12g}" for sign, limit in limits if limit is not None)]
    )


def _kind(annotation: Any) -> str:
    members = get_args(annotation)
    if get_origin(annotation) is Literal:
        return ", ".join(f"`{member}`" for member in members)
    if get_origin(annotation) in (tuple, list):
        return "list" if len(members) == 1 or ... in members else f"list of {len(members)}"
    return " or ".join(map(_kind, members)) if members else KINDS[annotation]


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
