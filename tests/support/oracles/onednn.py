from dataclasses import replace
from functools import partial

import ml_dtypes
import numpy as np

from .elementwise import erf, gelu_tanh, numpy_function, softplus
from .layers import normalize
from .tools import gradient, gradients, integers, primitive, sigmoid, softmax, uniform, values
from .windows import convolve, geometry_of, patches, resize, transposed_convolve

FORWARD = {"prop_kind": "forward_training"}
BACKWARD = {"prop_kind": "backward_data"}

# With alpha = 0.25 and beta = 0.5.
ELTWISE = {
    "relu": lambda x: np.maximum(x, x / 4),
    "tanh": np.tanh,
    "elu": lambda x: np.where(x > 0, x, np.expm1(x) / 4),
    "square": np.square,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "linear": lambda x: x / 4 + 0.5,
    "soft_relu": lambda x: 4 * softplus(x / 4),
    "logistic": sigmoid,
    "exp": np.exp,
    "gelu_tanh": gelu_tanh,
    "gelu_erf": lambda x: x / 2 * (1 + erf(x / 2**0.5)),
    "swish": lambda x: x * sigmoid(x / 4),
    "log": np.log,
    "clip": lambda x: np.clip(x, 0.25, 0.5),
    "clip_v2": lambda x: np.clip(x, 0.25, 0.5),
    "pow": lambda x: x**0.5 / 4,
    "round": np.round,
    "mish": lambda x: x * np.tanh(softplus(x)),
    "hardsigmoid": lambda x: np.clip(x / 4 + 0.5, 0, 1),
    "hardswish": lambda x: x * np.clip(x / 4 + 0.5, 0, 1),
}


def onednn_elementwise():
    up = values(12)
    for name, function in ELTWISE.items():
        x = (
            uniform(0.1, 3, 12)
            if name in ("sqrt", "log", "pow")
            else np.append(uniform(-3, 3, 11), 0.375)
        )
        x = x / 4 if name == "elu" else x  # nearer saturation, a rounded dst says little of x
        saved = {"": {"src": x}}
        if name in ("relu", "tanh", "elu", "sqrt", "logistic", "exp", "clip_v2"):
            saved["_use_dst_for_bwd"] = {"dst": function(x)}
        for suffix, given in saved.items():
            attrs = {"algorithm": f"eltwise_{name}{suffix}", "alpha": 0.25, "beta": 0.5}
            yield from primitive("eltwise", function(x), src=x, **attrs, **FORWARD)
            slope = {"diff_src": gradient(function, x, up)}
            if name != "round":
                yield from primitive("eltwise", slope, diff_dst=up, **given, **attrs, **BACKWARD)
    x, y = integers(1, 4, 3, 4) / 2, integers(1, 4, 1, 4) / 2
    for name in ("add", "sub", "mul", "div", "max", "min", "ge", "gt", "le", "lt", "eq", "ne"):
        result = numpy_function(name)(x, y).astype("float64")
        yield from primitive("binary", result, src=x, src_1=y, algorithm=f"binary_{name}")
    yield from primitive(
        "prelu", np.where(x > 1, x - 1, (x - 1) * y), src=x - 1, weights=y, **FORWARD
    )


def onednn_movements():
    x, y, scales = values(3, 4), values(3, 4), uniform(0.01, 0.02, 4)
    zero = np.array([5], "int32")
    yield from primitive("reorder", x.astype(ml_dtypes.bfloat16), src=x)
    q = np.clip(np.rint(x / scales + 5), -128, 127).astype("int8")
    yield from primitive("reorder", q, src=x, dst_scales=scales, dst_zero_points=zero)
    yield from primitive(
        "reorder", (q - 5.0) * scales, src=q, src_scales=scales, src_zero_points=zero
    )
    q = np.clip(np.rint(x * 64 * y[:, :1]), 0, 255).astype("uint8")
    yield from primitive("reorder", q, src=x, output_scales=64 * y[:, 0], output_scales_mask=1)
    yield from primitive("sum", 2 * x - y / 4, src=[x, y], scales=[2.0, -0.25])
    yield from primitive("concat", np.concatenate([x, y, x], 1), src=[x, y, x], axis=1)


