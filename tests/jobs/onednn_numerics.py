"""Primitives of each named oneDNN whose results are approximate: onednn_numerics.py LIBRARY..."""

import sys
from ctypes import byref, c_float, c_int64, c_void_p
from itertools import product

import numpy as np
from onednn_primitives import (
    DIFF_DST,
    DIFF_SRC,
    DST,
    INFERENCE,
    SRC,
    TRAINING,
    TYPES,
    WEIGHTS,
    OneDNN,
    dims,
    random,
)

TYPES["uint16"] = 2  # stands for bfloat16
BACKWARD, WORKSPACE, WEIGHTS_LAYOUT, WORKSPACE_LAYOUT = 128, 64, 131, 135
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


def chosen_layout(dnnl, descriptor, query):
    dnnl.library.dnnl_primitive_desc_query_md.restype = c_void_p
    return c_void_p(dnnl.library.dnnl_primitive_desc_query_md(descriptor, query, 0))


def allocate(dnnl, layout):
    return dnnl.make("memory_create", layout, dnnl.engine, c_void_p(-1))


def with_workspace(dnnl, descriptor):
    return {WORKSPACE: allocate(dnnl, chosen_layout(dnnl, descriptor, WORKSPACE_LAYOUT))}


def in_layout(dnnl, x, layout, attributes=None):
    sides = dnnl.layout(x), dnnl.engine, layout, dnnl.engine
    descriptor = dnnl.make("reorder_primitive_desc_create", *sides, attributes)
    memory = allocate(dnnl, layout)
    assert dnnl.execute(descriptor, {SRC: dnnl.memory(x), DST: memory}) == 0
    return memory


