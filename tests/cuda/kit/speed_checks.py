"""Benchmarks. They report ratios, and fail only if a digest is missing or a job fails."""

import sys
from pathlib import Path

from checks import Stage, assert_complete, check, figure, is_fake
from driver_checks import DIGEST_RATE
from harness import record, run
from torch_checks import require

STEP_TIME = Path(__file__).with_name("step_time.py")
WORKLOADS = [
    "gpt2:16",
    "gpt2:8",
    "resnet50:256",
    "resnet50_channels_last:256",
    "resnet50_channels_last:128",
]


@check(Stage.TIMED, 60)
def digest_rate(device):
    """The digest's rate, beside that of a copy on the device."""
    return run(DIGEST_RATE, 4 if is_fake() else 1024).stdout


@check(Stage.TIMED, 150, on_cpu=True)
def step_time(device):
    """A bfloat16 training step of GPT-2 small and of ResNet-50, traced over plain."""
    require(device)
    workloads = WORKLOADS if device == "cuda" else ["gpt2:2", "resnet50_channels_last:2"]
    job = [sys.executable, STEP_TIME, device, *workloads]
    runs = run(*job), record("a.db", *job)
    assert_complete("a.db", device)
    lines = [f"{'model:batch':28}{'plain ms':>10}{'traced ms':>10}{'ratio':>7}   host ms"]
    for workload in workloads:
        plain, traced = (1000 * figure(f"{workload} step", result) for result in runs)
        host = " and ".join(f"{1000 * figure(f'{workload} host', result):.0f}" for result in runs)
        lines.append(f"{workload:28}{plain:10.1f}{traced:10.1f}{traced / plain:7.2f}   {host}")
    return "\n".join(lines)
