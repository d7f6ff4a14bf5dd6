"""The first paper's ablations, on short runs of a smaller network, with no denoising.

python benchmarks/enhancer_ablations.py DATA [--steps 200] [--out DIR]
"""

from argparse import ArgumentParser
from pathlib import Path

import cv2
import numpy as np

import image_quality as quality
from duskloc.train.enhancer.exposures import load_images
from duskloc.train.enhancer.options import EnhancerTraining
from duskloc.train.enhancer.run import train
from enhancement import UNPAIRED, enhancer, paired, table

SMALL = {"width": 8, "blocks": (1, 1)}
VARIANTS: dict[str, dict] = {
    "Default recipe": {},
    "Default recipe, another seed": {"seed": 1},
    **{f"No {name} loss": {"loss": {name: 0}} for name in ("spatial", "exposure", "colour", "smoothness", "variation")},
    "One parameter matrix": {"network": {"shared_matrix": True}},
    "ReLU gate": {"network": {"gate": "relu"}},
    "GELU gate": {"network": {"gate": "gelu"}},
    "Losses as printed": {"loss": {"reading": "printed", "spatial": 1, "smoothness": 20}},
}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="Holds photos/ and enhance/.")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--out", type=Path, default=Path("runs/ablations"))
    args = parser.parse_args()
    photos = load_images(args.data / "photos")
    dark, lit = (quality.read_set(args.data / "enhance/LOL-eval15" / name) for name in ("low", "high"))
    sets = [quality.read_set(args.data / "enhance" / name) for name in UNPAIRED]
    rows = {}
    for number, (name, changes) in enumerate(VARIANTS.items()):
        out = args.out / f"{args.steps}-{number}"
        changes = changes | {"network": SMALL | changes.get("network", {})}
        options = EnhancerTraining(folder=args.data, out=out, steps=args.steps, batch=4, rate=0.008, **changes)
        enhance = enhancer({"method": "transformer", "denoising": 0, "model": train(options, photos)})
        images = [enhance(image) for image in dark]
        rows[name] = [
            f"{paired(images, lit, cv2.PSNR):.2f}",
            f"{paired(images, lit, quality.correct_matches):.0f}",
            *(f"{np.mean([quality.niqe(enhance(image)) for image in images]):.2f}" for images in sets),
        ]
    table(["LOL PSNR", "Matches", *(f"NIQE {name}" for name in UNPAIRED)], rows)


if __name__ == "__main__":
    main()
