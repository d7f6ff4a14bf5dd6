"""Flags derived from pydantic models, and the order in which settings override each other."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from duskloc.config import PRESETS, Config, Settings, load_config
from duskloc.config.section import parameters
from duskloc.errors import DusklocError
from duskloc.files.outputs import Inputs
from duskloc.files.textfiles import load_yaml

Model = TypeVar("Model", bound=BaseModel)

SHORT_FLAGS = {"runtime.threads": "--threads", "runtime.device": "--device", "localize.mode": "--mode"}


def add_config_options(parser: ArgumentParser, *sections: str, short: dict[str, str] | None = None) -> None:
    """`--preset`, `--config`, and `--section.key` for each parameter of these sections of `Config` (or of all).

    `short` gives parameters a second flag, such as `{"enhance.method": "--method"}`.
    """
    parser.add_argument("--preset", choices=PRESETS, help="A named set of settings; on a map, in place of its own.")
    parser.add_argument("--config", type=Path, metavar="FILE", help="A YAML file of settings. Flags override it.")
    groups = {section: parser.add_argument_group(section) for section in sections or Config.model_fields}
    for name, field in parameters(Config):
        if group := groups.get(name.partition(".")[0]):
            _add_flag(group, name, field, {**SHORT_FLAGS, **(short or {})}.get(name))


def resolve_config(args: Namespace, stored: Config | None = None, defaults: Settings | None = None) -> Config:
    """The preset, or else a map's `stored` settings; then the command's `defaults`, the YAML file, and the flags."""
    base = stored.model_dump() if stored and not args.preset else {}
    from_file = read_settings(args.config) if args.config else {}
    return load_config(args.preset or "default", base, defaults or {}, from_file, _given(args, Config))


def inputs_of(args: Namespace, config: Config, files: Iterable[Path | None] = ()) -> Inputs:
    """`files`, the file of settings, and every file that a setting names."""
    values = (value for _, section in config for _, value in section)
    return Inputs([args.config, *(value for value in values if isinstance(value, Path)), *files])


def add_model_options(parser: ArgumentParser, model: type[BaseModel]) -> None:
    """A flag for each field of any other model. Fields with no default are positional."""
    for name, field in parameters(model):
        _add_flag(parser, name, field)


def resolve_model(args: Namespace, model: type[Model]) -> Model:
    """What was given for the flags of `add_model_options`."""
    try:
        return model.model_validate(_given(args, model))
    except ValidationError as error:
        problem = error.errors()[0]
        raise DusklocError(f"bad option {'.'.join(map(str, problem['loc']))}: {problem['msg']}") from error


def read_settings(path: Path) -> Settings:
    settings, *others = [document for document in load_yaml(path, "safe") if document is not None] or [{}]
    if others or not isinstance(settings, dict):
        raise DusklocError(f"{path} should hold one set of sections, such as `localize: {{planar: true}}`")
    return {section: values for section, values in settings.items() if values is not None}


def _add_flag(group: Any, name: str, field: FieldInfo, short: str | None = None) -> None:
    """Values stay text until pydantic reads them, so that flags and YAML are checked alike."""
    kinds = (field.annotation, *get_args(field.annotation))
    options: dict[str, Any] = {"help": (field.description or "").replace("%", "%%")}
    if bool in kinds:
        options["action"] = BooleanOptionalAction
    elif get_origin(field.annotation) is Literal:
        options["choices"] = get_args(field.annotation)
        options["type"] = type(options["choices"][0])
    else:
        options["metavar"] = name.rpartition(".")[2].upper()
        for members in (get_args(kind) for kind in kinds if get_origin(kind) in (tuple, list)):
            options["nargs"] = "+" if len(members) == 1 or ... in members else len(members)
    if field.is_required():
        group.add_argument(name, **options)
        return
    if field.default is not None:
        options["help"] += f" (default: {field.get_default(call_default_factory=True)})".replace("%", "%%")
    flags = [short] if short else []
    group.add_argument(*flags, f"--{name.replace('_', '-')}", dest=name, default=SUPPRESS, **options)


def _given(args: Namespace, model: type[BaseModel]) -> Settings:
    settings: dict[str, Any] = {}
    for name, field in parameters(model):
        if name in args:
            *sections, key = name.split(".")
            level = settings
            for section in sections:
                level = level.setdefault(section, {})
            value = getattr(args, name)
            level[key] = None if value == "none" and type(None) in get_args(field.annotation) else value
    return settings
