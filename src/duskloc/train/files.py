"""What a run of training writes, and how an earlier run's files are told from any other."""

from pathlib import Path
from typing import Any

import torch

from duskloc.errors import DusklocError
from duskloc.files.outputs import Inputs, Output, marked
from duskloc.models import SHIPPED


def model_output(path: Path, mark: bytes) -> Output:
    """Never in place of a shipped network, which maps depend on and fine-tuning reads."""
    return Output(path, marked(mark), Inputs(SHIPPED.glob("*.onnx")))


def load_checkpoint(path: Path, *keys: str) -> dict[str, Any] | None:
    """None when there is none. A file without these keys is another program's, and ends the run before it begins."""
    if not path.exists():
        return None
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        return {key: state[key] for key in keys}
    except Exception as error:  # what unpickling a damaged file raises is open-ended
        raise DusklocError(f"{path} is not a checkpoint of this network: choose another --out") from error


def save_checkpoint(path: Path, **state: Any) -> None:
    """In place of the one that `load_checkpoint` has accepted."""
    with Output(path, lambda _: True).draft() as draft, draft.open("wb") as file:
        torch.save(state, file)
