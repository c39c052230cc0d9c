"""A kernel that a job launches itself, outside any PyTorch op."""

import triton
import triton.language as tl


@triton.jit
def add(total, values, term, count):
    index = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(total + index, tl.load(values + index, index < count) + term, index < count)
