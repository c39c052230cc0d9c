"""Paddle's CPU wheel with tests/cuda/fake/paddle.cpp: paddle_gpu.py LIBRARY SCENARIO."""

import ctypes as c
import importlib
import os
import sys
from pathlib import Path

GPU, PINNED, XPU = 2, 3, 4


class Settings(c.Structure):
    _fields_ = (
        ("place_type", c.c_int),
        ("device", c.c_int),
        ("value", c.c_float),
        ("stream", c.c_void_p),
        ("newest", c.c_void_p),
        ("offset", c.c_int),
    )


def made(name, *arguments):
    result = c.c_void_p()
    assert not getattr(driver, f"cu{name}")(c.byref(result), *arguments)
    return result


driver = c.CDLL("libcuda.so.1")
assert not driver.cuInit(0)
assert not driver.cuCtxPushCurrent_v2(made("DevicePrimaryCtxRetain", 0))
fake = Settings.in_dll(c.CDLL(sys.argv[1]), "fake_paddle")
fake.place_type, fake.stream, fake.offset = GPU, made("StreamCreate", 1), 1
paddle = importlib.import_module("paddle")  # only now that the fake is loaded
start = paddle.zeros([50, 100])


def filled(x, value):
    fake.value = value
    return paddle.sin(x)


def streams():
    """The second stream is held back, so a digest on any other would come too early."""
    x, gate = filled(start, 1), c.c_uint(0)
    fake.stream = made("StreamCreate", 1)
    assert not driver.cuStreamWaitValue32_v2(c.c_void_p(fake.stream), c.byref(gate), 1, 0)
    filled(x, float(os.environ.get("SECOND", "2")))
    assert not driver.cuStreamSynchronize(made("StreamCreate", 1))
    gate.value = 1
    assert not driver.cuStreamSynchronize(c.c_void_p(fake.stream))


def collective():
    x, side, three = filled(start, 1), made("StreamCreate", 1), 0x40400000
    paddle._C_ops.c_allreduce_sum_(x, 0, False, False)
    paddle._C_ops.sync_calc_stream_(x)
    assert not driver.cuStreamSynchronize(c.c_void_p(fake.stream))
    assert not driver.cuMemsetD32Async(c.c_void_p(fake.newest), three, c.c_size_t(5000), side)
    assert not driver.cuStreamSynchronize(side)
    filled(x, 4)


def graph():
    """The fake's ops are memsets on its stream, and so can be captured."""
    stream, captured = c.c_void_p(fake.stream), c.c_void_p()
    assert not driver.cuThreadExchangeStreamCaptureMode(c.byref(c.c_int(2)))  # it may allocate
    assert not driver.cuStreamBeginCapture_v2(stream, 0)
    kept = filled(filled(start, 2), 3)
    assert not driver.cuStreamEndCapture(stream, c.byref(captured))
    executable = made("GraphInstantiateWithFlags", captured, c.c_int64(0))
    assert not driver.cuGraphLaunch(executable, stream)
    assert not driver.cuStreamSynchronize(stream)
    return kept


def own_kernel():
    """The tensor's memory is reported as a block with padding, as PyTorch's would be."""
    c.CDLL(os.environ["LIBC10"])
    report = getattr(c.CDLL(None), os.environ["REPORT_SYMBOL"])
    fake.offset = 0
    x = filled(start, 1)
    block, zero = c.c_void_p(fake.newest), c.c_int64(0)
    report(block, c.c_int64(20480), zero, zero, 1)
    fake.value = 2
    paddle.sin_(x)
    image = Path(os.environ["LD_LIBRARY_PATH"]).with_name("job_kernels.fatbin").read_bytes()
    kernel = made("ModuleGetFunction", made("ModuleLoadData", image), b"untyped_add")
    values = block, block, c.c_int(5000)
    arguments = (c.c_void_p * 3)(*map(c.addressof, values))
    stream = c.c_void_p(fake.stream)
    assert not driver.cuLaunchKernel(kernel, 20, 1, 1, 256, 1, 1, 0, stream, arguments, None)
    filled(x, 5)


def pinned():
    fake.place_type = PINNED
    x = filled(start, 1)
    fake.place_type = GPU
    filled(x, 2)


def other_gpu():
    fake.device = 1
    filled(start, 1)


def other_device():
    fake.place_type = XPU
    filled(start, 1)


globals()[sys.argv[2]]()
