"""The place head: learned pooling of the coarse descriptor field, trained with the rest of the network frozen."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from duskloc.process.progress import track
from duskloc.train.features.network import DESCRIPTOR_SIZE, DuskNet
from duskloc.train.features.pairs import Pairs, network_input
from duskloc.train.features.scenes import crop, framing, pick, viewpoint

_CLUSTERS, _CLUSTER_SIZE = 32, 32
_SCENES_A_STEP = 96
_SHARPNESS = 15.0
_MOST_SCENES = 6000


class PlaceHead(nn.Module):
    """Sorts cells into clusters, or into none, and sums a short vector of each cell in its cluster."""

    def __init__(self) -> None:
        super().__init__()
        self.cells = nn.Sequential(
            nn.Linear(DESCRIPTOR_SIZE, 96), nn.ReLU(), nn.Linear(96, _CLUSTERS + _CLUSTER_SIZE + 1)
        )

    def forward(self, coarse: Tensor) -> Tensor:
        """(B, 1024) unit vectors from (B, D, H, W)."""
        cells = self.cells(functional.normalize(coarse.flatten(2).transpose(1, 2), dim=2) * DESCRIPTOR_SIZE**0.5)
        shares = (4 * cells[..., _CLUSTER_SIZE:]).softmax(2)[..., 1:]
        sums = (shares.transpose(1, 2) @ cells[..., :_CLUSTER_SIZE]).float()
        damped = sums / (sums.square().sum(2, keepdim=True) + 1e-6) ** 0.25  # a repeated texture must not dominate
        return functional.normalize(damped.flatten(1), dim=1)


def train_place(network: DuskNet, pairs: Pairs, steps: int, device: torch.device) -> PlaceHead:
    """Learns to tell which lit view a dark one overlaps."""
    rng = np.random.default_rng(pairs.seed)
    scenes = track(range(min(_MOST_SCENES, 4 * steps)), "Drawing places")
    with torch.no_grad():
        fields = torch.stack([network(_views(pairs, rng).to(device))[2].bfloat16() for _ in scenes])
    head = PlaceHead().to(device)
    optimizer = torch.optim.AdamW(head.parameters(), 5e-3, weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    for _ in track(range(steps), "Training the place head"):
        batch = fields[torch.randperm(len(fields))[:_SCENES_A_STEP]]
        lit, dark = head(batch.flatten(0, 1).float()).unflatten(0, (-1, 2)).unbind(1)
        logits, own = _SHARPNESS * lit @ dark.T, torch.arange(len(batch), device=device)
        (functional.cross_entropy(logits, own) + functional.cross_entropy(logits.T, own)).backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    return head


def _views(pairs: Pairs, rng: np.random.Generator) -> Tensor:
    """(2, 1, CROP, CROP): a lit and a dark view that overlap in part, as a frame and its nearest keyframe do."""
    photo = pick(pairs.photos, rng)
    photo_from_scene, views = framing(photo, rng), []
    for darkness in (rng.uniform(0, 0.25), rng.uniform(0.2, 0.95)):
        scene_from_view = viewpoint(rng, rolls=rng.random() < 0.1)
        scene_from_view[:2, 2] *= 1.3
        views.append(network_input(crop(photo, photo_from_scene @ scene_from_view), darkness, rng))
    return torch.from_numpy(np.stack(views)[:, None])
