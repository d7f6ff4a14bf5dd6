"""ROS parameters derived from the pydantic models, which alone define and check them."""

from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from rclpy.parameter import Parameter

from duskloc.config import Config
from duskloc.config.section import parameters
from duskloc.errors import DusklocError

Model = TypeVar("Model", bound=BaseModel)

OWNED_BY_ROS = ("use_sim_time", "start_type_description_service", "qos_overrides.")


def declare(node: Node, settings: type[BaseModel], sections: tuple[str, ...]) -> dict[str, Any]:
    """Declares `settings` and the `sections` of `Config`. Returns what the user gave, misspelt names included."""
    given = user_values(list(node.get_parameters_by_prefix("").values()))
    fields = [*parameters(settings), *(item for item in parameters(Config) if item[0].startswith(sections))]
    for name, field in fields:
        if name in given:
            node.undeclare_parameter(name)
        descriptor = ParameterDescriptor(description=field.description or "", dynamic_typing=True)
        node.declare_parameter(name, _to_ros(field.get_default(call_default_factory=True)), descriptor)
    return given


def user_values(changes: list[Parameter]) -> dict[str, Any]:
    """ROS has no null, so the empty string stands for it."""
    return {p.name: None if p.value == "" else p.value for p in changes if not p.name.startswith(OWNED_BY_ROS)}


def split(given: Mapping[str, Any], model: type[Model], sections: tuple[str, ...]) -> tuple[Model, dict[str, Any]]:
    """The node's checked settings, and the nested differences from its `Config`."""
    nested: dict[str, Any] = {}
    for name, value in given.items():
        *path, key = name.split(".")
        if name.split(".")[0] in Config.model_fields and not name.startswith(sections):
            raise DusklocError(f"bad parameter {name}: this node has no use for it")
        level = nested
        for section in path:
            if not isinstance(level := level.setdefault(section, {}), dict):
                raise DusklocError(f"bad parameter {name}: {section} is given as a value too")
        level[key] = value
    overrides = {section: nested.pop(section) for section in Config.model_fields if section in nested}
    try:
        return model.model_validate(nested), overrides
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
        raise DusklocError(f"bad parameter {'; '.join(problems)}") from error


def stale(node: Node, *models: BaseModel) -> list[Parameter]:
    """The parameters that do not show the value in force, which may come from a preset or the map."""
    values = {
        name: _to_ros(reduce(getattr, name.split("."), model))
        for model in models
        for name, _ in parameters(type(model))
        if node.has_parameter(name)
    }
    return [Parameter(name, value=value) for name, value in values.items() if node.get_parameter(name).value != value]


def _to_ros(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_to_ros(item) for item in value] or ""
    return "" if value is None else str(value) if isinstance(value, Path) else value
