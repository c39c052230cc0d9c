"""PyTorch's quantized tensors and products, by their definitions."""

import numpy as np
from call_trace import Call, uncopied

from .tools import integers, uniform, values
from .windows import convolve

TYPES = {"QUInt8": "uint8", "QInt8": "int8", "QInt32": "int32"}


class Quantized:
    """With an axis, the scale and the zero point are vectors along it."""

    def __init__(self, x, scale, zero, dtype, axis=None):
        self.scale, self.zero, self.axis = np.float64(scale), np.int64(zero), axis
        shape = [-1 if dim == axis else 1 for dim in range(x.ndim)]
        scale, zero = self.scale.reshape(shape), self.zero.reshape(shape)
        limits = np.iinfo(dtype)
        self.levels = np.clip(np.rint(x / scale) + zero, limits.min, limits.max).astype(dtype)
        self.values = (self.levels - zero) * scale

    def named(self, name):
        parts = {"q_scale": self.scale, "q_zero_point": self.zero}
        if self.axis is not None:
            parts = {f"q_per_channel_{key[2:]}s": part for key, part in parts.items()}
            parts["q_per_channel_axis"] = np.int64(self.axis)
        parts = {
            f"{name}.{key}()": part for key, part in ({"int_repr": self.levels} | parts).items()
        }
        return {name: uncopied(self.levels)} | parts


def packed(name, weights, bias, **settings):
    parts = {f"{name}.{key}()": np.int64(value) for key, value in settings.items()}
    if bias is not None:
        parts[f"{name}.bias()"] = np.float32(bias)
    return weights.named(f"{name}.weight()") | parts | {f"{name}.is_qnnpack()": np.int64([0])}


def each_scheme(*shape):
    yield Quantized(values(*shape), 0.02, 3, "int8")
    yield Quantized(
        values(*shape), uniform(0.01, 0.03, shape[0]), integers(-3, 3, shape[0]), "int8", 0
    )


def conversions():
    x = values(3, 4, 5)
    scales, zeros = uniform(0.01, 0.03, 4), integers(0, 99, 4)
    for name, dtype in TYPES.items():
        whole, each = Quantized(x, 0.013, 70, dtype), Quantized(x, scales, zeros, dtype, 1)
        inputs = {"self": np.float32(x)}
        attrs = {"scale": 0.013, "zero_point": 70, "dtype": name}
        yield Call("aten::quantize_per_tensor", inputs, whole.named("result"), attrs)
        inputs = inputs | {"scales": scales, "zero_points": zeros}
        attrs = {"axis": 1, "dtype": name}
        yield Call("aten::quantize_per_channel", inputs, each.named("result"), attrs)
        for q in whole, each:
            yield Call("aten::dequantize", q.named("self"), {"result": np.float32(q.values)})


def dynamically_quantized(x, levels):
    low, high = min(x.min(), 0), max(x.max(), 0)
    scale = (high - low) / levels
    return Quantized(x, scale, round(-low / scale), "uint8").values


def linear_products():
    x = values(2, 3, 16)
    q = Quantized(x, 0.017, 120, "uint8")
    for w, bias, relu in zip(each_scheme(5, 16), (values(5), None), ("", "_relu"), strict=True):

        def linear(x, w=w, bias=bias, relu=relu):
            y = x @ w.values.T + (0 if bias is None else bias)
            return np.maximum(y, 0) if relu else y

        name, weights = f"quantized::linear{relu}", packed("W_prepack", w, bias)
        attrs = {"W_prepack": "<Object>"}
        y = Quantized(linear(q.values), 0.07, 110, "uint8").named("Y")
        yield Call(
            name, q.named("X") | weights, y, attrs | {"Y_scale_i": 0.07, "Y_zero_point_i": 110}
        )
        for levels, given in (127, x), (255, abs(x) + 1):
            given = np.float32(given)
            y = {"Y": np.float32(linear(dynamically_quantized(np.float64(given), levels)))}
            reduces = {"reduce_range": levels == 127}
            yield Call(f"{name}_dynamic", {"X": given} | weights, y, attrs | reduces)
        weights = {key: part for key, part in weights.items() if "weight()." not in key}
        weights["W_prepack.weight()"] = np.float32(w.values)
        y = {"Y": np.float32(linear(x))}
        yield Call(f"{name}_dynamic_fp16", {"X": np.float32(x)} | weights, y, attrs)


def convolutions():
    for dims in 2, 3:
        geometry = {
            "stride": [2, 1, 1][:dims],
            "padding": [1, 0, 1][:dims],
            "dilation": [1, 2, 1][:dims],
        }
        x, bias = Quantized(values(2, 4, *[5] * dims), 0.017, 120, "uint8"), values(6)
        for w, relu in zip(each_scheme(6, 2, *[2] * dims), ("", "_relu"), strict=True):
            y = convolve(x.values, w.values, bias, groups=2, **geometry)
            y = Quantized(np.maximum(y, 0) if relu else y, 0.07, 110, "uint8")
            weights = packed("packed_weight", w, bias, groups=[2], **geometry)
            attrs = {"packed_weight": "<Object>", "output_scale": 0.07, "output_zero_point": 110}
            name = f"quantized::conv{dims}d{relu}"
            yield Call(name, x.named("qx") | weights, y.named("result"), attrs)


def quantized_tensors():
    yield from conversions()
    yield from linear_products()
    yield from convolutions()


FAMILIES = [quantized_tensors]
