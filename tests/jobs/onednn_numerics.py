"""Primitives of each named oneDNN whose results are approximate: onednn_numerics.py LIBRARY..."""

import sys
from ctypes import c_int64

import numpy as np
from onednn_primitives import (
    DIFF_DST,
    DIFF_SRC,
    DST,
    INFERENCE,
    SRC,
    TRAINING,
    TYPES,
    OneDNN,
    random,
)

TYPES["uint16"] = 2  # stands for bfloat16
ELTWISE = """relu tanh elu square abs sqrt linear soft_relu logistic exp gelu_tanh gelu_erf swish
    log clip clip_v2 pow mish hardswish"""


def normal(*shape, scale=1.0):
    return (random.standard_normal(shape) * scale).astype("float32")


def execute(dnnl, descriptor, arguments):
    assert dnnl.execute(descriptor, {key: dnnl.memory(x) for key, x in arguments.items()}) == 0


def activations(dnnl):
    for name in ELTWISE.split():
        x = np.concatenate([normal(300, scale=scale) for scale in (1e-3, 1, 8)])
        x = abs(x) if name in ("sqrt", "log", "pow") else x
        y, slope, algorithm = normal(900), normal(900), dnnl.algorithm(f"eltwise_{name}")
        forward = dnnl.describe("eltwise_forward", TRAINING, algorithm, x, [y], 0.25, 0.5)
        execute(dnnl, forward, {SRC: x, DST: y})
        backward = dnnl.describe("eltwise_backward", algorithm, y, [y], x, 0.25, 0.5, hint=forward)
        execute(dnnl, backward, {SRC: x, DIFF_DST: normal(900), DIFF_SRC: slope})


def reorder(dnnl, x, dtype, scales=None):
    y, attributes = np.zeros(x.shape, dtype), dnnl.make("primitive_attr_create")
    arguments = {SRC: x, DST: y}
    if scales is not None and dnnl.old:
        dnnl.call(
            "primitive_attr_set_output_scales", attributes, c_int64(len(scales)), 2, scales.ctypes
        )
    elif scales is not None:
        dnnl.call("primitive_attr_set_scales_mask", attributes, SRC, 2)
        arguments[4096 | SRC] = scales
    sides = dnnl.layout(x), dnnl.engine, dnnl.layout(y), dnnl.engine
    execute(dnnl, dnnl.make("reorder_primitive_desc_create", *sides, attributes), arguments)
    return y


def conversions(dnnl):
    x, scales = normal(50, 7), abs(normal(7, scale=60))
    reorder(dnnl, reorder(dnnl, x, "uint16"), "float32")
    for dtype in "int8", "uint8", "int32":
        reorder(dnnl, reorder(dnnl, x, dtype, scales), "float32", 1 / scales)


def recurrences(dnnl):
    first_direction = 0 if dnnl.old else 1
    for kind, gates, biases in ("lstm", 4, 4), ("gru", 3, 3), ("lbr_gru", 3, 4):
        for direction, count in enumerate((1, 1, 2), first_direction):
            x, y, states = normal(30, 3, 5), normal(30, 3, 8 * count), normal(4, 1, count, 3, 8)
            w, u, b = (
                normal(1, count, 5, gates, 8),
                normal(1, count, 8, gates, 8),
                normal(1, count, biases, 8),
            )
            before, after = states[: 1 + (kind == "lstm")], states[2 : 3 + (kind == "lstm")]
            extras = [[None], [None]] if kind == "lstm" else []
            layouts = x, *before, w, u, *extras, b, y, *after
            descriptor = dnnl.describe(f"{kind}_forward", INFERENCE, direction, *layouts, 0)
            arguments = dict(enumerate([x, *before], SRC)) | dict(enumerate([y, *after], DST))
            execute(dnnl, descriptor, arguments | {33: w, 34: u, 41: b})


for path in sys.argv[1:]:
    for case in activations, conversions, recurrences:
        case(OneDNN(path))
