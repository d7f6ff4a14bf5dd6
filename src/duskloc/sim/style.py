"""What all parts of one building have in common."""

from dataclasses import dataclass

import numpy as np

# BGR reflectances, with a gamma of 2 like every colour of the simulator.
PAINTS = [(205, 218, 224), (214, 214, 210), (196, 214, 206), (218, 210, 198), (188, 212, 226)]
WOODS = [(78, 120, 165), (105, 155, 195), (58, 82, 122), (135, 105, 75), (120, 125, 125)]
FLOORINGS = {"tiles": (150, 158, 162), "planks": (92, 132, 168), "carpet": (128, 112, 102), "lino": (132, 150, 140)}


@dataclass(frozen=True, eq=False)
class Style:
    seed: int
    plainness: float  # 0 to 1: how bare the building is, and how much it repeats itself
    paint: np.ndarray
    wood: np.ndarray  # of doors and furniture
    dado: float  # how high a darker band of paint reaches in corridors; 0 for none
    flooring: str
    floor: np.ndarray
    gloss: float  # how much the floor mirrors
    aisles: bool  # the long corridors are lined with identical racks

    @classmethod
    def draw(cls, seed: int, plainness: float) -> "Style":
        rng = np.random.default_rng((seed, 3))
        flooring = list(FLOORINGS)[seed % len(FLOORINGS)]
        paint, wood, floor = (
            np.array(colour) * rng.uniform(0.92, 1.04)
            for colour in (rng.choice(PAINTS), rng.choice(WOODS), FLOORINGS[flooring])
        )
        dado, gloss = rng.choice([0, 0.9, 1.15]), rng.uniform(0.15, 0.35) * (flooring != "carpet")
        return cls(
            seed, plainness, paint, wood, dado, flooring, floor, gloss, aisles=rng.random() < 2 * plainness - 1.1
        )
