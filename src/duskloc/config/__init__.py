"""Every parameter, defined once. YAML, CLI flags, ROS parameters and the reference page derive from here."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from duskloc.config.enhance import EnhanceConfig
from duskloc.config.features import FeaturesConfig
from duskloc.config.localize import LocalizeConfig
from duskloc.config.mapping import MappingConfig
from duskloc.config.runtime import RuntimeConfig
from duskloc.config.section import Section
from duskloc.config.source import SourceConfig
from duskloc.config.vlmsf import VlmsfConfig
from duskloc.errors import DusklocError, require_type

Settings = Mapping[str, Any]  # nested like `Config`, holding differences only


class Config(Section):
    enhance: EnhanceConfig = EnhanceConfig()
    features: FeaturesConfig = FeaturesConfig()
    localize: LocalizeConfig = LocalizeConfig()
    vlmsf: VlmsfConfig = VlmsfConfig()
    mapping: MappingConfig = MappingConfig()
    source: SourceConfig = SourceConfig()
    runtime: RuntimeConfig = RuntimeConfig()


PRESETS: dict[str, Settings] = {
    "default": {},
    "paper": {"enhance": {"method": "nealmf"}, "features": {"method": "vlmsf"}, "localize": {"method": "vlmsf"}},
    "place": {"features": {"method": "dinov2"}, "localize": {"method": "place"}},
    "gpu": {"enhance": {"method": "transformer"}, "runtime": {"device": "cuda"}},
}


def load_config(preset: str = "default", *overrides: Settings) -> Config:
    """A preset with each of `overrides` laid over it in turn."""
    require_type(preset, str, "a preset's name first, such as 'default'")
    if preset not in PRESETS:
        raise DusklocError(f"there is no preset {preset!r}; choose from {', '.join(PRESETS)}")
    settings = PRESETS[preset]
    for override in overrides:
        require_type(override, Mapping | Config, "settings as a dict of sections")
        settings = _merge(settings, override)
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
        raise DusklocError(f"bad setting {'; '.join(problems)}") from error


def _merge(base: Any, override: Any) -> Any:
    if not (isinstance(base, Mapping) and isinstance(override, Mapping)):
        return override
    return {**base, **{key: _merge(base.get(key), value) for key, value in override.items()}}
