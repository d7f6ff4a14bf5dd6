"""The long part of training: keypoints and local descriptors."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from duskloc.process.progress import track
from duskloc.train.features.losses import pair_losses
from duskloc.train.features.network import DuskNet
from duskloc.train.features.options import FeatureTraining
from duskloc.train.features.pairs import Pairs
from duskloc.train.files import load_checkpoint, save_checkpoint

_CHECKPOINT_EVERY = 500
_WARM_UP = 200
_HELD_VIEWS = 3  # in a step
_log = logging.getLogger(__name__)


def train_local(
    network: DuskNet, held: DuskNet | None, photos: list[Path], options: FeatureTraining, device: torch.device
) -> None:
    """The descriptors of lit views stay close to those of the network `held`."""
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer, checkpoint, done = _Optimizer(network), options.out / "checkpoint.pt", 0
    if saved := load_checkpoint(checkpoint, "step", "network", "optimizer"):
        network.load_state_dict(saved["network"])
        for part, state in zip(optimizer.parts, saved["optimizer"], strict=True):
            part.load_state_dict(state)
        done = saved["step"]
        _log.info("Resuming after step %d", done)
    peak_rate, totals = options.learning_rate / (10 if options.fine_tune or options.keep_maps else 1), Counter[str]()
    steps = track(range(done + 1, options.steps + 1), "Training keypoints")
    for step, (views, twins, rolls) in zip(steps, _batches(photos, options, done), strict=False):
        images, corners = (
            layer.contiguous(memory_format=torch.channels_last) for layer in views.to(device).flatten(0, 1).split(1, 1)
        )
        with torch.autocast(device.type, torch.bfloat16, enabled=_has_fast_bfloat16(device)):
            outputs = network(images)
            with torch.no_grad():
                fields = held(images[: 2 * _HELD_VIEWS : 2])[1:] if held else None
        losses = pair_losses(outputs, corners, twins.to(device), rolls.to(device), fields)
        losses["total"].backward()
        optimizer.step(peak_rate * min(1, step / _WARM_UP, (options.steps + 1 - step) / (0.6 * options.steps)))
        totals.update({name: value.item() for name, value in losses.items()}, steps=1)
        if step % _CHECKPOINT_EVERY == 0 or step == options.steps:
            count = totals.pop("steps")
            _log.info("Step %d: %s", step, ", ".join(f"{name} {total / count:.3f}" for name, total in totals.items()))
            totals.clear()
            states = [part.state_dict() for part in optimizer.parts]
            save_checkpoint(checkpoint, step=step, network=network.state_dict(), optimizer=states)


def _batches(photos: list[Path], options: FeatureTraining, done: int) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Drawing pairs costs about as much as learning from them, so each batch serves again, mirrored."""
    numbers = range(done // 2 * options.pairs, (options.steps + 1) * options.pairs)
    loader = DataLoader(Pairs(photos, options.seed), options.pairs, sampler=numbers, num_workers=options.workers)
    previous = None
    for views, twins, rolls in loader:
        yield views, twins, rolls
        if previous:  # a step late, so that successive steps see different scenes
            yield previous
        previous = views.flip(-1), twins.flip(2) * torch.tensor([-1.0, 1]), -rolls


def _has_fast_bfloat16(device: torch.device) -> bool:
    return torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()


class _Optimizer:
    """Muon for the kernels, which gets much further than Adam in the same steps, and Adam for the biases."""

    def __init__(self, network: nn.Module) -> None:
        self.network = network
        self.kernels = [parameter for parameter in network.parameters() if parameter.ndim == 4]
        self.matrices = [self._as_matrix(kernel.data) for kernel in self.kernels]  # Muon takes only matrices
        self.parts = [
            torch.optim.Muon(self.matrices, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
            torch.optim.Adam([parameter for parameter in network.parameters() if parameter.ndim != 4]),
        ]

    def step(self, rate: float) -> None:
        nn.utils.clip_grad_norm_(self.network.parameters(), 5.0)
        for matrix, kernel in zip(self.matrices, self.kernels, strict=True):
            matrix.grad = None if kernel.grad is None else self._as_matrix(kernel.grad)
        for part in self.parts:
            part.param_groups[0]["lr"] = rate
            part.step()
        self.network.zero_grad()

    @staticmethod
    def _as_matrix(kernel: Tensor) -> Tensor:
        """A view, not a copy, of a channels-last kernel."""
        return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)
