"""VGG-16 up to its last convolution, as an ONNX graph built straight from its weights.

The graph takes (1, 3, H, W) BGR from 0 to 255 and holds the preprocessing, so timm's and Keras's fill the same slot.
"""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static
from safetensors import safe_open

from duskloc.errors import DusklocError
from duskloc.models import MODELS, download

Layer = tuple[np.ndarray, np.ndarray]  # (out, in, 3, 3) kernel and (out,) bias

POOL_AFTER = (1, 3, 6, 9)
TIMM_LAYERS = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)
CALIBRATION_IMAGES = 4


def export_timm(path: Path) -> None:
    _save_int8(timm_graph(), path)


def export_keras(path: Path, weights: str = "imagenet") -> None:
    """`weights` is Keras's argument: `imagenet`, or a file of the convolution layers' weights."""
    import keras

    try:
        model = keras.applications.VGG16(include_top=False, weights=weights)
    except Exception as error:  # Keras raises a bare Exception when a download fails
        raise DusklocError(f"Keras cannot load the weights {weights}: {error}") from error
    _save_int8(keras_graph(model), path)


def timm_graph() -> onnx.ModelProto:
    with safe_open(download(MODELS["vgg16"].source), "numpy") as file:
        layers = [(file.get_tensor(f"features.{n}.weight"), file.get_tensor(f"features.{n}.bias")) for n in TIMM_LAYERS]
    layers[0] = layers[0][0][:, ::-1], layers[0][1]  # trained on RGB
    return _graph(layers, 255 * np.array([0.406, 0.456, 0.485]), 255 * np.array([0.225, 0.224, 0.229]))


def keras_graph(model: Any) -> onnx.ModelProto:
    """Keras's preprocessing is Caffe's: BGR, less ImageNet's means, not scaled."""
    weights = [layer.get_weights() for layer in model.layers if layer.weights]
    layers = [(kernel.transpose(3, 2, 0, 1), bias) for kernel, bias in weights]
    return _graph(layers, np.array([103.939, 116.779, 123.68]), np.ones(3))


def _graph(layers: Sequence[Layer], mean: np.ndarray, deviation: np.ndarray) -> onnx.ModelProto:
    constants = {"mean": mean.reshape(3, 1, 1), "deviation": deviation.reshape(3, 1, 1)}
    nodes: list[onnx.NodeProto] = []

    def add(operator: str, *operands: str, **attributes: Any) -> None:
        source = nodes[-1].output[0] if nodes else "image"
        nodes.append(helper.make_node(operator, [source, *operands], [f"{operator}{len(nodes)}"], **attributes))

    add("Sub", "mean")
    add("Div", "deviation")
    for number, (kernel, bias) in enumerate(layers):
        constants |= {f"kernel{number}": kernel, f"bias{number}": bias}
        add("Conv", f"kernel{number}", f"bias{number}", pads=[1] * 4)
        add("Relu")
        if number in POOL_AFTER:
            add("MaxPool", kernel_shape=[2, 2], strides=[2, 2])
    tensors = [numpy_helper.from_array(value.astype(np.float32), name) for name, value in constants.items()]
    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, "height", "width"])
    last = helper.make_tensor_value_info(nodes[-1].output[0], onnx.TensorProto.FLOAT, [1, 512, "rows", "columns"])
    graph = helper.make_graph(nodes, "vgg16", [image], [last], tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    # Quantizing gives other bytes on another computer, yet a map must open on both: it records this hash instead.
    helper.set_model_props(model, {"weights": hashlib.sha256(b"".join(t.raw_data for t in tensors)).hexdigest()[:12]})
    return model


def _save_int8(model: onnx.ModelProto, path: Path) -> None:
    def hide_advice(record: logging.LogRecord) -> bool:  # to simplify a graph that is as simple as can be
        return "pre-process" not in record.getMessage()

    logging.getLogger().addFilter(hide_advice)
    onnx.save(model, path)
    quantize_static(
        path,
        path,
        _Collages(),
        op_types_to_quantize=["Conv", "Relu", "MaxPool"],
        activation_type=QuantType.QUInt8,
        per_channel=True,
        reduce_range=True,  # 7-bit weights: with 8, x86 processors that lack VNNI saturate
    )
    logging.getLogger().removeFilter(hide_advice)


class _Collages(CalibrationDataReader):
    """Overlapping discs of all sizes. They excite the network much as photographs do, and need no download."""

    def __init__(self) -> None:
        self._seeds = iter(range(CALIBRATION_IMAGES))

    def get_next(self) -> dict[str, np.ndarray] | None:
        if (seed := next(self._seeds, None)) is None:
            return None
        rng, image = np.random.default_rng(seed), np.zeros((224, 224, 3), np.uint8)
        for radius in np.geomspace(150, 2, 100 * (seed + 1)):
            colour = (rng.uniform(0, 255) + rng.normal(0, 40, 3)).tolist()
            cv2.circle(image, rng.integers(224, size=2).tolist(), int(radius), colour, -1, cv2.LINE_AA)
        return {"image": image.transpose(2, 0, 1)[None].astype(np.float32)}
