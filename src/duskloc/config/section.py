"""What every group of parameters has in common."""

from collections.abc import Iterator
from typing import get_origin

from pydantic import BaseModel, ConfigDict
from pydantic.fields import FieldInfo


class Section(BaseModel):
    """Frozen, and a misspelt key is an error. The string under a field is its description everywhere."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)


def parameters(model: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Every leaf of a nested model, with its dotted name."""
    for name, field in model.model_fields.items():
        kind = field.annotation
        if get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel):
            yield from parameters(kind, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", field
