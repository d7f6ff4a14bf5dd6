"""DuskNet as an ONNX file, and back again for fine-tuning."""

import warnings
from pathlib import Path

import onnx
import torch

from duskloc.train.features.place import Deployed


def export(model: Deployed, path: Path, descriptors_of: str = "") -> None:
    """`descriptors_of` names another network, whose descriptors this one's can be compared with."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracing exporter is deprecated, but records no paths in the file
        torch.onnx.export(
            model.cpu().eval(),
            (torch.zeros(1, 1, 240, 320),),
            path,
            input_names=["image"],
            output_names=["heat", "fine", "coarse", "place"],
            dynamic_axes={"image": {2: "height", 3: "width"}},
            opset_version=17,
            dynamo=False,
        )
    if descriptors_of:
        exported = onnx.load(path, "protobuf")
        onnx.helper.set_model_props(exported, {"descriptors_of": descriptors_of})
        onnx.save(exported, path, "protobuf")


def load_exported(model: Deployed, path: Path) -> None:
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in onnx.load(path).graph.initializer}
    folded = [weight.T for name, weight in weights.items() if "MatMul" in name]  # the exporter renames and turns these
    weights |= zip(("head.cells.0.weight", "head.cells.2.weight"), folded, strict=True)
    model.load_state_dict({name: torch.tensor(weights[name]) for name in model.state_dict()})
