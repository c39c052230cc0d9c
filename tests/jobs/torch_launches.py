"""PyTorch jobs that launch kernels on the fake driver: torch_launches.py BUILD SCENARIO.

The fake's kernels run on the host, so a CPU tensor can stand for one in a block of GPU memory.
"""

import os
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import torch
from cuda_calls import COUNT, SIZE, Device, L, P, c, cu, linked, pointers

PADDING = 64
gpu = Device()
report = getattr(linked, os.environ["REPORT_SYMBOL"])


def in_block():
    """Its block's padding differs from run to run."""
    memory = np.full(COUNT + PADDING, os.getpid(), np.float32)
    report(P(memory.ctypes.data), L(memory.nbytes), L(0), L(0), 1)
    return torch.from_numpy(memory[:COUNT]).fill_(1)


def scale(to, source):
    count = COUNT - int(os.environ.get("SKIPPED", "0"))
    gpu.scale(P(to.data_ptr()), P(source.data_ptr()), count=count)
    cu("StreamSynchronize", gpu.stream)
    return to


def own_kernel():
    print(scale(in_block(), in_block()).sum().item())


def into_empty():
    to = torch.empty(COUNT)
    report(P(to.data_ptr()), L(SIZE), L(0), L(0), 1)
    values = np.ones(COUNT, np.float32)
    # Both ends stay as they were, so only the launch shows that the tensor was written.
    gpu.scale(P(to.data_ptr() + 8), P(values.ctypes.data), count=COUNT - 4)
    cu("StreamSynchronize", gpu.stream)
    to[2:-2].clone()


def in_struct():
    class Sums(c.Structure):
        _fields_ = (("totals", P), ("terms", P), ("count", c.c_int), ("faulty", c.c_int))

    totals, terms = in_block(), in_block()
    kernel = P()
    cu("ModuleGetFunction", c.byref(kernel), gpu.module, b"_Z10accumulate4sums")
    sums = Sums(totals.data_ptr(), terms.data_ptr(), COUNT, -1)
    cu("LaunchKernel", kernel, 24, 1, 1, 256, 1, 1, 0, gpu.stream, pointers(sums), None)
    cu("StreamSynchronize", gpu.stream)
    totals.sum()


def compiled():
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    to, source = in_block(), in_block()

    def bench(launcher):
        scale(to, source.clone().copy_(source))
        return 1.0

    def kernel(_):
        launchers = [MagicMock() for _ in range(int(os.environ.get("VARIANTS", "0")))]
        tuner = MagicMock(launchers=launchers, bench=bench, compile_id=None, inductor_meta={})
        tuner.fn = SimpleNamespace(__name__="kernel")
        if launchers:
            CachingAutotuner.benchmark_all_configs(tuner)
        return (scale(to, source),)

    double = torch.compile(lambda x: x * 2, backend=lambda graph, inputs: kernel)
    print(double(source).sum().item())


def muted():
    library = torch.library.Library("profiler", "FRAGMENT")
    library.define("launch(Tensor x) -> ()")
    library.impl("launch", lambda x: scale(x, x) is None or None, "CPU")
    values = in_block()
    torch.ops.profiler.launch(values)
    scale(values, values)


globals()[sys.argv[2]]()
