"""Jobs on the fake CUDA driver: cuda_calls.py BUILD SCENARIO. Only the standard library is used."""

import array
import ctypes as c
import os
import sys
import threading
from pathlib import Path

BUILD = Path(sys.argv[1])
COUNT = 6000
SIZE = 4 * COUNT
P = c.c_void_p
L = c.c_int64

driver = c.CDLL("libcuda.so.1")
# What a program that is linked with a library reaches: the preload first.
linked = c.CDLL(None)
linked.calloc.restype = P


def cu(name, *arguments, status=0):
    assert (found := getattr(driver, f"cu{name}")(*arguments)) == status, (name, found)


def made(name, *arguments):
    result = P()
    cu(name, c.byref(result), *arguments)
    return result


def pointers(*values):
    return (P * len(values))(*map(c.addressof, values))


def at(address, offset):
    return P(address.value + offset)


def close_gate(stream):
    """The stream waits until the result is set to 1."""
    gate = c.c_uint(0)
    cu("StreamWaitValue32_v2", stream, c.byref(gate), 1, 0)
    return gate


class Device:
    def __init__(self, ordinal=0):
        cu("Init", 0)
        cu("CtxPushCurrent_v2", made("DevicePrimaryCtxRetain", ordinal))
        self.image = c.create_string_buffer((BUILD / "tests/cuda/job_kernels.fatbin").read_bytes())
        self.module = module = made("ModuleLoadData", self.image)
        self.scale_kernel = made("ModuleGetFunction", module, b"_ZN4demo5scaleIfEEvPT_PKS1_S1_i")
        self.untyped_kernel = made("ModuleGetFunction", module, b"untyped_add")
        self.stream = made("StreamCreate", 1)

    def ramp(self):
        """0, 1, 2 and so on."""
        memory, values = made("MemAlloc_v2", L(SIZE)), array.array("f", range(COUNT))
        cu("MemcpyHtoD_v2", memory, values.tobytes(), L(SIZE))
        return memory

    def scale(self, to, source, call="LaunchKernel", stream=None, count=COUNT, status=0):
        values = (to, source, c.c_float(2), c.c_int(count))
        shape = (0 if status else 24, 1, 1, 256, 1, 1, 0, stream or self.stream)
        cu(call, self.scale_kernel, *shape, pointers(*values), None, status=status)

    def total(self, memory):
        cu("StreamSynchronize", self.stream)
        values = (c.c_float * COUNT)()
        cu("MemcpyDtoH_v2", values, memory, L(SIZE))
        return sum(values)


def simple():
    gpu = Device()
    source, to = gpu.ramp(), made("MemAlloc_v2", L(SIZE))
    gpu.scale(to, source)
    print(gpu.total(to))


def launches():
    class Config(c.Structure):
        _fields_ = (("shape", c.c_uint * 7), ("stream", P), ("attrs", P), ("count", c.c_uint))

    class Packed(c.Structure):
        _fields_ = (("to", P), ("source", P), ("factor", c.c_float), ("count", c.c_int))

    gpu = Device()
    source, to = gpu.ramp(), [made("MemAlloc_v2", L(SIZE)) for _ in range(4)]
    gpu.scale(to[0], source, "LaunchCooperativeKernel")
    gpu.scale(to[1], source, "LaunchKernel_ptsz", stream=P(2))
    values = (to[2], source, c.c_float(2), c.c_int(COUNT))
    config = Config((24, 1, 1, 256, 1, 1, 0), gpu.stream)
    cu("LaunchKernelEx", c.byref(config), gpu.scale_kernel, pointers(*values), None)
    packed, size = Packed(to[3], source, 2, COUNT), L(c.sizeof(Packed))
    extra = (P * 5)(1, c.addressof(packed), 2, c.addressof(size), 0)
    cu("LaunchKernel", gpu.scale_kernel, 24, 1, 1, 256, 1, 1, 0, None, None, extra)


def untyped():
    gpu = Device()
    values = (gpu.ramp(), gpu.ramp(), c.c_int(COUNT))
    cu("MemsetD32Async", values[1], int(os.environ.get("FIRST_TERM", "0")), L(1), gpu.stream)
    shape = (24, 1, 1, 256, 1, 1, 0, gpu.stream)
    cu("LaunchKernel", gpu.untyped_kernel, *shape, pointers(*values), None)


