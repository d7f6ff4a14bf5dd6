"""What DuskNet learns from a pair of views. Positions are in `grid_sample`'s [-1, 1] coordinates."""

import torch
from torch import Tensor
from torch.nn import functional

from duskloc.features.dusknet import PEAK_RADIUS
from duskloc.keypoints.matching import SPINS

_CELL = 8  # pixels; about one keypoint is wanted in each cell
_POINTS = 128  # a pair, for the losses on keypoints
_SHARPNESS = 20.0  # 1 / temperature
_MARGIN = 2.0  # makes a batch's few rivals count as a map's many
_TYPICAL_SHIFT = 0.4  # of a point between the two views, on each axis
_ROLL_DOUBT = 0.15  # radians; the localizer never knows the roll exactly
_HOLD = 4.0  # the weight of staying close to the held network
_FURTHEST = 6.0  # pixels; a keypoint further from its twin lies on the edge of something nearer
_SAME_POINT = 4.0  # pixels; nearer neighbours are not counted as mistakes


def pair_losses(
    outputs: tuple[Tensor, Tensor, Tensor],
    corners: Tensor,
    twins: Tensor,
    rolls: Tensor,
    held: tuple[Tensor, Tensor] | None,
) -> dict[str, Tensor]:
    """The two views of each pair come one after the other. `total` is the loss to minimize.

    `held` are another network's descriptor fields of the first few first views, which ours should stay close to.
    """
    heat, fine, coarse = outputs
    heat = heat.float()
    size = heat.shape[-1]
    axis = (torch.arange(size, device=heat.device) + 0.5) * 2 / size - 1
    here = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1).flatten(0, 1)
    there = twins.flatten(1, 2)

    # A Poisson likelihood makes the heat the log of the chance of a clean corner: flat and low in mere noise.
    density = heat.clamp(max=3).exp()
    detection = (density - corners * heat).sum() / corners.sum().clamp(min=1)

    with torch.no_grad():
        warped = functional.grid_sample(density[1::2], twins, align_corners=False)
        picked, strength = _pick_keypoints(density[0::2] * warped)
    points = torch.stack([here[picked], there.gather(1, picked[..., None].expand(-1, -1, 2))], 1).flatten(0, 1)
    jittered = points + torch.randn_like(points) / size  # detections are never exact
    descriptors = functional.normalize(_sample(fine, jittered) + _sample(coarse, jittered), dim=-1)
    matching, accuracy = _matching_loss(*_unroll(descriptors, points, rolls), size, strength > 0)
    offset = _offset_loss(_centroids(density, points), twins, strength)
    drift = _drift_loss(descriptors[0::2], jittered[0::2], held) if held else torch.zeros(())
    return {
        "total": matching + 1.5 * detection + 0.3 * offset + _HOLD * drift,
        "drift": drift,
        "detection": detection,
        "offset": offset,
        "accuracy": accuracy,
    }


def _pick_keypoints(both: Tensor) -> tuple[Tensor, Tensor]:
    """(B, _POINTS) flat pixel numbers of peaks, strong ones more often, and their strengths."""
    peaks, pixels = (cells.flatten(1) for cells in functional.max_pool2d(both, _CELL, return_indices=True))
    cells = (peaks**0.3 * torch.rand_like(peaks)).topk(_POINTS).indices
    return pixels.gather(1, cells), peaks.gather(1, cells)


def _centroids(density: Tensor, points: Tensor) -> Tensor:
    """Sub-pixel positions of the peaks near `points`, found as on the robot."""
    size = density.shape[-1]
    steps = torch.arange(-PEAK_RADIUS, PEAK_RADIUS + 1, device=density.device)
    around = ((points + 1) * size / 2).long()[:, :, None] + torch.cartesian_prod(steps, steps)
    around = around.clamp(0, size - 1)
    weights = (
        density.flatten(1).gather(1, (around[..., 1] * size + around[..., 0]).flatten(1)).view(around.shape[:-1])
        + 1e-12
    )
    return ((weights[..., None] * around).sum(2) / weights.sum(2, keepdim=True) + 0.5) * 2 / size - 1


