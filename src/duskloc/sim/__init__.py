"""A generated building to test in: exact poses, any camera, lit or dark."""

from duskloc.sim import faults
from duskloc.sim.building import Building, upstairs
from duskloc.sim.people import Person
from duskloc.sim.recording import MOUNTING, Odometer, Recording, drive, pinhole, survey
from duskloc.sim.render import Renderer
from duskloc.sim.routes import grid, loop
from duskloc.sim.scenario import Scenario
from duskloc.sim.sensor import Light

__all__ = [
    "MOUNTING",
    "Building",
    "Light",
    "Odometer",
    "Person",
    "Recording",
    "Renderer",
    "Scenario",
    "drive",
    "faults",
    "grid",
    "loop",
    "pinhole",
    "survey",
    "upstairs",
]
