"""The one file that says what a map consists of. `maps/README.md` describes the format."""

import json
import re
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import BaseModel, Field, ValidationError

from duskloc.config import Config, Settings
from duskloc.errors import DusklocError
from duskloc.maps.survey import Rig

FORMAT = 1
MANIFEST = "duskloc-map.json"
PART_FILE = re.compile(r"[a-z0-9_.]+-[0-9a-f]{8}\.(npy|bin)")
MAX_KEYFRAMES = 100_000
MAX_MANIFEST_BYTES = 64 * 2**20
MAX_PART_BYTES = 32 * 2**30
LOCAL_SECTIONS = ("runtime", "source")  # they describe a machine or a recording, not a map


class Part(BaseModel):
    """A file of the map, which is named after its part and its checksum."""

    size: int = Field(ge=0, le=MAX_PART_BYTES)
    crc32: str = Field(pattern=r"^[0-9a-f]{8}$")


class Manifest(BaseModel):
    format: int = FORMAT
    keyframes: int = Field(ge=1, le=MAX_KEYFRAMES)
    extractor: str = Field(pattern=r"^[ -~]{1,200}$")
    settings: dict[str, dict[str, Any]]
    rigs: list[Rig]
    parts: dict[Annotated[str, Field(pattern=r"^[a-z0-9_.]{1,64}\.(npy|bin)$")], Part]

    def file_name(self, part: str) -> str:
        stem, _, suffix = part.rpartition(".")
        return f"{stem}-{self.parts[part].crc32}.{suffix}"


def read_manifest(path: Path) -> Manifest:
    if path.stat().st_size > MAX_MANIFEST_BYTES:
        raise DusklocError(f"{path} is larger than the limit of {MAX_MANIFEST_BYTES >> 20} MiB")
    try:
        content = json.loads(path.read_bytes())
        if isinstance(content, dict) and content.get("format") != FORMAT:
            raise DusklocError(
                f"{path} is of format {content.get('format')!r}, and this duskloc reads format {FORMAT}; "
                "upgrade duskloc, or build the map again"
            )
        return Manifest.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        raise damaged(path, f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}") from error
    except (ValueError, RecursionError) as error:
        raise damaged(path, "it is not JSON") from error


def damaged(path: Path, cause: str, rebuildable: bool = False) -> DusklocError:
    remedy = f"run `duskloc map rebuild {path.parent}`" if rebuildable else "build it again from its recording"
    return DusklocError(f"{path} is damaged ({cause}); copy the map again, or {remedy}")


def settings_of(config: Config) -> dict[str, Any]:
    """The methods, and whatever differs from the defaults: a map gains from better defaults in a later release."""
    settings = config.model_dump(mode="json", exclude_defaults=True)
    for stage in ("enhance", "features", "localize"):
        settings.setdefault(stage, {})["method"] = getattr(config, stage).method
    return portable(settings)


def portable(settings: Settings, model: type[BaseModel] = Config) -> dict[str, Any]:
    """Without paths and what else belongs to one machine, and without parameters that this release does not have."""
    kept = {}
    for name, field in model.model_fields.items():
        if name not in settings or name in LOCAL_SECTIONS or Path in (field.annotation, *get_args(field.annotation)):
            continue
        is_section = isinstance(field.default, BaseModel) and isinstance(settings[name], dict)
        kept[name] = portable(settings[name], type(field.default)) if is_section else settings[name]
    return kept
