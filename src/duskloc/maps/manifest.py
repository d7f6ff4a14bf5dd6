"""The one file that says what a map consists of. `maps/README.md` describes the format."""

import hashlib
import json
import re
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BaseModel, Field, ValidationError, model_validator

from duskloc.config import Config, Settings
from duskloc.errors import DusklocError
from duskloc.maps.survey import Rig

FORMAT = 2
MANIFEST = "duskloc-map.json"
PART_FILE = re.compile(r"((survey|landmarks|appearance)\.[a-z.]+|places|poses)(\.\d+)?-[0-9a-f]{8}\.(npy|bin)")
PLAIN_NAME = re.compile(r"\w[\w.-]{0,199}")
RUNS = "runs"  # holds a folder of each run's name, with what its solution says to the user
MAX_KEYFRAMES = 100_000
MAX_MANIFEST_BYTES = 64 * 2**20
MAX_PART_BYTES = 32 * 2**30
LOCAL_SECTIONS = ("runtime", "source")  # they describe a machine or a recording, not a map


class Part(BaseModel):
    """A file of the map, which is named after its part and its checksum."""

    size: int = Field(ge=0, le=MAX_PART_BYTES)
    crc32: str = Field(pattern=r"^[0-9a-f]{8}$")


class Note(BaseModel):
    """Something that solving a run found out about it."""

    kind: str
    line: str
    mended: bool


class ChangedPlace(BaseModel):
    """Where a run did not find what the map held. Its pictures are keyframes, each as a run's number and a stamp."""

    position: tuple[float, float, float]
    missed: int  # landmarks
    before: tuple[int, int]
    after: tuple[int, int]


def _plain_name(name: str) -> str:
    if not PLAIN_NAME.fullmatch(name):
        raise ValueError("it is not a plain name")
    return name


class Run(BaseModel):
    """One recording's share of a map. Its files are its own, so it comes and goes without touching another's."""

    number: int = Field(ge=1, le=10**9)
    name: Annotated[str, AfterValidator(_plain_name)]
    fingerprint: str = ""  # of the recording, to know it again
    keyframes: int = Field(0, ge=0, le=MAX_KEYFRAMES)  # 0 if it showed nothing new
    doubt: tuple[float, float] | None = None  # as in `Landmarks`; None until its poses have been solved
    findings: list[Note] = []
    changes: list[ChangedPlace] = []
    files: list[Annotated[str, AfterValidator(_plain_name)]] = []  # in its folder
    rigs: list[Rig] = []
    parts: dict[Annotated[str, Field(pattern=r"^[a-z0-9_.]{1,64}\.(npy|bin)$")], Part] = {}

    def paths(self) -> set[Path]:
        """Of all its files, within the map's folder."""
        return {*(Path(self.file_name(part)) for part in self.parts), *(Path(RUNS, self.name, f) for f in self.files)}

    def file_name(self, part: str) -> str:
        stem, _, suffix = part.rpartition(".")
        return f"{stem}{f'.{self.number}' if self.number > 1 else ''}-{self.parts[part].crc32}.{suffix}"


class Version(BaseModel):
    """The map as one change left it."""

    change: str  # what that was, for the user
    extractor: str = Field(pattern=r"^[ -~]{1,200}$")
    settings: dict[str, dict[str, Any]]
    runs: list[Run]  # oldest first

    @property
    def keyframes(self) -> int:
        return sum(run.keyframes for run in self.runs)

    def paths(self) -> set[Path]:
        return {path for run in self.runs for path in run.paths()}

    @model_validator(mode="after")
    def _is_within_limits(self) -> "Version":
        if not 1 <= self.keyframes <= MAX_KEYFRAMES:
            raise ValueError(f"a map has 1 to {MAX_KEYFRAMES} keyframes")
        return self


class Manifest(Version):
    format: int = FORMAT
    identity: str  # as in `Map.identity`
    runs_made: int = Field(ge=0)  # so that no run's number and no landmark's id is given twice
    landmarks_made: int = Field(ge=0, le=2**62)
    undo: Version | None = None

    def versions(self) -> list[Version]:
        return [self, self.undo] if self.undo else [self]

    def changed(self, change: str, runs: list[Run], **more: Any) -> "Manifest":
        """The next version, with this one as its undo copy."""
        undo = Version(change=self.change, extractor=self.extractor, settings=self.settings, runs=self.runs)
        return Manifest.model_validate({**dict(self), "change": change, "runs": runs, "undo": undo, **more})


def identity_of(first: Run) -> str:
    """The first run fixes the map's frame."""
    survey = sorted((name, part.crc32) for name, part in first.parts.items() if name.startswith("survey."))
    return hashlib.sha256(json.dumps(survey).encode()).hexdigest()[:16]


def _from_format_1(content: dict[str, Any]) -> Manifest:
    """Its files are those of a first run, less the parts that a run can do without."""
    run = Run.model_validate({**content, "number": 1, "name": "survey"})
    made = run.parts["landmarks.errors.npy"].size // 4 if "landmarks.errors.npy" in run.parts else 0  # or a few more
    added = {"change": "build", "runs": [run], "identity": identity_of(run), "runs_made": 1, "landmarks_made": made}
    return Manifest.model_validate(content | added)


def read_manifest(path: Path) -> Manifest:
    if path.stat().st_size > MAX_MANIFEST_BYTES:
        raise DusklocError(f"{path} is larger than the limit of {MAX_MANIFEST_BYTES >> 20} MiB")
    try:
        content = json.loads(path.read_bytes())
        if isinstance(content, dict) and content.get("format") == 1:
            return _from_format_1(content)
        if isinstance(content, dict) and content.get("format") != FORMAT:
            raise DusklocError(
                f"{path} is of format {content.get('format')!r}, and this duskloc reads formats 1 to {FORMAT}; "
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
