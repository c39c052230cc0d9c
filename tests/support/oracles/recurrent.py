import numpy as np

from .tools import aten, gradients, sigmoid, uniform, values


def lstm_gates(sums):
    i, f, g, o = np.split(sums, 4, -1)
    return sigmoid(i), sigmoid(f), np.tanh(g), sigmoid(o)


def lstm_cell(sums, c):
    i, f, g, o = lstm_gates(sums)
    return np.stack([o * np.tanh(f * c + i * g), f * c + i * g])


def gru_cell(from_input, from_hidden, h):
    """The new state, and what the backward op is given."""
    (ir, iz, new), (hr, hz, hn) = np.split(from_input, 3, -1), np.split(from_hidden, 3, -1)
    r, z = sigmoid(ir + hr), sigmoid(iz + hz)
    n = np.tanh(new + r * hn)
    return (1 - z) * n + z * h, np.concatenate([r, z, n, h, hn], -1)


def cells():
    a, b, bias, c, up = (
        values(2, 12) / 2,
        values(2, 12) / 2,
        values(12) / 2,
        values(2, 3),
        values(2, 2, 3),
    )
    hy, cy = lstm_cell(a + b + bias, c)
    saved = np.concatenate(lstm_gates(a + b + bias), -1)
    given = {"input_gates": a, "hidden_gates": b, "input_bias": bias}
    yield from aten("_thnn_fused_lstm_cell", (hy, cy, saved), **given, cx=c)
    slopes = gradients(lambda a, c, bias: lstm_cell(a + b + bias, c), (a, c, bias), up)
    state = {"cx": c, "cy": cy, "workspace": saved, "has_bias": True}
    yield from aten(
        "_thnn_fused_lstm_cell_backward_impl", slopes, grad_hy=up[0], grad_cy=up[1], **state
    )

    h, up = values(2, 4), values(2, 4)
    hy, saved = gru_cell(a + bias, b, h)
    yield from aten("_thnn_fused_gru_cell", (hy, saved), **given, hx=h)
    slopes = gradients(
        lambda a, b, h, p, q: gru_cell(a + p, b + q, h)[0], (a, b, h, bias, 0 * bias), up
    )
    yield from aten(
        "_thnn_fused_gru_cell_backward", slopes, grad_hy=up, workspace=saved, has_bias=True
    )


def lstm_layers():
    shapes = (4, 2, 3), (8, 3), (8, 2), (8,), (8,), (2, 2), (2, 2)
    arguments = [uniform(-1, 1, *shape) for shape in shapes]
    x, *weights, h, c = arguments
    for reverse in (False, True):

        def layer(x, w, u, b, b2, h, c, step=-1 if reverse else 1):
            """The outputs, then the last hidden and cell states."""
            outputs = []
            for row in x[::step]:
                h, c = lstm_cell(row @ w.T + h @ u.T + b + b2, c)
                outputs.append(h)
            return np.stack([*outputs[::step], h, c])

        y, up = layer(*arguments), values(6, 2, 2)
        given = {"input": x, "hx_": h, "reverse": reverse, "mode": 2, "has_biases": True}
        named = {f"weight{i}": weight for i, weight in enumerate(weights)}
        yield from aten("mkldnn_rnn_layer", (y[:4], y[4], y[5]), **given, **named, cx_=c)
        named = {f"weight{i}": weight for i, weight in enumerate(weights, 1)}
        given |= {"output": y[:4], "grad_output": up[:4], "grad_hy": up[4], "grad_cy": up[5]}
        yield from aten(
            "mkldnn_rnn_layer_backward", gradients(layer, arguments, up), **given, **named, cx_tmp=c
        )


FAMILIES = [cells, lstm_layers]
