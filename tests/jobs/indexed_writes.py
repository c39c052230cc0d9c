"""Writes to slices of large tensors. Prints the name of each case, and the tensor's md5-tree."""

import ctypes
import sys
from pathlib import Path

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))
import digest_oracle  # noqa: E402

torch.manual_seed(0)
optimizer = torch.optim.SGD([torch.nn.Parameter(torch.ones(1))], 1)


def report(case, tensor):
    """Reads the memory behind PyTorch's back, or opsum would hash it again."""
    memory = np.frombuffer(ctypes.string_at(tensor.data_ptr(), tensor.numel() * 4), np.float32)
    values = np.lib.stride_tricks.as_strided(memory, tensor.shape, np.array(tensor.stride()) * 4)
    print(case, digest_oracle.digest(values))


def write_in_every_way(cache):
    at = torch.tensor([0, 700, 999])
    rows = torch.randn(3, 3, 100)
    spread = at.view(1, 3, 1).expand(3, 3, 100)
    ways = [
        lambda: cache.index_fill_(1, at[:1], 1),
        lambda: cache.index_copy_(-2, at, rows),
        lambda: cache.index_fill_(1, torch.tensor([-300]), float("nan")),
        lambda: cache.index_add_(1, at.int(), rows),
        lambda: cache.scatter_(1, spread[:1, :, :1], 2.0),
        lambda: cache.scatter_add_(1, spread[:, 1:2, :1], rows),
        lambda: cache.__setitem__((slice(None), at - 1000), rows * 2),
        lambda: cache.__setitem__((slice(None), at // 2, torch.tensor([5, 6, 7])), 3.0),
    ]
    for way in ways:
        way()
        report("written", cache)
        optimizer.step()
    cache[1, 400] = 7
    cache.index_fill_(1, at[:1], 4)
    report("written", cache)
    cache[torch.tensor([True, False, True])] = torch.full((100,), 5.0)
    report("written", cache)


write_in_every_way(torch.randn(3, 1000, 100))
write_in_every_way(torch.randn(1000, 3, 100).transpose(0, 1))

order = torch.tensor([2, 0, 1])
torch.empty(3, 2).index_copy_(0, order, torch.ones(3, 2))  # filled
torch.empty(3).scatter_(0, order, torch.ones(3))  # filled
torch.empty(2, 3)[:, order] = torch.ones(3)  # filled
torch.empty(3, 2).index_copy_(0, order[:2], torch.ones(2, 2))  # unfilled
torch.empty(3, 2).index_copy_(0, order, torch.empty(3, 2))  # unfilled
torch.empty(3).index_put_((order,), torch.ones(3), accumulate=True)  # unfilled
torch.empty(3).scatter_(0, order, 1.0, reduce="add")  # unfilled
torch.empty(3, 3)[order, order] = torch.ones(3)  # unfilled
torch.empty(3, 3).scatter_(0, order.view(3, 1), 1.0)  # unfilled

tokens = np.arange(200_000)
windows = torch.from_numpy(tokens).unfold(0, 8, 1)
for step in range(4):
    if step == 2:
        tokens[100_000] = 0
    windows[order]  # windows
    optimizer.step()
windows.sum()  # summed
