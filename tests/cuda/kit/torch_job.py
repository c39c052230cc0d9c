"""Small deterministic PyTorch jobs. Each prints a digest of its results."""

import argparse
import ctypes
import hashlib
import os
import time

os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("case")
parser.add_argument("--device", default="cuda")
parser.add_argument("--fault", action="store_true", help="plant the case's fault")
parser.add_argument("--garbage", type=int, default=0, help="a seed for what free memory holds")
options = parser.parse_args()
DEVICE = options.device
ON_GPU = DEVICE == "cuda"


def random(*shape, dtype=torch.float32):
    return torch.randn(*shape).to(DEVICE, dtype)


def dirty_free_memory():
    """Through `random_`, which the checks leave out of the trace."""
    generator = torch.Generator(DEVICE).manual_seed(options.garbage)
    sizes = [32 << 20] + [1 << 19] * 16
    blocks = [torch.empty(size, dtype=torch.uint8, device=DEVICE) for size in sizes]
    for block in blocks:
        block.random_(generator=generator)


def convolutional():
    layers = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten(), nn.Linear(1568, 10)]
    return nn.Sequential(*layers).to(DEVICE)


def perceptron():
    return nn.Sequential(nn.Linear(300, 700), nn.GELU(), nn.LayerNorm(700), nn.Linear(700, 10)).to(
        DEVICE
    )


def fit(model, batches, before_step=lambda step: None):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    for step, batch in enumerate(batches):
        before_step(step)
        optimizer.zero_grad()
        model(batch).float().square().mean().backward()
        optimizer.step()
    return list(model.parameters())


def batches_with_fault(*shape, steps=3):
    """The fault is in the data of the last step."""
    for step in range(steps):
        batch = torch.randn(*shape).tolist()
        batch[0][0] += options.fault and step == steps - 1
        yield torch.tensor(batch).to(DEVICE)


def train():
    model = convolutional()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for step in range(3):
        optimizer.param_groups[0]["lr"] = 0.02 if options.fault and step == 1 else 0.01
        optimizer.zero_grad()
        model(random(4, 3, 16, 16)).square().mean().backward()
        optimizer.step()
    return list(model.parameters())


def layouts():
    """Each view is written in place on the device, and then copied to the host by `to`."""
    for dtype in torch.float32, torch.bfloat16, torch.float16, torch.int64, torch.uint8:
        base = (random(6, 64, 56, 56) * 20).abs().to(dtype)
        last = base.contiguous(memory_format=torch.channels_last)
        matrix = base.view(1536, 784)
        for view in base, last, last[:, 3:50], base.transpose(1, 2), matrix.t(), matrix[1:, 5::3]:
            view.add_(1).to("cpu", copy=True)
    return []


def ddp():
    dist.init_process_group(
        "nccl" if ON_GPU else "gloo", store=dist.HashStore(), rank=0, world_size=1
    )
    weights = fit(nn.parallel.DistributedDataParallel(perceptron()), batches_with_fault(8, 300))
    dist.destroy_process_group()
    return weights


def dropout():
    inputs = random(64, 64)
    torch.manual_seed(1 + options.fault)
    return [nn.functional.dropout(inputs, 0.5)]


def attention():
    backends = [SDPBackend.MATH, SDPBackend.FLASH_ATTENTION]
    if ON_GPU:
        backends += [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION]
    results = []
    for backend in backends:
        projection = nn.Linear(64, 3 * 64).to(DEVICE)
        # PyTorch calls cuDNN's attention nondeterministic for its backward pass.
        torch.use_deterministic_algorithms(backend != SDPBackend.CUDNN_ATTENTION)
        with sdpa_kernel(backend), torch.autocast(DEVICE, torch.bfloat16):
            heads = projection(random(2, 4, 77, 64)).chunk(3, -1)
            results.append(nn.functional.scaled_dot_product_attention(*heads, is_causal=True))
        if backend != SDPBackend.CUDNN_ATTENTION:
            results[-1].float().sum().backward()
            results.append(projection.weight.grad)
    if ON_GPU:
        results += attention_kernels()
    recurrent = nn.LSTM(16, 16, num_layers=2, dropout=0.3).to(DEVICE)
    return results + [recurrent(random(5, 3, 16))[0] for _ in range(2)]