def onednn_products():
    x, w, b, old, other = values(3, 9), values(4, 9), values(4), values(3, 4), values(1, 4)
    chain = [
        {"kind": "sum", "scale": 0.5, "zero_point": 0},
        {"kind": "eltwise", "algorithm": "eltwise_elu", "alpha": 0.25, "beta": 0.0, "scale": 2.0},
        {"kind": "binary", "algorithm": "binary_mul"},
        {"kind": "prelu"},
    ]
    y = 2 * ELTWISE["elu"](x @ w.T + b + old / 2) * other
    fused = {"post_ops": chain, "dst": old, "post_op_src[2]": other, "post_op_weights[3]": b}
    y = np.where(y > 0, y, y * b)
    yield from primitive("matmul", y, src=x, weights=w.T, bias=b[None], **fused)
    yield from primitive(
        "inner_product", y, src=x.reshape(3, 3, 3), weights=w.reshape(4, 3, 3), bias=b, **fused
    )
    dx, dw, db = gradients(lambda x, w, b: x @ w.T + b, (x, w, b), old)
    yield from primitive("inner_product", {"diff_src": dx}, diff_dst=old, weights=w)
    yield from primitive(
        "inner_product", {"diff_weights": dw, "diff_bias": db}, diff_dst=old, src=x
    )

    geometry = geometry_of(2) | {"groups": 2}
    attrs = {"strides": [2, 1], "padding_l": [1, 0], "padding_r": [1, 0], "dilations": [0, 1]}
    x, w = values(2, 4, 5, 4), values(6, 2, 3, 2)
    y = values(*convolve(x, w, 0, **geometry).shape)
    variants = [
        ("convolution", partial(convolve, **geometry), x, values(6), y, 1),
        (
            "deconvolution",
            partial(transposed_convolve, shape=x.shape, **geometry),
            y,
            values(4),
            x,
            2,
        ),
    ]
    for name, function, given, b, up, outputs_axis in variants:
        dx, dw, db = gradients(function, (given, w, b), up)
        weights, dw = (each.reshape(2, 3, 2, 3, 2).swapaxes(1, outputs_axis) for each in (w, dw))
        attrs["algorithm"] = f"{name}_direct"
        yield from primitive(
            name, function(given, w, b), src=given, weights=weights, bias=b, **attrs
        )
        yield from primitive(name, {"diff_src": dx}, diff_dst=up, weights=weights, **attrs)
        yield from primitive(
            name, {"diff_weights": dw, "diff_bias": db}, diff_dst=up, src=given, **attrs
        )


