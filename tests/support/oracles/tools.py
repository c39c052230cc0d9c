"""Oracles compute in float64 on values that float32 holds exactly, and calls store float32."""

import numpy as np
from call_trace import Call

random = np.random.RandomState(0)


def reseed():
    random.seed(0)


def uniform(low, high, *shape):
    return np.asarray(random.uniform(low, high, shape), "float32").astype("float64")


def values(*shape):
    return uniform(-2, 2, *shape)


def integers(low, high, *shape):
    return random.randint(low, high, shape, "int64")


def stored(value):
    array = np.asarray(value)
    narrow = {"float64": "float32", "complex128": "complex64"}
    return array.astype(narrow.get(array.dtype.name, array.dtype))


def call(name, outputs, arguments, layer):
    """Arrays are inputs, a list of arrays is a list of inputs, and all else is an attr."""
    inputs, attrs = {}, {}
    for key, value in arguments.items():
        if isinstance(value, list) and any(isinstance(item, np.ndarray) for item in value):
            inputs |= {f"{key}[{i}]": item for i, item in enumerate(value) if item is not None}
        else:
            (inputs if isinstance(value, (np.ndarray, np.generic)) else attrs)[key] = value
    if isinstance(outputs, tuple):
        outputs = {f"result{i}": output for i, output in enumerate(outputs)}
    elif not isinstance(outputs, dict):
        outputs = {"result" if layer == "torch" else "dst": outputs}
    inputs, outputs = ({key: stored(x) for key, x in side.items()} for side in (inputs, outputs))
    return Call(name, inputs, outputs, attrs, layer)


def aten(names, outputs, /, **arguments):
    return [call(f"aten::{name}", outputs, arguments, "torch") for name in names.split()]


def primitive(name, outputs, /, **arguments):
    return [call(name, outputs, arguments, "onednn")]


def gradient(function, x, upstream, step=2.0**-17):
    """Of sum(upstream * function(x)), by central differences."""
    result = np.zeros(x.shape)
    for index in np.ndindex(x.shape):
        nudge = np.zeros(x.shape)
        nudge[index] = step
        result[index] = np.sum(upstream * (function(x + nudge) - function(x - nudge))) / (2 * step)
    return result


def gradients(function, arguments, upstream):
    def varying(position):
        return lambda x: function(*arguments[:position], x, *arguments[position + 1 :])

    return tuple(gradient(varying(i), x, upstream) for i, x in enumerate(arguments))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)
