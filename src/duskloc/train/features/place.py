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
_PHOTOS_A_STEP = 48
_SHARPNESS, _HOLD = 15.0, 10.0
_MOST_PHOTOS = 3000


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


class Deployed(nn.Module):
    """One image at a time, with outputs laid out as `features.dusknet` reads them."""

    def __init__(self) -> None:
        super().__init__()
        self.network, self.head = DuskNet(), PlaceHead()

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        heat, fine, coarse = self.network(image)
        fields = (field.permute(0, 2, 3, 1).squeeze(0) for field in (fine, coarse))
        return heat.squeeze(0).squeeze(0), next(fields), next(fields), self.head(coarse).squeeze(0)


def train_place(model: Deployed, teacher: Deployed | None, pairs: Pairs, steps: int, device: torch.device) -> None:
    """Learns to tell which lit view a dark one overlaps, among others that include one of the same room.

    With a `teacher`, it must tell that of the teacher's descriptors of the lit views too, and stay close to them.
    """
    rng, drawn, taught = np.random.default_rng(pairs.seed), [], []
    with torch.no_grad():
        for _ in track(range(min(_MOST_PHOTOS, 2 * steps)), "Drawing places"):
            views = _views(pairs, rng).to(device)
            drawn.append(model.network(views)[2].bfloat16())
            taught += [teacher.head(teacher.network(views[::2])[2])] if teacher else []
    fields = torch.stack(drawn)
    optimizer = torch.optim.AdamW(model.head.parameters(), 1e-3 if teacher else 5e-3, weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    for _ in track(range(steps), "Training the place head"):
        batch = torch.randperm(len(fields))[:_PHOTOS_A_STEP]
        lit, dark = model.head(fields[batch].flatten(0, 1).float()).unflatten(0, (-1, 2)).unbind(1)
        loss = _retrieval_loss(lit, dark)
        if teacher:
            theirs = torch.cat([taught[number] for number in batch])
            loss = loss + _retrieval_loss(theirs, dark) + _HOLD * (1 - (lit * theirs).sum(1).mean())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()


def _retrieval_loss(lit: Tensor, dark: Tensor) -> Tensor:
    logits, own = _SHARPNESS * lit @ dark.T, torch.arange(len(lit), device=lit.device)
    return functional.cross_entropy(logits, own) + functional.cross_entropy(logits.T, own)


def _views(pairs: Pairs, rng: np.random.Generator) -> Tensor:
    """(4, 1, CROP, CROP): of each half of a photograph, a lit and a dark view that overlap in part."""
    photo, views = pick(pairs.photos, rng), []
    for half in np.array_split(photo, 2, int(np.argmax(photo.shape))):
        half_from_scene = framing(half, rng)
        for darkness, harsh in (rng.uniform(0, 0.25), False), (rng.uniform(0.2, 0.95), True):
            scene_from_view = viewpoint(rng, rolls=rng.random() < 0.1)
            scene_from_view[:2, 2] *= 1.3
            views.append(network_input(crop(half, half_from_scene @ scene_from_view), darkness, rng, harsh))
    return torch.from_numpy(np.stack(views)[:, None])
