"""What the tests share: the command line, real data, and one small rendered building."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pytest

from duskloc import Map, Pipeline, sim
from duskloc.cli import main
from duskloc.sequences import write_tum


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


# What follows is made once, on first use, and shared: copy a folder before changing it.


@pytest.fixture(scope="session")
def building() -> sim.Building:
    """One room."""
    return sim.Building(seed=0, rooms=1)


@pytest.fixture(scope="session")
def survey_folder(building: sim.Building, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """One lit lap at 320×240, in the TUM layout."""
    folder = tmp_path_factory.mktemp("survey")
    write_tum(folder, sim.survey(building, sim.pinhole(320, 240)))
    return folder


@pytest.fixture(scope="session")
def map_folder(survey_folder: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The survey's map, with the default preset."""
    folder = tmp_path_factory.mktemp("map")
    assert main(["map", "build", str(survey_folder), str(folder), "--threads", "1"]) == 0
    return folder


@pytest.fixture(scope="session")
def drive_folder(building: sim.Building, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """30 dark frames at 640×480 and 10 Hz, with truth, drifting odometry and the camera's mounting."""
    folder = tmp_path_factory.mktemp("drive")
    write_tum(folder, sim.drive(building, light="dark", frames=30, rate=10))
    return folder


@pytest.fixture
def pipeline(map_folder: Path) -> Pipeline:
    """A fresh one on the survey's map, tracking."""
    return Pipeline(Map.open(map_folder))
