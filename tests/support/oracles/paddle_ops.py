"""Paddle's ops whose float64 kernels are wrong, and so cannot be their oracles."""

import numpy as np

from .tools import call, gradients, values


def paddle(name, outputs, **arguments):
    return call(name, outputs, arguments, "paddle")


def paddle_subscripts():
    """`x[1:, rows] = value`, where x is row-major or a transposed view."""
    x, rows, value, up = values(3, 4, 5), np.array([2, -4]), values(5), values(3, 4, 5)

    def written(x, value):
        x = x.copy()
        x[1:, rows] = value
        return x

    x_grad, value_grad = gradients(written, (x, value), up)
    for strides in (20, 5, 1), (1, 3, 12):
        given = {
            "unread x.strides": np.array(strides),
            "index": [rows],
            "input_dims": [2, 2, 5],
            "input_strides": [strides[0], 0, strides[2]],
            "index_dims": [4, -1, 1, 2, 1],
            "index_strides": [4 * strides[1]],
            "slice_offset": 4 * strides[0],
        }
        name = "index_elementwise_put_with_tensor"
        yield paddle(name, {"out": written(x, value)}, x=x, value=value, **given)
        given |= {"unread x": x, "unread value": value, "out_grad": up}
        yield paddle(f"{name}_grad", {"x_grad": x_grad, "value_grad": value_grad}, **given)


FAMILIES = [paddle_subscripts]
