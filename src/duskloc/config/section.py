"""What every group of parameters has in common."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """Frozen, and a misspelt key is an error. The string under a field is its description everywhere."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)
