"""`duskloc enhance IN OUT`."""

import logging
from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from duskloc.cli.options import add_config_options, inputs_of, resolve_config
from duskloc.errors import DusklocError
from duskloc.files.outputs import Inputs, Output
from duskloc.process.progress import track

if TYPE_CHECKING:
    import numpy as np

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="IN", help="An image, or a folder of them with its subfolders.")
    parser.add_argument("target", type=Path, metavar="OUT", help="An image's name, or a folder to fill with PNGs.")
    parser.add_argument("--overwrite", action="store_true", help="Replace images that are in OUT already.")
    parser.epilog = "The method is transformer unless a preset, a file or a flag names another."
    add_config_options(parser, "enhance", "runtime", short={"enhance.method": "--method"})
    parser.set_defaults(run=run)


def run(args: Namespace) -> None:
    import numpy as np

    from duskloc.enhance import make_enhancer
    from duskloc.files.images import read_upright, to_uint8
    from duskloc.process.runtime import limit_threads
    from duskloc.types import Frame

    has_method = resolve_config(args).enhance.method != "none"
    config = resolve_config(args, defaults={} if has_method else {"enhance": {"method": "transformer"}})
    targets = _targets(args.source, args.target)
    originals = inputs_of(args, config, targets)
    outputs = {source: _output(target, originals, args.overwrite) for source, target in targets.items()}
    limit_threads(config.runtime.threads)
    enhance, problems = make_enhancer(config), []
    narrow = np.asarray if config.enhance.method == "none" else to_uint8  # early, as 16 bits take twice the room
    for source, output in track(outputs.items(), "Enhancing"):
        try:
            content = _encode(enhance(Frame(0, narrow(read_upright(source)))).image, output.path)
        except DusklocError as error:
            problems.append(str(error))
            continue
        output.write(content)
    for problem in problems[:-1]:
        log.warning(problem)
    if problems:
        raise DusklocError(f"{problems[-1]} ({len(targets) - len(problems)} of {len(targets)} images were written)")
    print(f"{len(targets)} enhanced with {config.enhance.method}: {args.target}")


def _targets(source: Path, target: Path) -> dict[Path, Path]:
    """Where each image goes."""
    from duskloc.files.images import IMAGE_SUFFIXES

    if not source.exists():
        raise DusklocError(f"{source} does not exist")
    if not source.is_dir():
        if target.is_dir() or not target.suffix:
            return {source: target / f"{source.stem}.png"}
        if target.suffix.lower() not in IMAGE_SUFFIXES:
            raise DusklocError(f"{target} should be a folder, or end in one of {' '.join(IMAGE_SUFFIXES)}")
        return {source: target}
    inside = source.resolve() in target.resolve().parents  # then an earlier run's results are not input
    names = [
        path.relative_to(source)
        for path in sorted(source.rglob("*"))
        if path.suffix.lower() in IMAGE_SUFFIXES and path.is_file() and not path.name.startswith(".")
        if not (inside and target.resolve() in path.resolve().parents)
    ]
    if not names:
        raise DusklocError(f"{source} holds no images")
    stems = Counter(name.with_suffix("") for name in names)  # a.jpg and a.png keep their own suffixes
    return {source / n: target / (n.with_suffix(".png") if stems[n.with_suffix("")] == 1 else n) for n in names}


def _output(target: Path, originals: Inputs, overwrite: bool) -> Output:
    """An enhanced image bears no mark, so it takes the user's word that one may be replaced."""
    if target in originals:
        raise DusklocError(f"{target} is one of the originals: choose another OUT")
    if target.exists() and not overwrite:
        raise DusklocError(f"{target} exists: choose another OUT, or pass --overwrite")
    return Output(target, lambda _: overwrite)


def _encode(image: "np.ndarray", target: Path) -> bytes:
    import cv2

    from duskloc.files.images import to_uint8

    if target.suffix.lower() not in (".png", ".tif", ".tiff", ".pgm", ".ppm"):
        image = to_uint8(image)
    try:
        encoded, data = cv2.imencode(target.suffix, image)
    except cv2.error:
        encoded = False
    if not encoded:
        raise DusklocError(f"{target} cannot be stored as {target.suffix}: use .png")
    return data.tobytes()
