"""Copies a sequence in the TUM layout as a small camera would have recorded it in poor light.

    python benchmarks/darken.py SEQUENCE OUT --level night [--seed 0]

The sensor has a Bayer mosaic, and shot, read and row noise. It is for evaluation alone: training and the simulator have
sensors of their own.
"""

import shutil
from argparse import ArgumentParser
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from duskloc.files.textfiles import read_text


class Level(NamedTuple):
    electrons: float  # that white collects in a pixel
    white: float  # the linear output that white is then given
    pools: bool = False  # the light falls in two pools
    smear: int = 1  # pixels by which the image moves sideways while the shutter is open


LEVELS = {
    "dim": Level(200, 1 / 16),
    "dark": Level(40, 1 / 48),
    "night": Level(10, 1 / 128),
    "black": Level(1, 1 / 128),
    "abyss": Level(0.5, 1 / 128),
    "smeared": Level(40, 1 / 48, smear=41),
    "lamps": Level(200, 1 / 2, pools=True),
}
READ_NOISE, ROW_NOISE = 1.5, 0.15  # electrons
BLUE_SHARE = 0.75  # lamps are yellowish
RAW_BLACK, RAW_RANGE = 4096, 61_000  # 16-bit levels; the pedestal keeps negative noise through demosaicing
COMPANIONS = ("camera.yaml", "groundtruth.txt", "odometry.txt", "mounting.txt", "covered.txt")


def darken(bgr: np.ndarray, level: Level, rng: np.random.Generator) -> np.ndarray:
    light = _mosaic(cv2.blur((bgr / 255) ** 2.2, (level.smear, 1)) * (BLUE_SHARE, 1, 1))
    if level.pools:
        light *= _pools(*light.shape, rng)
    electrons = rng.poisson(light * level.electrons) + rng.normal(0, READ_NOISE, light.shape)
    electrons += rng.normal(0, ROW_NOISE, (len(light), 1))
    return _develop(electrons / level.electrons * level.white)


def darken_sequence(source: Path, target: Path, level: str, seed: int = 0) -> None:
    """`rgb.txt` is written last, so a folder that has one is whole."""
    (target / "rgb").mkdir(parents=True, exist_ok=True)
    rows = [line.split() for line in read_text(source / "rgb.txt").splitlines() if line and not line.startswith("#")]
    listing = []
    for number, (stamp, name) in enumerate(rows):
        image = darken(cv2.imread(str(source / name)), LEVELS[level], np.random.default_rng([seed, number]))
        copy = f"rgb/{Path(name).stem}.png"
        cv2.imwrite(str(target / copy), image, [cv2.IMWRITE_PNG_COMPRESSION, 1])
        listing.append(f"{stamp} {copy}\n")
    for name in COMPANIONS:
        if (source / name).exists():
            shutil.copyfile(source / name, target / name)
    (target / "rgb.txt").write_text("".join(listing), encoding="utf-8")


def _mosaic(bgr: np.ndarray) -> np.ndarray:
    """RGGB."""
    mosaic = bgr[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = bgr[::2, ::2, 2], bgr[1::2, 1::2, 0]
    return mosaic


def _pools(height: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """Two, placed anew in each frame, with 2% of their light between them."""
    (y, x), light = np.indices((height, width)) / width, np.full((height, width), 0.02)
    for across, down, radius in rng.uniform((0, 0, 0.06), (1, height / width, 0.14), (2, 3)):
        light += np.exp(-((x - across) ** 2 + (y - down) ** 2) / (2 * radius**2))
    return light


def _develop(mosaic: np.ndarray) -> np.ndarray:
    """Demosaicing, sRGB's curve and 8 bits."""
    raw = (mosaic * RAW_RANGE + RAW_BLACK).clip(0, 65535).astype(np.uint16)
    linear = ((cv2.cvtColor(raw, cv2.COLOR_BayerBG2BGR) - float(RAW_BLACK)) / RAW_RANGE).clip(0, 1)
    curved = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.rint(255 * curved).astype(np.uint8)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("sequence", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--level", choices=LEVELS, required=True)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if (args.out / "rgb.txt").exists():
        parser.error(f"{args.out} holds a sequence already; choose another name")
    darken_sequence(args.sequence, args.out, args.level, args.seed)