def allocators():
    gpu = Device()
    source, mapped = gpu.ramp(), made("MemAddressReserve", L(SIZE), L(0), L(0), L(0))
    for device in 0, 1:  # its own, and then a peer
        cu("MemSetAccess", mapped, L(SIZE), (c.c_int * 3)(1, device, 3), L(1))
    for to, release in [
        (made("MemAllocManaged", L(SIZE), 1), ["MemFree_v2"]),
        (made("MemAllocAsync", L(SIZE), gpu.stream), ["MemFreeAsync", gpu.stream]),
        (made("MemAllocFromPoolAsync", L(SIZE), None, gpu.stream), ["MemFreeAsync", gpu.stream]),
        (mapped, ["MemUnmap", L(SIZE)]),
    ]:
        gpu.scale(to, source)
        cu(release[0], to, *release[1:])
        gpu.scale(to, source, count=0)
    gpu.total(source)


def copies():
    gpu, pitch = Device(), L()
    source, rows = gpu.ramp(), made("MemAllocPitch_v2", c.byref(pitch), L(100), L(8), 4)
    box = (L * 16)(8, 1, 2, 0, source.value, 0, 400, 4, 2, 2, 0, rows.value, 0, pitch, 40, 3)
    cu("Memcpy2DAsync_v2", box, gpu.stream)
    cu("MemsetD32Async", at(source, 16), 0x3F800000, L(5), gpu.stream)
    cu("MemcpyDtoDAsync_v2", at(source, 4000), source, L(64), gpu.stream)


def refused():
    gpu = Device()
    source = gpu.ramp()
    gpu.scale(source, source, status=1)
    cu("MemcpyDtoDAsync_v2", at(source, 4), P(8), L(SIZE), gpu.stream, status=1)
    print(gpu.total(source))


def graph():
    gpu, captured, nodes = Device(), P(), L()
    source, to, other = (made("MemAlloc_v2", L(SIZE)) for _ in range(3))
    side = made("StreamCreate", 1)
    cu("StreamBeginCapture_v2", gpu.stream, 0)
    gpu.scale(to, source)
    # The first digest of all sets everything up, in the midst of another stream's capture.
    cu("MemsetD32Async", other, 0, L(COUNT), side)
    cu("StreamEndCapture", gpu.stream, c.byref(captured))
    cu("GraphGetNodes", captured, None, c.byref(nodes))
    cu("MemsetD32Async", source, 0x3F800000, L(COUNT), gpu.stream)
    cu("GraphLaunch", made("GraphInstantiateWithFlags", captured, L(0)), gpu.stream)
    print(nodes.value, gpu.total(to))


def replays():
    gpu, captured = Device(), P()
    source, between, to = (made("MemAlloc_v2", L(SIZE)) for _ in range(3))
    cu("StreamBeginCapture_v2", gpu.stream, 0)
    gpu.scale(between, source)
    gpu.scale(to, between)
    cu("StreamEndCapture", gpu.stream, c.byref(captured))
    executable = made("GraphInstantiateWithFlags", captured, L(0))
    cu("GraphDestroy", captured)
    cu("MemsetD32Async", source, 0x3F800000, L(COUNT), gpu.stream)
    cu("GraphLaunch", executable, gpu.stream)
    cu("MemsetD32Async", source, 0x40400000, L(COUNT), gpu.stream)
    gate = close_gate(held := made("StreamCreate", 1))
    cu("MemFreeAsync", between, held)
    cu("GraphLaunch", executable, gpu.stream)
    cu("StreamSynchronize", gpu.stream)
    gate.value = 1
    cu("StreamSynchronize", held)


def counts():
    gpu = Device()
    values = (gpu.ramp(), gpu.ramp(), c.c_int(COUNT))
    launch = (gpu.untyped_kernel, 24, 1, 1, 256, 1, 1, 0, gpu.stream, pointers(*values), None)
    counters = [
        c.c_int.in_dll(driver, f"fake_{name}") for name in ("digest_launches", "parameter_queries")
    ]
    cu("LaunchKernel", *launch)
    for counter in counters:
        counter.value = 0
    cu("LaunchKernel", *launch)
    print(
        "digest launches {}, parameter queries {}".format(*(counter.value for counter in counters))
    )


def unload():
    gpu = Device()
    source, module = gpu.ramp(), made("ModuleLoadData", gpu.image)
    gpu.scale_kernel = made("ModuleGetFunction", module, b"_ZN4demo5scaleIfEEvPT_PKS1_S1_i")
    gpu.scale(source, source)
    cu("ModuleUnload", module)
    kernel = made("ModuleGetFunction", made("ModuleLoadData", gpu.image), b"untyped_add")
    assert kernel.value == gpu.scale_kernel.value
    values = (source, source, c.c_int(COUNT), c.c_int(7))
    cu("LaunchKernel", kernel, 24, 1, 1, 256, 1, 1, 0, gpu.stream, pointers(*values), None)


