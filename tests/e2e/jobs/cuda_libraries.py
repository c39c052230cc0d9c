"""Jobs on the fake cuBLAS and NCCL: cuda_libraries.py BUILD SCENARIO. Only the standard library is
used."""

import ctypes as c
import sys
from pathlib import Path

BUILD = Path(sys.argv[1])
FAKES = BUILD / "tests/cuda/fake/libraries.so"
P = c.c_void_p
L = c.c_int64
NCCL_FLOAT32 = 7

driver = c.CDLL("libcuda.so.1")
# What a program that is linked with a library reaches: the preload first.
linked = c.CDLL(None)


def made(name, *arguments):
    result = P()
    assert not getattr(driver, f"cu{name}")(c.byref(result), *arguments)
    return result


class Device:
    """A stream, 0 to 99 as float32, and room for as many."""

    def __init__(self):
        assert not driver.cuInit(0)
        assert not driver.cuCtxPushCurrent_v2(made("DevicePrimaryCtxRetain", 0))
        self.stream = made("StreamCreate", 1)
        self.ramp, self.out = made("MemAlloc_v2", L(400)), made("MemAlloc_v2", L(400))
        assert not driver.cuMemcpyHtoD_v2(self.ramp, (c.c_float * 100)(*range(100)), L(400))

    def all_reduce(self, library, count):
        buffers = self.ramp, self.out, L(count), NCCL_FLOAT32
        assert not library.ncclAllReduce(*buffers, 0, P(1), self.stream)


class Simulation(c.Structure):
    _fields_ = (("size", L), ("magic", c.c_uint), ("version", c.c_uint), ("time", c.c_float))


def simulated_groups():
    gpu, _, simulation = Device(), c.CDLL(str(FAKES)), Simulation()
    linked.ncclGroupStart()
    gpu.all_reduce(linked, 10)
    print(linked.ncclGroupSimulateEnd(c.byref(simulation)), simulation.time)
    gpu.all_reduce(linked, 20)
    # Only the outermost end decides whether the calls run.
    linked.ncclGroupStart()
    linked.ncclGroupStart()
    gpu.all_reduce(linked, 30)
    linked.ncclGroupSimulateEnd(c.byref(simulation))
    linked.ncclGroupEnd()
    linked.ncclGroupStart()
    gpu.all_reduce(linked, 40)
    linked.ncclGroupSimulateEnd(None)


globals()[sys.argv[2]]()
