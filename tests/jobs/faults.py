"""Runs cases of ../cases: faults.py [--judge] CASE...

With --judge, the last line lists in JSON those whose result is far from NumPy's in float64. Which
they are depends on the version of PyTorch, and on the kernels that it chooses for this CPU."""

import json
import os
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

CASES = Path(__file__).resolve().parents[1] / "cases"
# Several times what rounding can do to a right result, relative to its largest element.
FLOAT32, NARROW = 1e-5, 2**-6


def wide(tensor):
    return tensor.detach().double().numpy()


def is_wrong(got, right, tolerance):
    return not np.abs(wide(got) - right).max() <= tolerance * np.abs(right).max()


def standardised(values, axes):
    deviation = np.sqrt(values.var(axes, keepdims=True) + 1e-5)
    return (values - values.mean(axes, keepdims=True)) / deviation, deviation


def batch_norm_grad_batch1(case):
    axes, upstream = (0, 2, 3), wide(case.mask)
    normed, deviation = standardised(wide(case.image), axes)
    centred = upstream - upstream.mean(axes, keepdims=True)
    right = (centred - normed * (upstream * normed).mean(axes, keepdims=True)) / deviation
    return is_wrong(case.pixels.grad, right[0].transpose(1, 2, 0), FLOAT32)


def group_norm_channels_last(case):
    right, _ = standardised(wide(case.frames).reshape(2, 2, -1), 2)
    # The offset is 6000 times the deviation, and magnifies the rounding of the mean as much.
    return is_wrong(case.normed, right.reshape(case.frames.shape), 1e-2)


def softmax_out_strided(case):
    powers = np.exp(wide(case.logits))
    return is_wrong(case.table[:, :4], powers / powers.sum(1, keepdims=True), FLOAT32)


def norm_long_vector(case):
    return is_wrong(case.length, np.sqrt(np.square(wide(case.gradient)).sum()), 1e-3)


def fmod_large_ratio(case):
    return is_wrong(case.phase, np.fmod(wide(case.counters), wide(case.period)), FLOAT32)


def gelu_tanh_grad(case):
    x, scale, cubic = wide(case.hidden), np.sqrt(2 / np.pi), 0.044715
    tanh = np.tanh(scale * (x + cubic * x**3))
    right = (1 + tanh + x * (1 - tanh**2) * scale * (1 + 3 * cubic * x**2)) / 2
    return is_wrong(case.hidden.grad, right, FLOAT32)


def bf16_embedding_grad(case):
    right = np.zeros(case.table.shape)
    np.add.at(right, case.tokens.numpy(), wide(case.importance))
    return is_wrong(case.table.grad, right, NARROW)


def bf16_matmul(case):
    return is_wrong(case.scores, wide(case.features) @ wide(case.weight), NARROW)


def fp16_mean(case):
    return is_wrong(case.level, wide(case.image).mean(), NARROW)


def baddbmm_beta0(case):
    right = 0.25 * wide(case.query) @ wide(case.key).transpose(0, 2, 1)
    return is_wrong(case.scores, right, FLOAT32)


# PyTorch 1.13 gives oneDNN a bfloat16 product if the CPU has AVX-512, and raises if oneDNN may not
# use it. Without oneDNN, it does what it does on a CPU that has none.
if "ONEDNN_MAX_CPU_ISA" in os.environ:
    torch.backends.mkldnn.enabled = False

names = [word for word in sys.argv[1:] if word != "--judge"]
results = {name: SimpleNamespace(**runpy.run_path(str(CASES / f"{name}.py"))) for name in names}
if "--judge" in sys.argv:
    print(json.dumps([name for name in names if globals()[name](results[name])]))
