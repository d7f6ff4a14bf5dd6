"""DuskNet as an ONNX file, and back again for fine-tuning."""

import warnings
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from duskloc.train.features.network import DuskNet
from duskloc.train.features.place import PlaceHead


class Deployed(nn.Module):
    """One image at a time, with outputs laid out as `features.dusknet` reads them."""

    def __init__(self, network: DuskNet, head: PlaceHead) -> None:
        super().__init__()
        self.network, self.head = network, head

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        heat, fine, coarse = self.network(image)
        fields = (field.permute(0, 2, 3, 1).squeeze(0) for field in (fine, coarse))
        return heat.squeeze(0).squeeze(0), next(fields), next(fields), self.head(coarse).squeeze(0)


def export(network: DuskNet, head: PlaceHead, path: Path) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracing exporter is deprecated, but records no paths in the file
        torch.onnx.export(
            Deployed(network, head).cpu().eval(),
            (torch.zeros(1, 1, 240, 320),),
            path,
            input_names=["image"],
            output_names=["heat", "fine", "coarse", "place"],
            dynamic_axes={"image": {2: "height", 3: "width"}},
            opset_version=17,
            dynamo=False,
        )


def load_exported(network: DuskNet, path: Path) -> None:
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in onnx.load(path).graph.initializer}
    network.load_state_dict({name: torch.tensor(weights[f"network.{name}"]) for name in network.state_dict()})
