"""The five zero-reference losses (Eqs. 8 to 13). Tensors are (batch, BGR, height, width), from 0 to 1."""

import torch
from torch import Tensor
from torch.nn import functional

from duskloc.train.enhancer.options import LossWeights

PRINTED_EXPOSURE = 0.6
REGIONS = 16  # a side: the exposure regions of Eq. 9. Those of Eq. 8 are a quarter as wide.
INTERMEDIATE_SHARE = 0.05


def spatial_loss(image: Tensor, original: Tensor) -> Tensor:
    """Eq. 8. Each pair of neighbouring regions counts twice, once from either side."""
    image, original = (_regions(i, 4 * REGIONS) for i in (image, original))
    down, across = ((image.diff(dim=d).abs() - original.diff(dim=d).abs()).square().mean() for d in (2, 3))
    return 2 * (down + across)


def exposure_loss(image: Tensor, exposure: Tensor | float) -> Tensor:
    """Eq. 9. `exposure` is one level, or one for each region."""
    return (_regions(image, REGIONS) - exposure).abs().mean()


def colour_loss(image: Tensor) -> Tensor:
    """Eq. 10, with the square that it lacks."""
    means = image.mean((2, 3))
    return (means - means.roll(1, 1)).square().sum(1).mean()


def smoothness_loss(matrices: Tensor) -> Tensor:
    """Eq. 11, for (batch, iterations, BGR, h, w), as a mean over pixels."""
    slope = matrices.diff(dim=-1)[..., :-1, :].abs() + matrices.diff(dim=-2)[..., :-1].abs()
    return slope.square().sum(2).mean()


def variation_loss(image: Tensor) -> Tensor:
    """Eq. 12."""
    return (image.diff(dim=2).square().sum() + image.diff(dim=3).square().sum()) / image.numel()


def total_loss(dark: Tensor, stages: tuple[Tensor, Tensor], matrices: Tensor, weights: LossWeights) -> Tensor:
    """Eq. 13, over the intermediate image and the final one."""
    loss = weights.smoothness * smoothness_loss(matrices)
    gain = wanted_gain(dark)
    for image, share, power in zip(stages, (INTERMEDIATE_SHARE, 1), (0.5, 1), strict=True):
        if weights.reading == "printed":
            grey = image.mean(1, keepdim=True)
            spatial, exposure = spatial_loss(grey, dark.mean(1, keepdim=True)), exposure_loss(grey, PRINTED_EXPOSURE)
        else:
            exposed = _expose(dark, gain**power)
            spatial, exposure = spatial_loss(image, exposed), exposure_loss(image, _regions(exposed, REGIONS))
        loss = loss + share * (
            weights.spatial * spatial
            + weights.exposure * exposure
            + weights.colour * colour_loss(image)
            + weights.variation * variation_loss(image)
        )
    return loss


def wanted_gain(dark: Tensor) -> Tensor:
    """(batch, 1, height, width): how much more light each part of a scene needs, judged from the scene alone.

    One level for every region, as printed, flattens contrast and repaints a well-lit image. Here an evenly dark scene
    gets one gain, an unevenly lit one gets more in its shadows, and a well-lit one gets none.
    """
    small = _regions(dark, 2 * REGIONS)
    light = functional.avg_pool2d(small.mean(1, keepdim=True), 3, 1, 1, count_include_pad=False)
    mean = light.mean((2, 3), keepdim=True) + 1e-4
    unevenness = _ramp((light + 0.002).log().std((2, 3), keepdim=True), 0.93, 1.12)
    bright = 0.53 * mean / (mean + 0.012)  # lower where there is little but noise to brighten
    goal = mean + torch.maximum(_ramp(mean, 0.42, 0.2) * (bright - mean), 0.17 * unevenness * (1 - mean))
    relative = (light / mean + 0.05) ** (-0.85 * unevenness)
    stops = torch.zeros_like(mean)
    for step in (3 / 2**n for n in range(9)):  # bisection
        short = _expose(small, _bounded(stops.exp() * relative)).mean((1, 2, 3), keepdim=True) < goal
        stops += torch.where(short, step, -step)
    return functional.interpolate(_bounded(stops.exp() * relative), dark.shape[2:], mode="bilinear")


def _expose(image: Tensor, gain: Tensor) -> Tensor:
    """Linear in the shadows and never clipped. Eq. 7 with parameters of 1 gives it for gains of 2, 4, 8..."""
    return 1 - (1 - image).clamp_min(1e-6) ** gain


def _bounded(gain: Tensor) -> Tensor:
    return gain.clamp(1, 56)


def _ramp(value: Tensor, zero_at: float, one_at: float) -> Tensor:
    return ((value - zero_at) / (one_at - zero_at)).clamp(0, 1)


def _regions(image: Tensor, count: int) -> Tensor:
    return image if image.shape[2:] == (count, count) else functional.adaptive_avg_pool2d(image, count)
