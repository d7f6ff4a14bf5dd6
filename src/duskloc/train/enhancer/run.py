"""The training loop, its checkpoint and the export."""

import logging
import warnings
from pathlib import Path
from time import monotonic

import numpy as np
import onnx
import torch

from duskloc.config.runtime import RuntimeConfig
from duskloc.errors import DusklocError
from duskloc.process.progress import track
from duskloc.process.runtime import Network, limit_threads
from duskloc.train.enhancer.exposures import exposed_views, load_images
from duskloc.train.enhancer.losses import total_loss
from duskloc.train.enhancer.model import Enhancer
from duskloc.train.enhancer.options import EnhancerTraining
from duskloc.train.files import load_checkpoint, model_output, save_checkpoint

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 30
MAY_CHANGE = {"folder", "out", "steps", "device", "threads"}  # between a run and its resumption


def train(options: EnhancerTraining, images: list[np.ndarray] | None = None) -> Path:
    """Train or resume, then export. `images` saves reading the folder again."""
    device = _device(options.device)
    limit_threads(options.threads)
    torch.set_num_threads(options.threads)
    torch.manual_seed(options.seed)
    model = Enhancer(options.network).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), weight_decay=1e-4, foreach=True)
    first = _resume(model, optimizer, options)
    images = images or load_images(options.folder)
    output = model_output(options.out / "enhancer.onnx", rb"\x04side\x12.\d+\Z")  # the property that `export` sets
    log.info("training on %d images on %s, from step %d of %d", len(images), device, first, options.steps)
    saved, losses = monotonic(), []
    for step in track(range(first, options.steps), "Training"):
        progress = (step + 0.5) / options.steps
        optimizer.param_groups[0]["lr"] = options.rate * min(20 * progress, 1, 1.5 * (1 - progress))
        optimizer.zero_grad()
        losses.append(_backward(model, images, options, np.random.default_rng([options.seed, step]), device))
        if not np.isfinite(losses[-1]):
            raise DusklocError(f"training diverged at step {step}: start again in another --out with a lower --rate")
        optimizer.step()
        if monotonic() - saved > CHECKPOINT_SECONDS or step + 1 == options.steps:
            _save(model, optimizer, options, step + 1)
            log.info("step %d, loss %.4f", step + 1, np.mean(losses))
            saved, losses = monotonic(), []
    with output.draft() as draft:
        export(model.to("cpu", memory_format=torch.contiguous_format).eval(), draft)
    return output.path


def export(model: Enhancer, path: Path) -> None:
    """Write ONNX for images of any size, and check that it gives the same pixels as torch on another size."""
    side = model.architecture.side

    def inputs(height: int, width: int) -> tuple[torch.Tensor, ...]:
        image = torch.randint(40, (1, 3, height, width), dtype=torch.uint8, generator=torch.Generator())
        return image, model.thumbnail(image / 255)

    size = {2: torch.export.Dim("height"), 3: torch.export.Dim("width")}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about torch's own internals
        program = torch.onnx.export(
            model,
            inputs(48, 64),
            dynamic_shapes=(size, None),
            output_names=["bright", "gain"],
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    graph = program.model_proto
    for part in (graph.graph, *graph.graph.node, *graph.graph.value_info, *graph.graph.input, *graph.graph.output):
        part.ClearField("metadata_props")  # stack traces, with the paths of this computer
    onnx.helper.set_model_props(graph, {"side": str(side)})
    path.write_bytes(graph.SerializeToString())
    trial = inputs(91, 122)
    exported, _ = Network(path, RuntimeConfig(device="cpu"))(*(tensor.numpy() for tensor in trial))
    if (gap := abs(exported.astype(int) - model(*trial)[0].numpy()).max()) > 1:
        raise DusklocError(f"the export differs from the trained network by {gap} grey levels")


def _backward(
    model: Enhancer, images: list[np.ndarray], options: EnhancerTraining, rng: np.random.Generator, device: str
) -> float:
    """Gradients of one batch, and its loss."""
    dark = exposed_views(images, options.batch, 2 * options.network.side, rng).to(device)
    matrices = model.curves(model.thumbnail(dark))
    dark = dark.contiguous()
    loss = total_loss(dark, model.brighten(dark, matrices), matrices, options.loss)
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 0.3)
    return loss.item()


def _device(name: str) -> str:
    if name == "cuda" and not torch.cuda.is_available():
        raise DusklocError("--device is cuda, but torch finds no GPU")
    return "cuda" if name != "cpu" and torch.cuda.is_available() else "cpu"


def _save(model: Enhancer, optimizer: torch.optim.Optimizer, options: EnhancerTraining, step: int) -> None:
    recipe = options.model_dump(exclude=MAY_CHANGE)
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step, "recipe": recipe}
    save_checkpoint(options.out / "checkpoint.pt", **state)


def _resume(model: Enhancer, optimizer: torch.optim.Optimizer, options: EnhancerTraining) -> int:
    """The step to go on from."""
    path = options.out / "checkpoint.pt"
    if not (state := load_checkpoint(path, "model", "optimizer", "step", "recipe")):
        return 0
    recipe = state["recipe"]
    if changed := [key for key, value in options.model_dump(exclude=MAY_CHANGE).items() if recipe.get(key) != value]:
        raise DusklocError(
            f"{path} was trained with another {', '.join(changed)}: repeat those or choose another --out"
        )
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    return state["step"]
