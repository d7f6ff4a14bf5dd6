"""From a folder of photographs to `dusknet.onnx`."""

from copy import deepcopy
from pathlib import Path

import cv2
import torch

from duskloc.config import Config
from duskloc.errors import DusklocError
from duskloc.features.dusknet import DuskNet
from duskloc.models import model_path
from duskloc.train.features.export import export, load_exported
from duskloc.train.features.local import train_local
from duskloc.train.features.options import FeatureTraining
from duskloc.train.features.pairs import Pairs
from duskloc.train.features.place import Deployed, train_place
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

    model = Deployed().to(device)
    if options.fine_tune or options.keep_maps:
        load_exported(model, model_path("dusknet"))
    teacher = deepcopy(model) if options.keep_maps else None
    train_local(model.network, teacher.network if teacher else None, photos, options, device)
    train_place(model, teacher, Pairs(photos, options.seed), options.place_steps, device)
    with output.draft() as draft:
        export(model, draft, DuskNet(Config()).descriptors_of if teacher else "")
    return output.path
