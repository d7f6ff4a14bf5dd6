"""Every enhancer on DICM, LIME, MEF and LOL eval15, with a before-and-after sheet.

python benchmarks/enhancement.py DATA/enhance [--out DIR] [--time-only]
"""

from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from time import process_time

import cv2
import numpy as np

import image_quality as quality
from duskloc import Frame, load_config
from duskloc.enhance import make_enhancer
from duskloc.process.runtime import limit_threads

METHODS = {
    "Input": {"method": "none"},
    "`gain`": {"method": "gain"},
    "`nealmf`, printed": {"method": "nealmf", "reading": "printed"},
    "`nealmf`": {"method": "nealmf"},
    "`transformer`, curves alone": {"method": "transformer", "denoising": 0},
    "`transformer`": {"method": "transformer"},
}
UNPAIRED = ("DICM", "LIME", "MEF")
BLIND = {"NIQE": quality.niqe, "PIQE": quality.piqe, "BRISQUE": quality.brisque, "Entropy": quality.entropy}
SLOW_METHODS, SLOW_MEASURES = {"`nealmf`, printed"}, {"PIQE", "BRISQUE"}

Enhance = Callable[[np.ndarray], np.ndarray]


def enhancer(settings: dict, device: str = "cpu") -> Enhance:
    enhance = make_enhancer(load_config("default", {"enhance": settings, "runtime": {"device": device}}))
    return lambda image: enhance(Frame(0, image)).image


def paired(images: list[np.ndarray], lit: list[np.ndarray], measure: Callable) -> float:
    return float(np.mean([measure(image, truth) for image, truth in zip(images, lit, strict=True)]))


def blind_score(measure: str, images: list[np.ndarray]) -> str:
    """The slow measures take every fourth image of DICM, the one large set."""
    step = 4 if measure in SLOW_MEASURES and len(images) > 20 else 1
    return f"{np.mean([BLIND[measure](image) for image in images[::step]]):.2f}"


def table(columns: list[str], rows: dict[str, list[str]]) -> None:
    print(f"\n| | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    print(*(f"| {name} | {' | '.join(cells)} |" for name, cells in rows.items()), sep="\n", flush=True)


def milliseconds(enhance: Enhance, dark: list[np.ndarray]) -> float:
    """The median CPU time at 640×480. A CUDA call waits busily, so on a GPU this is the time that passes."""
    times = []
    for image in [cv2.resize(image, (640, 480)) for image in dark]:
        began = process_time()
        enhance(image)
        times.append(process_time() - began)
    return 1000 * float(np.median(times))


def sheet(images: list[np.ndarray], enhancers: dict[str, Enhance], path: Path) -> None:
    """A row an image, a column a method."""
    columns = []
    for name, enhance in enhancers.items():
        title = cv2.putText(np.zeros((24, 280, 3), np.uint8), name.replace("`", ""), (4, 17), 0, 0.5, (255,) * 3)
        tiles = (cv2.resize(enhance(image), (280, 200), interpolation=cv2.INTER_AREA) for image in images)
        columns.append(np.vstack([title, *tiles]))
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), np.hstack(columns))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/enhancement"))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--time-only", action="store_true")
    args = parser.parse_args()
    limit_threads(1)
    enhancers = {name: enhancer(settings, args.device) for name, settings in METHODS.items()}
    dark, lit = (quality.read_set(args.data / "LOL-eval15" / name) for name in ("low", "high"))
    table(["ms"], {name: [f"{milliseconds(enhance, dark):.1f}"] for name, enhance in enhancers.items()})
    if args.time_only:
        return
    sets = [quality.read_set(args.data / name) for name in UNPAIRED]
    sheet([*dark[::7], *(images[len(images) // 2] for images in sets), lit[0]], enhancers, args.out / "sheet.png")
    full, blind = {}, {}
    for name, enhance in enhancers.items():
        images = [enhance(image) for image in dark]
        full[name] = [
            f"{paired(images, lit, cv2.PSNR):.2f}",
            f"{paired(images, lit, quality.ssim):.3f}",
            *(f"{count:.0f}" for count in np.mean([quality.keypoint_counts(image) for image in images], axis=0)),
            f"{paired(images, lit, quality.correct_matches):.0f}",
        ]
        if name not in SLOW_METHODS:
            enhanced = [[enhance(image) for image in images] for images in sets]
            blind[name] = [" / ".join(blind_score(measure, images) for images in enhanced) for measure in BLIND]
    table(["PSNR", "SSIM", "SIFT keypoints", "ORB keypoints", "Correct ORB matches"], full)
    table([f"{name}: {' / '.join(UNPAIRED)}" for name in BLIND], blind)
    print(f"\nThe sheet is {args.out / 'sheet.png'}")


if __name__ == "__main__":
    main()
