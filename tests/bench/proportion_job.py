"""Jobs that touch little of something large. Prints the processor seconds of the work alone.

python proportion_job.py CASE SIZE
"""

import sys
import time

import numpy as np
import torch
from torch import nn

STEPS = 200
weight = nn.Parameter(torch.ones(1024))
optimizer = torch.optim.SGD([weight], 1e-9)


def train_on(rows):
    for step in range(STEPS):
        (rows[torch.arange(8) + step].float() @ weight).sum().backward()
        optimizer.step()


def lazy_buffer(size):
    buffer = torch.empty(size, 1 << 20, dtype=torch.uint8)
    return lambda: [buffer[row].fill_(1) for row in range(STEPS)]


def new_modules(size):
    class Model(nn.ModuleList):
        def forward(self, x):
            return nn.Tanh()(x)

    model, x = Model(nn.Tanh() for _ in range(size)), torch.ones(2)
    return lambda: [model(x) for _ in range(size)]


def windows(size):
    rows = torch.from_numpy(np.arange(size)).unfold(0, 1024, 1)
    return lambda: train_on(rows)


def data_set(size):
    rows = torch.randn(size, 1024)
    return lambda: train_on(rows)


def cache(size):
    rows = torch.randn(size, 1024)
    return lambda: [
        rows.index_copy_(0, torch.tensor([row]), torch.ones(1, 1024)) for row in range(STEPS)
    ]


def wide_op(size):
    tensors = list(torch.rand(size, 4).unbind())
    return lambda: torch._foreach_add_(tensors, 1.0)


def chain(size):
    x = torch.ones(4)
    return lambda: [x.add_(1) for _ in range(size)]


optimizer.step()  # which imports much
work = globals()[sys.argv[1]](int(sys.argv[2]))
began = time.process_time()
work()
print(time.process_time() - began)