def onednn_masks():
    """On square operands, whose shapes do not tell the dim."""
    q, x, scales = integers(-99, 99, 4, 4).astype("int8"), values(4, 4), uniform(0.5, 2, 4)
    zeros = integers(-5, 5, 4).astype("int32")
    given = {"src_scales": scales, "src_scales_mask": 1}
    shifted = {"src_zero_points": zeros, "src_zero_points_mask": 2}
    yield from primitive("reorder", (q - zeros) * scales[:, None], src=q, **given, **shifted)
    yield from primitive("matmul", (q * scales[:, None]) @ q, src=q, weights=q, **given)
    given = {"src": x, "weights": q, "weights_scales": scales}
    yield from primitive("matmul", x @ q * scales, **given, weights_scales_mask=2)
    yield from primitive("matmul", x * scales @ q, **given, weights_scales_mask=1)
    for groups in [2, 1], [2, 2]:
        scales = uniform(0.5, 2, 2, 4 // groups[1])
        given |= {"weights_scales": scales.ravel(), "weights_scales_groups": groups}
        y = x @ (q * np.kron(scales, np.ones(groups)))
        yield from primitive("matmul", y, **given, weights_scales_mask=3)
    data = np.rint(x * 60 + 64).clip(0, 255).astype("uint8")
    [reorder] = primitive("reorder", data, src=x, rnn_data_scale=60.0, rnn_data_shift=64.0)
    yield replace(reorder, impl="rnn_data_reorder")


def onednn_compensation():
    w, x, b = 30 * values(6, 4, 3, 2), integers(-99, 99, 2, 4, 5, 4).astype("int8"), values(6)
    attrs = {"strides": [2, 1], "padding_l": [1, 0], "padding_r": [1, 0], "dilations": [0, 1]}
    attrs |= {"algorithm": "convolution_direct", "weights_scales": uniform(0.5, 2, 6)}
    for adjust in 0.5, 1.0:
        q = np.rint(w * adjust).astype("int8")
        sums = q.sum((1, 2, 3), "int32", keepdims=True)
        outputs = {"unread compensation": -128 * sums, "unread zero_point_compensation": -sums}
        given = {"compensation": True, "scale_adjust": adjust}
        yield from primitive("reorder", {"dst": q, **outputs}, src=w, **given)
        weights = q / adjust * attrs["weights_scales"].reshape(6, 1, 1, 1)
        y = convolve(x.astype("float64"), weights, b, **geometry_of(2) | {"groups": 1})
        yield from primitive("convolution", y, src=x, weights=q, bias=b, **given, **attrs)


def both_ways(name, function, x, saved=None, **attrs):
    up = values(*function(x).shape)
    given = {saved: function(x)} if saved else {}
    yield from primitive(name, function(x), src=x, **attrs, **FORWARD)
    yield from primitive(
        name, {"diff_src": gradient(function, x, up)}, diff_dst=up, **given, **attrs, **BACKWARD
    )


def onednn_layers():
    x = values(2, 3, 5, 3)
    window = partial(patches, kernel=[3, 2], stride=[2, 1], padding=[1, 0], dilation=[1, 1])
    attrs = {"kernel": [3, 2], "strides": [2, 1], "padding_l": [1, 0], "padding_r": [1, 0]}
    for name, fill in {"include": 0, "exclude": np.nan}.items():

        def average(x, fill=fill):
            return np.nanmean(window(x, fill=fill), -1)

        yield from both_ways(
            "pooling", average, x, algorithm=f"pooling_avg_{name}_padding", **attrs
        )
    largest = window(x, fill=-np.inf).max(-1)
    yield from primitive("pooling", largest, src=x, algorithm="pooling_max", **attrs, **FORWARD)
    attrs |= {"algorithm": "pooling_max", "dilations": [0, 1]}
    spaced = partial(window, dilation=[1, 2], fill=-np.inf)
    chosen = {"unread workspace": spaced(x).argmax(-1).astype("uint8")}
    largest = spaced(x).max(-1)
    yield from primitive("pooling", {"dst": largest, **chosen}, src=x, **attrs, **FORWARD)
    up = values(*largest.shape)
    slope = {"diff_src": gradient(lambda x: spaced(x).max(-1), x, up)}
    yield from primitive("pooling", slope, diff_dst=up, **chosen, **attrs, **BACKWARD)
    for name, kind in {"nearest": "nearest_exact", "linear": "linear"}.items():
        function = partial(resize, sizes=(4, 8), kind=kind)
        yield from both_ways("resampling", function, x, algorithm=f"resampling_{name}")
    yield from both_ways("softmax", softmax, x, "dst", algorithm="softmax_accurate", axis=3)
    yield from both_ways(
        "softmax", lambda x: np.log(softmax(x)), x, "dst", algorithm="softmax_log", axis=3
    )
    for name, function in {
        "sum": np.sum,
        "mean": np.mean,
        "mul": np.prod,
        "max": np.max,
        "min": np.min,
    }.items():
        yield from primitive(
            "reduction", function(x, 2, keepdims=True), src=x, algorithm=f"reduction_{name}"
        )
    length = np.sqrt((x * x).sum(1, keepdims=True) + 0.5)
    yield from primitive(
        "reduction", length, src=x, algorithm="reduction_norm_lp_sum", p=2.0, epsilon=0.5
    )

    w, b, up = values(3), values(3), values(*x.shape)
    for name, axes, shape in (("batch", (0, 2, 3), (3, 1, 1)), ("layer", 3, 3)):

        def norm(x, w, b, axes=axes, shape=shape):
            return normalize(x, axes) * w.reshape(shape) + b.reshape(shape)

        name, saved = f"{name}_normalization", {"mean": x.mean(axes), "variance": x.var(axes)}
        given = {"src": x, "scale": w, "epsilon": 0.125}
        yield from primitive(name, {"dst": norm(x, w, b), **saved}, **given, shift=b, **FORWARD)
        flags = ["use_global_stats", "fuse_norm_relu"]
        yield from primitive(
            name, norm(x, w, b).clip(0), **given, shift=b, **saved, flags=flags, **FORWARD
        )
        slopes = dict(
            zip(
                ("diff_src", "diff_scale", "diff_shift"),
                gradients(norm, (x, w, b), up),
                strict=True,
            )
        )
        yield from primitive(name, slopes, diff_dst=up, **given, **saved, prop_kind="backward")


FAMILIES = [
    onednn_elementwise,
    onednn_movements,
    onednn_products,
    onednn_masks,
    onednn_compensation,
    onednn_layers,
]
