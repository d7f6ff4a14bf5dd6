"""The whole enhancer, as it is trained and as it is exported. Tensors are (batch, BGR, height, width)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from duskloc.train.enhancer.options import Architecture
from duskloc.train.enhancer.transformer import CurveTransformer


def interpolation(target: int, source: int, device: torch.device) -> Tensor:
    """The (target, source) matrix of linear resizing. ONNX Runtime multiplies by it faster than it resizes."""
    centres = ((torch.arange(target, device=device) + 0.5) * source / target - 0.5).clamp(0, source - 1)
    return (1 - (centres[:, None] - torch.arange(source, device=device)).abs()).relu()


class Enhancer(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        matrices = 1 if architecture.shared_matrix else architecture.iterations
        self.curves = CurveTransformer(architecture.width, architecture.blocks, architecture.gate, matrices)

    def brighten(self, image: Tensor, matrices: Tensor) -> tuple[Tensor, Tensor]:
        """Eq. 7, each iteration with its own slice of `matrices`: the intermediate image and the final one."""
        rows, columns = (interpolation(size, matrices.shape[-1], image.device) for size in image.shape[2:])
        wide = (matrices @ columns.T).unbind(1)
        steps = []
        for step in range(self.architecture.iterations):
            image = image + (rows @ wide[step % len(wide)]) * (image - image * image)
            steps.append(image)
        return steps[len(steps) // 2 - 1], image

    def forward(self, image: Tensor, thumbnail: Tensor) -> tuple[Tensor, Tensor]:
        """What is exported: uint8 in and out, and the (batch, side, side) gain that the darkest pixels get."""
        matrices = self.curves(thumbnail)
        _, bright = self.brighten(image.float() * (1 / 255), matrices)
        gain = (1 + matrices.expand(-1, self.architecture.iterations, -1, -1, -1)).prod(1).mean(1)
        return (bright * 255 + 0.5).to(torch.uint8), gain  # Eq. 7 cannot leave the range 0 to 1

    def thumbnail(self, image: Tensor) -> Tensor:
        return functional.adaptive_avg_pool2d(image, self.architecture.side)