def train_network(dnnl, kind, direction, layers):
    """Forward and backward. The operands are listed in the order in which oneDNN takes them."""
    front, gates = (layers, 1 + direction // 2), {"vanilla_rnn": 1, "lstm": 4}.get(kind, 3)
    weights, state = (*front, 8, gates, 8), (*front, 3, 8)
    shapes = {SRC: (4, 3, 8), SRC + 1: state, 33: weights, 34: weights}
    shapes |= {41: (*front, gates + kind.startswith("lbr"), 8)}
    shapes |= {DST: (4, 3, 16 if direction == 2 else 8), DST + 1: state}
    if kind == "lstm":
        shapes |= {SRC + 2: state, 35: (*front, 3, 8), 36: (*front, 8, 8), DST + 2: state}
    if "augru" in kind:
        shapes[SRC + 3] = 4, 3, 1
    order = sorted(shapes, key=lambda number: (DST <= number < 33, number))
    given = {number: normal(*shapes[number], scale=0.25) for number in order}
    slopes = {number + 128: normal(*shapes[number]) for number in order}
    head, tail = [direction + (not dnnl.old)], [0]
    if kind == "vanilla_rnn":
        head, tail = (
            [dnnl.algorithm(("eltwise_relu", "eltwise_tanh")[direction % 2]), *head],
            [0, 0.25, 0.0],
        )
    version = "_v3" if kind == "lstm" else ""
    forward = dnnl.describe(
        f"{kind}_forward", TRAINING, *head, *given.values(), *tail, version=version
    )
    workspace = with_workspace(dnnl, forward)
    assert dnnl.execute(forward, {n: dnnl.memory(x) for n, x in given.items()} | workspace) == 0
    if "augru" in kind:  # Its backward pass is a known fault.
        return
    for number in {33, 34, 36} & set(given):  # The backward pass wants the inputs' dim last.
        given[number] = np.moveaxis(np.moveaxis(given[number], 2, -1).copy(), -1, 2)
    layouts = *given.values(), *slopes.values()
    backward = dnnl.describe(
        f"{kind}_backward", BACKWARD, *head, *layouts, *tail, hint=forward, version=version
    )
    memories = {number: dnnl.memory(x) for number, x in (given | slopes).items()}
    assert dnnl.execute(backward, memories | workspace) == 0


def networks(dnnl):
    for kind in "vanilla_rnn", "lstm", "gru", "lbr_gru":
        for direction in range(4):
            train_network(dnnl, kind, direction, 2 - direction % 2)
    for kind in "augru", "lbr_augru":
        train_network(dnnl, kind, 0, 1)


def neighbours(dnnl):
    x, y, up, slope = (normal(2, 6, 5, 4) for _ in range(4))
    slopes = {DIFF_DST: up, DIFF_SRC: slope}
    for name in "lrn_across_channels", "lrn_within_channel":
        algorithm, settings = dnnl.algorithm(name), (c_int64(3), 0.5, 0.625, 2.0)
        forward = dnnl.describe("lrn_forward", TRAINING, algorithm, x, [y], *settings)
        execute(dnnl, forward, {SRC: x, DST: y})
        backward = dnnl.describe("lrn_backward", algorithm, y, [y], x, *settings, hint=forward)
        execute(dnnl, backward, {SRC: x} | slopes)
    forward = dnnl.describe("shuffle_forward", TRAINING, x, [y], 1, c_int64(3))
    execute(dnnl, dnnl.describe("shuffle_backward", x, [y], 1, c_int64(3), hint=forward), slopes)
    if not dnnl.old:
        given = {SRC: x, 49: normal(2, 3), 50: normal(2, 3), 51: normal(6), 52: normal(6)}
        settings = c_int64(3), 0.125, 6
        forward = dnnl.describe("group_normalization_forward", TRAINING, x, y, *settings)
        execute(dnnl, forward, given | {DST: y})
        backward = dnnl.describe(
            "group_normalization_backward", BACKWARD, x, y, x, *settings, hint=forward
        )
        execute(dnnl, backward, given | slopes | {255: normal(6), 256: normal(6)})


def max_pooling(dnnl):
    """With ties, in each layout that has a kernel of its own. Over 255 taps need an int32."""
    for tags, sizes, kernel, dilation in (
        ("abc acb aBc8b", (9,), (3,), 0),
        ("abcd acdb aBcd8b aBcd16b", (7, 6), (3, 2), 0),
        ("abcde acdeb aBcde8b", (5, 4, 6), (3, 2, 4), 0),
        ("abcd aBcd8b", (18, 19), (17, 16), 0),
        ("abcd", (7, 6), (3, 2), 1),
    ):
        spans = (np.array(kernel) - 1) * (dilation + 1) + 1
        x, up = normal(2, 11, *sizes).round(), normal(2, 11, *(sizes - spans + 2) // 2 + 1)
        geometry = [dims(*[each] * len(sizes)) for each in (2, dilation, 1, 1)]
        geometry.insert(1, dims(*kernel))
        kind, algorithm = "pooling_v2" if dnnl.old else "pooling", dnnl.algorithm("pooling_max")
        for tag in tags.split():
            wide, narrow = dnnl.layout(x, tag), dnnl.layout(up, tag)
            settings = algorithm, wide, narrow, *geometry
            forward = dnnl.describe(f"{kind}_forward", TRAINING, *settings)
            backward = dnnl.describe(f"{kind}_backward", *settings, hint=forward)
            workspace = with_workspace(dnnl, forward)
            data = {SRC: in_layout(dnnl, x, wide), DST: allocate(dnnl, narrow)}
            slopes = {DIFF_DST: in_layout(dnnl, up, narrow), DIFF_SRC: allocate(dnnl, wide)}
            assert dnnl.execute(forward, data | workspace) == 0
            assert dnnl.execute(backward, slopes | workspace) == 0


def signed(*shape):
    return random.integers(-60, 60, shape).astype("int8")


def compensation(dnnl):
    """The library chooses the weights' layout, with sums for a signed source or its zero point."""
    x, y, zero = signed(1, 8, 5, 5), normal(1, 24, 3, 3), np.array([3], "int32")
    geometry = dims(1, 1), [dims(0, 0)], dims(0, 0), dims(0, 0)
    for w, has_zero in product((signed(24, 8, 3, 3), signed(2, 12, 4, 3, 3)), (False, True)):
        attributes = dnnl.make("primitive_attr_create")
        arguments = {}
        if has_zero and dnnl.old:
            dnnl.call("primitive_attr_set_zero_points", attributes, SRC, c_int64(1), 0, zero.ctypes)
        elif has_zero:
            dnnl.call("primitive_attr_set_zero_points_mask", attributes, SRC, 0)
            arguments[8192 | SRC] = dnnl.memory(zero)
        source, result = dnnl.layout(x, "acdb"), dnnl.layout(y, "acdb")
        layouts = source, dnnl.layout(w, "any"), None, result
        descriptor = dnnl.describe(
            "convolution_forward", INFERENCE, 1, *layouts, *geometry, attributes=attributes
        )
        arguments[WEIGHTS] = in_layout(dnnl, w, chosen_layout(dnnl, descriptor, WEIGHTS_LAYOUT))
        arguments |= {SRC: in_layout(dnnl, x, source), DST: allocate(dnnl, result)}
        assert dnnl.execute(descriptor, arguments) == 0


def masks(dnnl):
    """On square operands, whose shapes do not tell along which dim the scales lie."""
    reorder(dnnl, normal(7, 7), "int8", abs(normal(7, scale=60)))
    attributes, x = dnnl.make("primitive_attr_create"), normal(2, 3, 8)
    dnnl.call("primitive_attr_set_rnn_data_qparams", attributes, 60.0, 64.0)
    in_layout(dnnl, x, dnnl.layout(x.astype("uint8")), attributes)
    if dnnl.old:
        return
    x, w, y = normal(3, 64), signed(64, 64), normal(3, 64)
    attributes = dnnl.make("primitive_attr_create")
    dnnl.call("primitive_attr_set_fpmath_mode_v2", attributes, 0, 1)
    dnnl.call("primitive_attr_set_scales", attributes, WEIGHTS, 3, 2, dims(32, 1), TYPES["float32"])
    dnnl.call("primitive_attr_set_zero_points", attributes, WEIGHTS, 2, 0, dims(), TYPES["int8"])
    given = {
        SRC: x,
        WEIGHTS: w,
        DST: y,
        4096 | WEIGHTS: normal(2, 64).T,
        8192 | WEIGHTS: signed(64),
    }
    execute(dnnl, dnnl.describe("matmul", x, w, None, y, attributes=attributes), given)
    scale, attributes = c_float(0.75), dnnl.make("primitive_attr_create")
    dnnl.call("primitive_attr_set_scales_v2", attributes, SRC, 0, 0, dims(), TYPES["float32"], 1)
    layout = dnnl.make("memory_desc_create_host_scalar", TYPES["float32"])
    x = signed(3, 64)
    given = {number: dnnl.memory(each) for number, each in {SRC: x, WEIGHTS: w, DST: y}.items()}
    given[4096 | SRC] = dnnl.make("memory_create_host_scalar", layout, byref(scale))
    assert dnnl.execute(dnnl.describe("matmul", x, w, None, y, attributes=attributes), given) == 0


CASES = (
    activations,
    conversions,
    recurrences,
    networks,
    neighbours,
    max_pooling,
    compensation,
    masks,
)

for path in sys.argv[1:]:
    for case in CASES:
        case(OneDNN(path))
