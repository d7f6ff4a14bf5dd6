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


class Denoiser(nn.Module):
    """Predicts the noise of a brightened image of even size, at half resolution. Smooth curves cannot remove any."""

    def __init__(self) -> None:
        super().__init__()
        self.filters = nn.Parameter(0.05 * torch.randn(16, 3, 6, 6))
        self.layers = nn.Sequential(
            nn.Hardtanh(),
            nn.Conv2d(16, 16, 3, padding=1),
            nn.Hardtanh(),
            nn.Conv2d(16, 12, 1),
            nn.PixelShuffle(2),
        )

    def forward(self, image: Tensor) -> Tensor:
        # Filters that sum to zero see the same noise at any brightness.
        filters = 16 * (self.filters - self.filters.mean((2, 3), keepdim=True))
        return self.layers(functional.conv2d(functional.pad(image, [2] * 4, "replicate"), filters, stride=2)) / 16


class Enhancer(nn.Module):
    def __init__(self, architecture: Architecture, denoiser: bool = True) -> None:
        super().__init__()
        self.architecture = architecture
        matrices = 1 if architecture.shared_matrix else architecture.iterations
        self.curves = CurveTransformer(architecture.width, architecture.blocks, architecture.gate, matrices)
        self.denoiser = Denoiser() if denoiser else None

    def brighten(self, image: Tensor, matrices: Tensor) -> tuple[Tensor, Tensor]:
        """Eq. 7, each iteration with its own slice of `matrices`: the intermediate image and the final one."""
        rows, columns = (interpolation(size, matrices.shape[-1], image.device) for size in image.shape[2:])
        wide = (matrices @ columns.T).unbind(1)
        steps = []
        for step in range(self.architecture.iterations):
            image = image + (rows @ wide[step % len(wide)]) * (image - image * image)
            steps.append(image)
        return steps[len(steps) // 2 - 1], image

    def forward(self, image: Tensor, thumbnail: Tensor, denoising: Tensor) -> Tensor:
        """What is exported. The image is uint8 in and out; `denoising` is the share of the noise to take away."""
        _, bright = self.brighten(image.float() * (1 / 255), self.curves(thumbnail))
        if self.denoiser is not None:
            bright = bright - denoising * self.denoiser(bright)
        return (bright * 255 + 0.5).clamp(0, 255).to(torch.uint8)

    def thumbnail(self, image: Tensor) -> Tensor:
        return functional.adaptive_avg_pool2d(image, self.architecture.side)