def contexts():
    simple()
    cu("DevicePrimaryCtxReset_v2", 0)
    simple()
    gpu = Device(1)
    gpu.scale(made("MemAlloc_v2", L(SIZE)), gpu.ramp())


def flood():
    gpu = Device()
    memory, gate = made("MemAlloc_v2", L(16384)), close_gate(gpu.stream)
    threading.Timer(float(os.environ.get("WAIT", "1")), setattr, (gate, "value", 1)).start()
    for value in range(2000):
        cu("MemsetD32Async", memory, value, L(4096), gpu.stream)
    cu("StreamSynchronize", gpu.stream)


def large_flood():
    """The gate opens only after all is queued, so a wait for the device would never end."""
    gpu = Device()
    memory, gate = made("MemAlloc_v2", L(16 << 20)), close_gate(gpu.stream)
    for value in range(8):
        cu("MemsetD32Async", memory, value, L(4 << 20), gpu.stream)
    gate.value = 1
    cu("StreamSynchronize", gpu.stream)


def pool():
    gpu = Device()
    memory = made("MemAlloc_v2", L(2 << 20))
    cu("MemsetD32Async", memory, 0, L(1 << 19), gpu.stream)
    gpu.scale(memory, gpu.ramp())


def abrupt():
    gpu = Device()
    gpu.scale(made("MemAlloc_v2", L(SIZE)), gpu.ramp())
    os._exit(0)


def abrupt_and_stuck():
    stuck()
    os._exit(0)


def forks():
    if os.fork() == 0:
        simple()
        sys.exit()
    os.wait()
    gpu = Device()
    gpu.scale(made("MemAlloc_v2", L(SIZE)), gpu.ramp())
    if os.fork() == 0:
        sys.exit()
    assert os.wait()[1] == 0


def stuck():
    gpu = Device()
    source = gpu.ramp()
    cu("StreamWaitValue32_v2", gpu.stream, P(linked.calloc(1, 4)), 1, 0)
    gpu.scale(source, source)


def blocks():
    c.CDLL(os.environ["LIBC10"])
    report = getattr(linked, os.environ["REPORT_SYMBOL"])
    gpu, cuda_0 = Device(), 1
    segment = made("MemAlloc_v2", L(4 * SIZE))
    source, to = at(segment, SIZE), at(segment, 2 * SIZE)
    for block in (source, to):
        report(block, L(SIZE), L(0), L(0), cuda_0)
    cu("MemsetD32Async", source, 0x3F800000, L(COUNT), gpu.stream)
    gpu.scale(to, source)
    report(to, L(-SIZE), L(0), L(0), cuda_0)
    gpu.scale(to, source)


def with_libraries():
    gpu = Device()
    return gpu, c.CDLL(str(BUILD / "tests/cuda/fake/libraries.so"))


