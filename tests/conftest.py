"""What the tests share: the command line, real data, and one small rendered building."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pytest

from duskloc.cli import main


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str

    @property
    def error(self) -> str:
        """The one line that a refusal ends with."""
        errors = [line for line in self.err.splitlines() if line.startswith("duskloc: error: ")]
        assert self.status != 0 and errors == self.err.splitlines()[-1:], self
        return errors[0]


@pytest.fixture
def cli(capfd: pytest.CaptureFixture[str]) -> Callable[..., Outcome]:
    """Runs `duskloc` with these arguments, in this process. It must succeed, or with `fails=True` it must refuse."""

    def run(*arguments: object, fails: bool = False) -> Outcome:
        capfd.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = int(stop.code or 0)
        outcome = Outcome(status, *capfd.readouterr())
        assert bool(status) == fails, outcome
        return outcome

    return run


@pytest.fixture(scope="session")
def data() -> Path:
    """The folder of real recordings, which is no part of the repository."""
    if not os.environ.get("DUSKLOC_DATA"):
        pytest.skip("DUSKLOC_DATA is not set")
    return Path(os.environ["DUSKLOC_DATA"]).resolve()
