"""step_time.py DEVICE MODEL:BATCH...: the median seconds of a training step under bfloat16
autocast, and the part of it in which the host was queueing work."""

import statistics
import sys
import time

import models
import torch

WARM_STEPS, TIMED_STEPS = 3, 10


def measure(device, name, batch):
    optimizer, loss_of_batch = getattr(models, name)(batch, device, toy=device == "cpu")
    steps, queueing = [], []
    for _ in range(WARM_STEPS + TIMED_STEPS):
        started = time.perf_counter()
        optimizer.zero_grad()
        with torch.autocast(device, torch.bfloat16):
            loss = loss_of_batch()
        loss.backward()
        optimizer.step()
        queueing.append(time.perf_counter() - started)
        loss.item()
        steps.append(time.perf_counter() - started)
    return [statistics.median(seconds[WARM_STEPS:]) for seconds in (steps, queueing)]


for workload in sys.argv[2:]:
    name, batch = workload.split(":")
    step, host = measure(sys.argv[1], name, int(batch))
    print(f"{workload} step: {step}\n{workload} host: {host}", file=sys.stderr)
    torch.cuda.empty_cache()