def attention_kernels():
    """As nested tensors and other libraries call them."""
    heads = [random(2, 77, 4, 64, dtype=torch.bfloat16) for _ in range(3)]
    transposed = [head.transpose(1, 2) for head in heads]
    aten, none = torch.ops.aten, None
    return [
        aten._flash_attention_forward(*heads, none, none, 77, 77, 0.0, True, False)[0],
        aten._efficient_attention_forward(*heads, none, none, none, none, none, 0.0, 1, True)[0],
        aten._cudnn_attention_forward(*transposed, none, none, none, 77, 77, True)[0],
    ]


def compiled(**settings):
    return fit(torch.compile(perceptron(), **settings), batches_with_fault(50, 300, steps=4))


def reduce_overhead():
    return compiled(mode="reduce-overhead")


def side_stream():
    streams = torch.get_device_module(DEVICE)
    side, results = streams.Stream(), []
    inputs = random(2048, 2048)
    side.wait_stream(streams.current_stream())
    for _ in range(4):
        with streams.stream(side):
            if ON_GPU:
                torch.cuda._sleep(20_000_000)
            results.append(inputs + 1)
        results.append(inputs * 2)
    streams.current_stream().wait_stream(side)
    return [result.to("cpu", copy=True)[0] for result in results]


def growing():
    results = []
    for rows in 1000, 5000, 300, 9000:
        results.append((torch.ones(rows, 1024, device=DEVICE) * rows).sum(0))
        torch.cuda.empty_cache()
    return results + train()


def loader():
    model = convolutional()
    data = torch.utils.data.DataLoader(
        torch.randn(16, 3, 16, 16), 4, num_workers=2, pin_memory=ON_GPU
    )
    return fit(model, (batch.to(DEVICE, non_blocking=True) for batch in data))


def stray_write():
    """The fault is a write to a weight that neither PyTorch nor CUPTI reports."""
    model = perceptron()

    def before_step(step):
        if options.fault and step == 1:
            address = ctypes.c_void_p(model[0].weight.data_ptr())
            if ON_GPU:
                ctypes.CDLL("libcuda.so.1").cuMemsetD8_v2(address, 0, ctypes.c_size_t(4))
            else:
                ctypes.memset(address, 0, 4)

    return fit(model, [random(8, 300)] * 3, before_step)


def long_wait():
    """The GPU waits, as for another rank, while gigabytes of tensors are queued."""
    total = torch.zeros(64 << (20 if ON_GPU else 10), device=DEVICE)
    total.add(1)  # loading its kernel may wait for the device
    if ON_GPU:
        torch.cuda._sleep(14_000_000_000)
    started = time.monotonic()
    for _ in range(40):
        total += 1
    assert time.monotonic() - started < 3, "the job had to wait for the GPU"
    return [total[:10]]


def graph():
    model, inputs = perceptron(), random(8, 300)
    side, captured = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.no_grad():
        with torch.cuda.stream(side):
            model(inputs)
        with torch.cuda.graph(captured):
            outputs = model(inputs)
    results = []
    for batch in batches_with_fault(8, 300):
        inputs.copy_(batch)
        captured.replay()
        results.append(outputs.to("cpu"))
    return results


def triton_kernel():
    from triton_add import add

    inputs = random(1000)
    total = torch.empty_like(inputs)
    add[(4,)](total, inputs, 1.0 + options.fault, len(inputs))
    return [total.clone()]


def cupy_arrays():
    import cupy

    values = cupy.arange(1 << 16, dtype=cupy.float32)
    return [torch.tensor((cupy.sqrt(values) * (2 + options.fault)).get())]


def profiled():
    with torch.profiler.profile():
        return train()


torch.set_num_threads(1)
torch.manual_seed(0)
torch.use_deterministic_algorithms(options.case not in ("compiled", "reduce_overhead"))
torch.utils.deterministic.fill_uninitialized_memory = False
if options.garbage:
    dirty_free_memory()
values = [result.detach().cpu().flatten()[:4096].tolist() for result in globals()[options.case]()]
print(hashlib.md5(repr(values).encode()).hexdigest())
