"""A column-parallel and a row-parallel layer, whose biases start as zeros and have their own ops.

    RANK=N python tensor_parallel.py STORE sound|autocast|row_bias|norm|shift

The last three name a replicated parameter to which rank 1 gives another gradient.
"""

import os
import sys

import torch
import torch.distributed as dist
from torch.nn import functional as F

rank, variant = int(os.environ["RANK"]), sys.argv[2]
dist.init_process_group("gloo", f"file://{sys.argv[1]}", rank=rank, world_size=2)
torch.manual_seed(rank)
p = torch.nn.ParameterDict(
    {
        "column": torch.randn(4, 6),
        "column_bias": torch.zeros(4),
        "viewed_bias": torch.full((4,), 0.1),
        "norm": torch.ones(4),
        "shift": torch.zeros(1),
        "row": torch.randn(6, 4),
        "row_bias": torch.zeros(6),
    }
)
optimizer = torch.optim.SGD(p.values(), 0.1)
x = torch.linspace(-1, 1, 36).reshape(2, 3, 6)
for _ in range(3):
    optimizer.zero_grad()
    with torch.autocast("cpu", enabled=variant == "autocast"):
        product = x @ p.column.t()
        hidden = F.gelu(product + p.column_bias) * (p.viewed_bias.view(1, 1, 4) + product)
        hidden = hidden + F.layer_norm(product, [4], p.norm) + (product + p.shift)
        y = hidden @ p.row.t()
    dist.all_reduce(y.detach())
    loss = (y + p.row_bias).square().mean() + p.column_bias.square().sum()
    loss.backward()
    for replicated in p.norm, p.shift:
        dist.all_reduce(replicated.grad)
    if variant in p and rank == 1:
        p[variant].grad *= 2
    optimizer.step()
dist.destroy_process_group()
