"""From a folder of photographs to `dusknet.onnx`."""

from copy import deepcopy
from pathlib import Path

import cv2
import torch

from duskloc.errors import DusklocError
from duskloc.models import model_path
from duskloc.train.features.export import export, load_exported
from duskloc.train.features.local import train_local
from duskloc.train.features.network import DuskNet
from duskloc.train.features.options import FeatureTraining
from duskloc.train.features.pairs import Pairs
from duskloc.train.features.place import train_place
from duskloc.train.files import model_output


def train(options: FeatureTraining) -> Path:
    photos = sorted(path for path in options.folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg", ".png"))
    if not photos:
        raise DusklocError(f"{options.folder} holds no JPEG or PNG images")
    if options.device == "cuda" and not torch.cuda.is_available():
        raise DusklocError("--device is cuda, but torch finds no GPU")
    device = torch.device("cuda" if options.device != "cpu" and torch.cuda.is_available() else "cpu")
    torch.set_num_threads(options.threads)
    cv2.setNumThreads(1)
    torch.manual_seed(options.seed)
    output = model_output(options.out / "dusknet.onnx", rb"heat.*fine.*coarse.*place")  # the names of its outputs

    network = DuskNet()
    if options.fine_tune or options.keep_maps:
        load_exported(network, model_path("dusknet"))
    held = deepcopy(network).to(device) if options.keep_maps else None
    train_local(network, held, photos, options, device)
    head = train_place(network, Pairs(photos, options.seed), options.place_steps, device)
    with output.draft() as draft:
        export(network, head, draft)
    return output.path
