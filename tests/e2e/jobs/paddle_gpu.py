"""Paddle's CPU wheel with tests/cuda/fake/paddle.cpp: paddle_gpu.py LIBRARY SCENARIO."""

import ctypes as c
import importlib
import os
import sys

GPU, PINNED, XPU = 2, 3, 4


class Settings(c.Structure):
    _fields_ = (
        ("place_type", c.c_int),
        ("device", c.c_int),
        ("value", c.c_float),
        ("stream", c.c_void_p),
        ("newest", c.c_void_p),
    )


def made(name, *arguments):
    result = c.c_void_p()
    assert not getattr(driver, f"cu{name}")(c.byref(result), *arguments)
    return result


driver = c.CDLL("libcuda.so.1")
assert not driver.cuInit(0)
assert not driver.cuCtxPushCurrent_v2(made("DevicePrimaryCtxRetain", 0))
fake = Settings.in_dll(c.CDLL(sys.argv[1]), "fake_paddle")
fake.place_type, fake.stream = GPU, made("StreamCreate", 1)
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
