"""Jobs on the fake cuBLAS and NCCL: cuda_libraries.py BUILD SCENARIO. Only the standard library is
used. A function of a ctypes library is what dlsym finds on its handle."""

import ctypes as c
import os
import shutil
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
linked.mmap.restype = P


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

    def product(self, library, rows):
        one, zero = c.byref(c.c_float(1)), c.byref(c.c_float(0))
        matrices = self.ramp, rows, self.ramp, 2, zero, self.out, rows
        assert not library.cublasSgemm_v2(self.stream, 0, 0, rows, 1, 2, one, *matrices)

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


def load_as(name, mode=os.RTLD_LOCAL):
    """A copy of the fakes, under a real library's name."""
    path = Path(os.environ["FOLDER"], name)
    if not path.exists():
        shutil.copy(FAKES, path)
    return c.CDLL(str(path), mode)


def mappings(name):
    """The start, the end and the permissions of each."""
    lines = [line.split() for line in Path("/proc/self/maps").read_text().splitlines()]
    return [
        (*(int(address, 16) for address in line[0].split("-")), line[1])
        for line in lines
        if line[-1].endswith(f"/{name}")
    ]


def by_handle():
    gpu, library = Device(), load_as("libcublas.so.13")
    gpu.product(library, 3)
    gpu.product(linked, 4)
    print(library.fake_products())


def lt_by_handle():
    gpu, library = Device(), load_as("libcublasLt.so.12")
    product, layout = P(), P()
    assert not library.cublasLtMatmulDescCreate(c.byref(product), 68, 0)
    assert not library.cublasLtMatrixLayoutCreate(c.byref(layout), 0, L(3), L(3), L(3))
    one, zero = c.byref(c.c_float(1)), c.byref(c.c_float(0))
    inputs, output = (gpu.ramp, layout) * 2, (gpu.out, layout) * 2
    rest = None, None, L(36), gpu.stream
    assert not library.cublasLtMatmul(None, product, one, *inputs, zero, *output, *rest)


def nccl_by_handle():
    gpu, library = Device(), load_as("libnccl.so.2")
    gpu.all_reduce(library, 10)
    library.ncclGroupStart()
    gpu.all_reduce(library, 20)
    gpu.all_reduce(library, 30)
    library.ncclGroupEnd()


def versions():
    gpu, libraries = Device(), [load_as("libcublas.so.13", os.RTLD_GLOBAL)]
    libraries += [load_as("libcublas.so.12"), load_as("libcublas-0123abcd.so.11")]
    for rows, index in enumerate([2, 0, 1, 2, 1, 2], 1):
        gpu.product(libraries[index], rows)
    gpu.product(linked, 7)
    print([(each.fake_products(), each.fake_stream_queries()) for each in libraries])


def close_and_block(library, name):
    """If the library is unloaded, nothing can be loaded at its address again."""
    before = mappings(name)
    assert not linked.dlclose(P(library._handle))
    if not mappings(name):
        start, size, no_access, private_anonymous = (
            before[0][0],
            before[-1][1] - before[0][0],
            0,
            34,
        )
        linked.mmap(P(start), L(size), no_access, private_anonymous, -1, L(0))


def reloads():
    gpu, name = Device(), "libcublas.so.13"
    keeps_dependencies = c.CDLL(str(FAKES))
    for _ in range(300):
        close_and_block(load_as(name), name)
        assert not mappings(name)
    for rows in 1, 2:
        library = load_as(name)
        gpu.product(library, rows)
        close_and_block(library, name)
    assert keeps_dependencies.fake_products() == 0


def reloads_global():
    for _ in range(2):
        library = load_as("libnccl.so.2", os.RTLD_GLOBAL)
        print(linked.ncclGroupStart(), linked.ncclGroupEnd())
        close_and_block(library, "libnccl.so.2")


def crowd():
    gpu, libraries = Device(), [load_as(f"libcublas.so.{number}") for number in range(90)]
    for rows, library in (1, libraries[0]), (2, libraries[-1]):
        gpu.product(library, rows)
        print(library.fake_products())


def real_libraries():
    toolkit, one = Path(os.environ["TOOLKIT"]), c.byref(c.c_float(1))
    names = "libcublas.so", "libcublasLt.so", "libcudnn.so", "libnccl.so"
    blas, lt, dnn, nccl = (c.CDLL(str(toolkit / name)) for name in names)
    tensor, place = P(), (c.c_char_p * 4)()
    assert not dnn.cudnnBackendCreateDescriptor(17, c.byref(tensor))
    for function, *arguments in [
        (blas.cublasSgemm_v2, None, 0, 0, 1, 1, 1, one, None, 1, None, 1, one, None, 1),
        (lt.cublasLtMatmul, *[P()] * 16),
        (dnn.cudnnBackendSetAttribute, tensor, 906, 3, L(1), c.byref(L(1))),
        (dnn.cudnnBackendSetAttribute, tensor, 906, 3, L(1), None),
        (nccl.ncclGroupStart,),
        (nccl.ncclGroupSimulateEnd, None),
        (nccl.ncclGroupEnd,),
    ]:
        assert linked.dladdr(function, place)
        print(function(*arguments), Path(place[0].decode()).name)
    for name in names:
        pages = {"r--p": 0, "r-xp": 0, "rw-p": 0, "---p": 0}
        for start, end, permissions in mappings((toolkit / name).resolve().name):
            pages[permissions] += end - start
        print(*pages.values(), sep=",")


globals()[sys.argv[2]]()
