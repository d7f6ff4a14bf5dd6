"""DuskNet: keypoints, local descriptors and a place descriptor from one forward pass.

Plain 3×3 convolutions whose widths are multiples of 16, which is what ONNX Runtime's CPU kernels run fastest.
"""

from torch import Tensor, nn
from torch.nn import functional

DESCRIPTOR_SIZE = 64
DESCRIPTOR_STRIDE = 4
_LOG_DENSITY = -5.0  # of keypoints a pixel, before anything is seen


def _convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, size, stride, padding=(size - 1) // 2)
    nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
    return layer


class Stage(nn.Module):
    """Halves the resolution, then refines with residual convolutions."""

    def __init__(self, inputs: int, outputs: int, depth: int, size: int = 3) -> None:
        super().__init__()
        self.reduce = _convolution(inputs, outputs, size, stride=2)
        self.refine = nn.ModuleList(_convolution(outputs, outputs) for _ in range(depth))

    def forward(self, x: Tensor) -> Tensor:
        x = functional.relu(self.reduce(x))
        for layer in self.refine:
            x = functional.relu(x + layer(x))
        return x


def _doubled(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0, mode="nearest")


class DuskNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.to_half = Stage(1, 16, depth=0, size=6)
        self.to_quarter = Stage(16, 32, depth=1)
        self.to_eighth = Stage(32, 64, depth=2)
        self.to_sixteenth = Stage(64, 96, depth=2)
        self.from_sixteenth = _convolution(96, 64, 1)
        self.merge_eighth = _convolution(64, 64)
        self.from_eighth = _convolution(64, 32, 1)
        self.merge_quarter = _convolution(32, 32)
        self.heat = _convolution(32, DESCRIPTOR_STRIDE**2)
        nn.init.normal_(self.heat.weight, std=0.005)
        self.coarse_descriptors = _convolution(64, DESCRIPTOR_SIZE, 1)
        self.fine_descriptors = _convolution(32, DESCRIPTOR_SIZE, 1)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From (B, 1, H, W) normalized images, H and W multiples of 16.

        Returns the log of the keypoints' density (B, 1, H, W), and descriptor fields at 1/4 and 1/8 of the
        resolution. A point's descriptor is the sum of the two fields, each interpolated there.
        """
        quarter = self.to_quarter(self.to_half(images))
        eighth = self.to_eighth(quarter)
        context = _doubled(self.from_sixteenth(self.to_sixteenth(eighth)))
        eighth = functional.relu(self.merge_eighth(eighth + context))
        quarter = functional.relu(self.merge_quarter(quarter + _doubled(self.from_eighth(eighth))))
        heat = functional.pixel_shuffle(self.heat(quarter), DESCRIPTOR_STRIDE).float() + _LOG_DENSITY
        return heat, self.fine_descriptors(quarter), self.coarse_descriptors(eighth)
