"""The encoder-decoder that turns a thumbnail into curve parameters. Tensors are (batch, channels, height, width)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

GATES = {"hardswish": nn.Hardswish, "gelu": nn.GELU, "relu": nn.ReLU}


class ChannelNorm(nn.LayerNorm):
    """Layer normalization of each pixel."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def _projection(width: int, out: int) -> nn.Sequential:
    """Normalize, mix channels (1×1), then look around each (3×3, depthwise)."""
    return nn.Sequential(ChannelNorm(width), nn.Conv2d(width, out, 1), nn.Conv2d(out, out, 3, padding=1, groups=out))


class Mdta(nn.Module):
    """Eqs. 3 and 4: attention between channels, so its cost is linear in the pixels."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = _projection(width, 3 * width)
        self.temperature = nn.Parameter(torch.ones(heads, 1, 1))
        self.out = nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.project(x).flatten(2).unflatten(1, (3, self.heads, -1)).unbind(1)
        query, key = (functional.normalize(part, dim=-1, eps=1e-4) for part in (query, key))
        attention = (query @ key.transpose(-1, -2) * self.temperature).softmax(-1)
        return x + self.out((attention @ value).reshape(x.shape))


class Hdfn(nn.Module):
    """Eqs. 5 and 6: one path, through the activation, gates the other."""

    def __init__(self, width: int, gate: str) -> None:
        super().__init__()
        self.project = _projection(width, 4 * width)
        self.gate = GATES[gate]()
        self.out = nn.Conv2d(2 * width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        gate, value = self.project(x).chunk(2, 1)
        return x + self.out(self.gate(gate) * value)


class Level(nn.Module):
    """One scale of the encoder and of the decoder, with all coarser scales between them."""

    def __init__(self, width: int, heads: int, blocks: Sequence[int], gate: str) -> None:
        super().__init__()

        def stage() -> nn.Sequential:
            return nn.Sequential(*(nn.Sequential(Mdta(width, heads), Hdfn(width, gate)) for _ in range(blocks[0])))

        self.encode = stage()
        self.coarser: nn.Module | None = None
        if len(blocks) > 1:
            self.coarser = nn.Sequential(
                nn.Conv2d(width, 2 * width, 2, stride=2),
                Level(2 * width, 2 * heads, blocks[1:], gate),
                nn.Conv2d(2 * width, width, 1),
                nn.Upsample(scale_factor=2, mode="bilinear"),
            )
            self.decode = nn.Sequential(nn.Conv2d(2 * width, width, 1), stage())

    def forward(self, x: Tensor) -> Tensor:
        x = self.encode(x)
        return x if self.coarser is None else self.decode(torch.cat([x, self.coarser(x)], 1))


class CurveTransformer(nn.Module):
    """(B, 3, h, w) from 0 to 1, to (B, matrices, 3, h, w) from -1 to 1."""

    def __init__(self, width: int, blocks: Sequence[int], gate: str, matrices: int) -> None:
        super().__init__()
        self.embed = nn.Conv2d(9, width, 3, padding=1, padding_mode="replicate")
        self.levels = Level(width, 1, blocks, gate)
        self.head = nn.Conv2d(width, 3 * matrices, 1)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)  # training starts from no change

    def forward(self, thumbnail: Tensor) -> Tensor:
        # Gain is linear in the logarithm. Attention between channels is slow to learn the means, so they are given.
        stops = (thumbnail + 0.004).log() / 2 + 1
        mean = (thumbnail.mean((2, 3), keepdim=True) + 0.004).log() / 2 + 1
        key = stops.mean((2, 3), keepdim=True)
        x = torch.cat([stops - key, mean.expand_as(stops), key.expand_as(stops)], 1)
        return self.head(self.levels(self.embed(x))).float().tanh().unflatten(1, (-1, 3))