def _offset_loss(centroids: Tensor, twins: Tensor, strength: Tensor) -> Tensor:
    """The mean distance in pixels between a keypoint and its twin, clear ones counting most."""
    offsets = _sample(twins.permute(0, 3, 1, 2), centroids[0::2]) - centroids[1::2]
    distances = (offsets.square().sum(-1) + 1e-6).sqrt() * twins.shape[1] / 2
    return (distances.clamp(max=_FURTHEST) * strength).sum() / strength.sum().clamp(min=1e-6)


def _drift_loss(descriptors: Tensor, points: Tensor, held: tuple[Tensor, Tensor]) -> Tensor:
    fine, coarse = (_sample(field, points[: len(field)]) for field in held)
    return 1 - functional.cosine_similarity(descriptors[: len(fine)], fine + coarse, -1).mean()


def _unroll(descriptors: Tensor, points: Tensor, rolls: Tensor) -> tuple[Tensor, Tensor]:
    """Turns each second view's descriptors and points back by about the roll between the two views."""
    rolls = rolls + _ROLL_DOUBT * torch.randn_like(rolls)
    back = -1j * torch.stack([torch.zeros_like(rolls), rolls], 1).view(-1, 1, 1)
    spins = torch.tensor(SPINS, device=back.device)
    spun = torch.view_as_complex(descriptors.unflatten(-1, (-1, 2))) * (back * spins).exp()
    turned = torch.view_as_complex(points[:, :, None]) * back.exp()
    return torch.view_as_real(spun).flatten(2), torch.view_as_real(turned).flatten(2)


def _matching_loss(descriptors: Tensor, points: Tensor, size: int, usable: Tensor) -> tuple[Tensor, Tensor]:
    """Symmetric InfoNCE against every other point of the batch, and the share of points matched rightly.

    Twins tend to lie at about the same spot of their crops, and padding tells a network where it is. The logits are
    given that hint for free, so that the descriptors gain nothing by encoding position.
    """
    near = torch.block_diag(*(torch.cdist(points[0::2], points[0::2]) * size / 2 < _SAME_POINT)).fill_diagonal_(False)
    spots = points.clamp(-1, 1) / _TYPICAL_SHIFT
    own, ones = -spots.square().sum(-1, keepdim=True) / 2, torch.ones_like(spots[..., :1])
    first = torch.cat([_SHARPNESS * descriptors, spots, own, ones], -1)[0::2].flatten(0, 1)
    second = torch.cat([descriptors, spots, ones, own], -1)[1::2].flatten(0, 1)
    logits = (first @ second.T).masked_fill_(near, -_SHARPNESS)  # similarity, less half the squared distance
    logits.diagonal().sub_(_MARGIN)
    odds, weights = logits.exp(), usable.flatten() / usable.sum().clamp(min=1)
    loss = (odds.sum(0).log() + odds.sum(1).log()) / 2 - logits.diagonal()
    return (loss * weights).sum(), ((logits.diagonal() >= logits.amax(1)) * weights).sum()


def _sample(field: Tensor, points: Tensor) -> Tensor:
    """(B, N, C) bilinear samples. Gathering whole rows is several times faster on a CPU than `grid_sample`."""
    batch, channels, size, _ = field.shape
    cells = (((points + 1) * size - 1) / 2).clamp(0, size - 1.001)
    (x, y), (right, down) = cells.long().unbind(-1), cells.frac().unbind(-1)
    corner = (torch.arange(batch, device=field.device)[:, None] * size + y) * size + x
    rows = torch.stack([corner, corner + 1, corner + size, corner + size + 1], -1)
    weights = torch.stack([(1 - right) * (1 - down), right * (1 - down), (1 - right) * down, right * down], -1)
    values = functional.embedding(rows, field.permute(0, 2, 3, 1).reshape(-1, channels))
    return (values.float() * weights[..., None]).sum(-2)
