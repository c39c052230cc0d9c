"""Calls whose outputs come from NumPy in float64, from finite differences, or from ONNX."""

from . import (
    elementwise,
    indexing,
    layers,
    onednn,
    onednn_networks,
    onnx_fused,
    onnx_models,
    onnx_ops,
    paddle_ops,
    quantized,
    recurrent,
    reductions,
    special,
    tensorflow_ops,
    windows,
)
from .tools import reseed

FAMILIES = {
    family.__name__: family
    for module in (
        elementwise,
        indexing,
        layers,
        onednn,
        onednn_networks,
        onnx_fused,
        onnx_models,
        onnx_ops,
        paddle_ops,
        quantized,
        recurrent,
        reductions,
        special,
        tensorflow_ops,
        windows,
    )
    for family in module.FAMILIES
}


def calls_of(family):
    reseed()
    return list(FAMILIES[family]())