def cublas():
    gpu, _ = with_libraries()
    a, out = gpu.ramp(), gpu.ramp()
    half, zero = c.byref(c.c_float(0.5)), c.byref(c.c_float(0))
    sgemm = linked.cublasSgemm_v2
    assert sgemm(gpu.stream, 1, 0, 3, 5, 7, half, a, 9, a, 8, half, out, 4) == 0
    assert sgemm(gpu.stream, 0, 0, 3, 5, 7, half, None, 3, a, 7, zero, out, 3) == 7
    bfloat16, float32, tf32 = 14, 0, 77
    inputs = (a, bfloat16, 64, L(0), a, bfloat16, 80, L(2560))
    output = (out, float32, 64, L(5120 // 2))
    batched = linked.cublasGemmStridedBatchedEx
    assert batched(gpu.stream, 0, 1, 64, 40, 32, half, *inputs, zero, *output, 2, tf32, 99) == 0


def cublas_lt():
    gpu, library = with_libraries()

    def layout(rows, columns, leading, order=0):
        result = P()
        assert not library.cublasLtMatrixLayoutCreate(
            c.byref(result), 0, L(rows), L(columns), L(leading)
        )
        value = c.byref(c.c_int(order))
        assert not library.cublasLtMatrixLayoutSetAttribute(result, 1, value, L(4))
        return result

    a, out, product = gpu.ramp(), gpu.ramp(), P()
    assert not library.cublasLtMatmulDescCreate(c.byref(product), 68, 0)
    for attribute, value in [(3, c.c_int(1)), (7, c.c_int(4)), (8, a)]:
        size = L(c.sizeof(value))
        assert not library.cublasLtMatmulDescSetAttribute(product, attribute, c.byref(value), size)
    one, zero, result = c.byref(c.c_float(1)), c.byref(c.c_float(0)), layout(3, 5, 3)
    inputs = (a, layout(7, 3, 9), a, layout(7, 5, 6, order=1))
    rest = (zero, out, result, out, result, None, None, L(60), gpu.stream)
    assert linked.cublasLtMatmul(None, product, one, *inputs, *rest) == 0


def cudnn():
    gpu, library = with_libraries()
    data_type, boolean, int64, pointer, descriptor = 1, 2, 3, 6, 15
    kinds = {data_type: c.c_int, boolean: c.c_bool, int64: L, pointer: P, descriptor: P}

    def describe(*settings):
        result = P()
        library.cudnnBackendCreateDescriptor(0, c.byref(result))
        for attribute, kind, *values in settings:
            items = (kinds[kind] * len(values))(*values)
            assert not linked.cudnnBackendSetAttribute(
                result, attribute, kind, L(len(values)), items
            )
        return result

    def tensor(uid, shape, strides, *more):
        return describe(
            (901, data_type, 0),
            (902, int64, *shape),
            (903, int64, *strides),
            (906, int64, uid),
            *more,
        )

    x, w = tensor(1, (1, 2, 4, 4), (32, 1, 8, 2)), tensor(2, (3, 2, 2, 2), (8, 4, 2, 1))
    between = tensor(3, (1, 3, 3, 3), (27, 9, 3, 1), (907, boolean, True))
    y = tensor(4, (1, 3, 3, 3), (27, 9, 3, 1))
    settings = describe((100, data_type, 0), (103, int64, 1, 1))
    convolution = describe(
        (702, descriptor, settings),
        (704, descriptor, x),
        (703, descriptor, w),
        (705, descriptor, between),
    )
    activation = describe((751, descriptor, between), (753, descriptor, y))
    activations = [activation] * int(os.environ.get("ACTIVATIONS", "1"))
    operations = describe((801, descriptor, convolution, *activations))
    heuristic, configuration = describe((201, descriptor, operations)), describe()
    results = (202, descriptor, L(1), c.byref(L()), c.byref(configuration))
    assert not linked.cudnnBackendGetAttribute(heuristic, *results)
    plan = describe((401, descriptor, configuration))
    for finished in (x, w, y, convolution, operations, heuristic, configuration):
        linked.cudnnBackendDestroyDescriptor(finished)
    ramp, out = gpu.ramp(), made("MemAlloc_v2", L(27 * 4))
    pack = describe((1000, int64, 2, 1, 4), (1001, pointer, at(ramp, 400), ramp, out))
    assert not linked.cudnnBackendExecute(gpu.stream, plan, pack)


def nccl():
    gpu, _ = with_libraries()
    source, float32, world = gpu.ramp(), 7, (P(1), gpu.stream)
    to = [made("MemAlloc_v2", L(SIZE)) for _ in range(3)]
    assert not linked.ncclAllReduce(source, to[0], L(100), float32, 0, *world)
    linked.ncclGroupStart()
    linked.ncclGroupStart()
    assert not linked.ncclAllGather(source, to[1], L(30), float32, *world)
    linked.ncclGroupEnd()
    assert not linked.ncclBroadcast(None, to[2], L(20), float32, 0, *world)
    linked.ncclGroupEnd()


def real_libraries():
    toolkit, handle, shape, found = Path(os.environ["TOOLKIT"]), P(), (L * 3)(2, 3, 4), (L * 3)()
    c.CDLL(str(toolkit / "libcublas.so"))
    c.CDLL(str(toolkit / "libnccl.so"))
    library = c.CDLL(str(toolkit / "libcudnn.so"))
    assert not library.cudnnBackendCreateDescriptor(17, c.byref(handle))
    for attribute, kind, count, values in [
        (901, 1, 1, c.byref(c.c_int(0))),
        (902, 3, 3, shape),
        (903, 3, 3, (L * 3)(12, 4, 1)),
        (906, 3, 1, c.byref(L(1))),
        (900, 3, 1, c.byref(L(4))),
    ]:
        assert not linked.cudnnBackendSetAttribute(handle, attribute, kind, L(count), values)
    assert not library.cudnnBackendFinalize(handle)
    assert not linked.cudnnBackendGetAttribute(handle, 902, 3, L(3), c.byref(L()), found)
    assert not linked.cudnnBackendDestroyDescriptor(handle)
    gemm = linked.cublasSgemm_v2(None, 0, 0, 1, 1, 1, None, None, 1, None, 1, None, None, 1)
    print(*found, gemm, linked.ncclGroupStart(), linked.ncclGroupEnd(), linked.ncclGroupEnd())


if __name__ == "__main__":
    globals()[sys.argv[2]]()
