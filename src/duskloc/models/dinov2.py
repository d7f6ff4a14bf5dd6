"""DINOv2-S (Oquab et al., Apache-2.0) as an ONNX graph, written straight from its published weights with no torch."""

import hashlib
import logging
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import QuantType, quantize_dynamic
from safetensors.numpy import load_file

from duskloc.models import MODELS, download

BLOCKS, WIDTH, HEADS, GRID = 12, 384, 6, 37  # GRID is the side of the square of positions that it was trained on
DESCRIBING_BLOCKS, AXES = (8, 10), 96  # their attention values tell patches apart better than the final tokens do

_EMBED = """
    patches = Conv<strides=[14, 14]>(image, patch_weight, patch_bias)
    shape = Shape(patches)
    positions = Resize<mode="cubic">(patch_positions, , , shape)
    placed = Add(patches, positions)
    flat = Reshape(placed, flat_shape)
    rows = Transpose<perm=[0, 2, 1]>(flat)
    x0 = Concat<axis=1>(class_token, rows)
"""
_BLOCK = """
    n{i} = LayerNormalization<epsilon=1e-6>(x{i}, norm1_weight{i}, norm1_bias{i})
    {query}
    {key}
    {value}
    q{i} = Reshape(query{i}, head_shape)
    k{i} = Reshape(key{i}, head_shape)
    v{i} = Reshape(value{i}, head_shape)
    qt{i} = Transpose<perm=[0, 2, 1, 3]>(q{i})
    kt{i} = Transpose<perm=[0, 2, 3, 1]>(k{i})
    vt{i} = Transpose<perm=[0, 2, 1, 3]>(v{i})
    scores{i} = MatMul(qt{i}, kt{i})
    attention{i} = Softmax(scores{i})
    heads{i} = MatMul(attention{i}, vt{i})
    ht{i} = Transpose<perm=[0, 2, 1, 3]>(heads{i})
    merged{i} = Reshape(ht{i}, token_shape)
    {mixed}
    y{i} = Add(x{i}, mixed{i})
    m{i} = LayerNormalization<epsilon=1e-6>(y{i}, norm2_weight{i}, norm2_bias{i})
    {wide}
    gelu{i} = Gelu(wide{i})
    {narrow}
    x{next} = Add(y{i}, narrow{i})
"""
# Each linear layer: its input, and its name in the published file.
_LINEAR = {
    "query": ("n", "attention.attention.query"),
    "key": ("n", "attention.attention.key"),
    "value": ("n", "attention.attention.value"),
    "mixed": ("merged", "attention.output.dense"),
    "wide": ("m", "mlp.fc1"),
    "narrow": ("gelu", "mlp.fc2"),
}


def export(path: Path) -> None:
    """With 8-bit matrices, which makes it a quarter of the size and nearly twice as fast."""
    published = download(MODELS["dinov2"].source)
    model = build(load_file(published))
    # Exports differ in their bytes from one library version to the next, yet their features can be compared.
    onnx.helper.set_model_props(model, {"identity": f"1-{hashlib.sha256(published.read_bytes()).hexdigest()[:10]}"})
    onnx.save(model, path)
    logging.disable(logging.WARNING)  # the quantizer's advice on pre-processing is not for users
    try:  # reduce_range: without VNNI, x86 saturates on sums of full 8-bit products
        quantize_dynamic(path, path, ["MatMul"], per_channel=True, reduce_range=True, weight_type=QuantType.QInt8)
    finally:
        logging.disable(logging.NOTSET)


def build(published: dict[str, np.ndarray]) -> onnx.ModelProto:
    """From a (1, 3, H, W) normalized RGB image to the last block's tokens, and two blocks' shortened values."""
    positions = published["embeddings.position_embeddings"]
    weights = {
        "patch_weight": published["embeddings.patch_embeddings.projection.weight"],
        "patch_bias": published["embeddings.patch_embeddings.projection.bias"],
        "patch_positions": positions[0, 1:].T.reshape(1, WIDTH, GRID, GRID),
        "class_token": published["embeddings.cls_token"] + positions[:, :1],
        "flat_shape": np.array([1, WIDTH, -1], np.int64),
        "head_shape": np.array([1, -1, HEADS, WIDTH // HEADS], np.int64),
        "token_shape": np.array([1, -1, WIDTH], np.int64),
        "norm_weight": published["layernorm.weight"],
        "norm_bias": published["layernorm.bias"],
    }
    body = _EMBED
    for i in range(BLOCKS):
        block = {name.removeprefix(f"encoder.layer.{i}."): array for name, array in published.items()}
        # Constant factors on a layer's output are folded into its weights.
        factors = {
            "query": (WIDTH // HEADS) ** -0.5,
            "mixed": block["layer_scale1.lambda1"],
            "narrow": block["layer_scale2.lambda1"],
        }
        lines = {}
        for layer, (source, name) in _LINEAR.items():
            for part in "weight", "bias":
                weights[f"{layer}_{part}{i}"] = block[f"{name}.{part}"].T * factors.get(layer, 1)
            lines[layer] = (
                f"{layer}_product{i} = MatMul({source}{i}, {layer}_weight{i})\n"
                f"{layer}{i} = Add({layer}_product{i}, {layer}_bias{i})"
            )
        weights |= {f"{n}_{part}{i}": block[f"{n}.{part}"] for n in ("norm1", "norm2") for part in ("weight", "bias")}
        body += _BLOCK.format(i=i, next=i + 1, **lines)
        if i in DESCRIBING_BLOCKS:
            weights[f"axes{i}"] = _main_axes(block["attention.attention.value.weight"] * block["norm1.weight"])
            body += f"short{i} = MatMul(value{i}, axes{i})"
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 20]>
        dinov2 (float[1, 3, H, W] image) => (float[1, T, {WIDTH}] tokens, float[2, T, {AXES}] values) {{
            {body}
            tokens = LayerNormalization<epsilon=1e-6>(x{BLOCKS}, norm_weight, norm_bias)
            values = Concat<axis=0>({", ".join(f"short{i}" for i in DESCRIBING_BLOCKS)})
        }}""")
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


def _main_axes(matrix: np.ndarray) -> np.ndarray:
    """The directions in which a layer's output varies most, with signs that are the same on every machine."""
    axes = np.linalg.svd(matrix.astype(float))[0][:, :AXES]
    return (axes * np.sign(axes[np.abs(axes).argmax(0), np.arange(AXES)])).astype(np.float32)
