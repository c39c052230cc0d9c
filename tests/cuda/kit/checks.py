"""The list of checks, and what they share. A check runs in an empty folder of its own."""

import ctypes
import enum
import os
import platform
import re
import site
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from harness import BUILD, column, diff, opsum, query, run

PROGRAMS = BUILD / "programs"
LAUNCHES = "select count(*) from ops where layer = 'cuda' and attrs like '%\"grid\"%'"


class Unavailable(Exception):
    """Why a check cannot run here."""


class Stage(enum.Enum):
    FIRST = enum.auto()  # while the PyTorch adapter is built
    TORCH = enum.auto()
    TIMED = enum.auto()  # one at a time


@dataclass
class Check:
    name: str
    title: str
    run: Callable
    stage: Stage
    seconds: int
    devices: tuple
    needs_gpu: bool


CHECKS = {}


def check(stage, seconds, on_cpu=False, needs_gpu=True):
    """Lists a function of the device. It asserts, and returns any figures as text."""

    def add(function):
        name = function.__name__.replace("_", "-")
        devices = ("cuda", "cpu") if on_cpu else ("cuda",)
        CHECKS[name] = Check(name, function.__doc__, function, stage, seconds, devices, needs_gpu)
        return function

    return add


def device_name():
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise Unavailable("there is no GPU: the NVIDIA driver (libcuda.so.1) is missing") from None
    name = ctypes.create_string_buffer(256)
    if error := driver.cuInit(0) or driver.cuDeviceGetName(name, len(name), 0):
        raise Unavailable(f"there is no GPU: the NVIDIA driver finds none (error {error})")
    return name.value.decode()


def is_fake():
    return device_name().startswith("Fake")


def version_of(package):
    return next((found.version for found in metadata.distributions(name=package)), None)


def describe_machine():
    facts = {
        "opsum": opsum("--version", status=None).stdout.strip(),
        "system": platform.platform(),
        "cores": len(os.sched_getaffinity(0)),
        "python": platform.python_version(),
        "torch": version_of("torch"),
    }
    try:
        facts["gpu"] = device_name()
    except Unavailable as reason:
        return facts | {"gpu": f"none ({reason})"}
    version = ctypes.c_int()
    ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    return facts | {"driver": f"CUDA {version.value // 1000}.{version.value % 1000 // 10}"}


def library_path(*more):
    """Lets the C programs find cuBLAS and CUPTI in pip's wheels, where there is no toolkit."""
    wheels = [
        path for folder in site.getsitepackages() for path in Path(folder).glob("nvidia/*/lib")
    ]
    folders = [os.environ.get("LD_LIBRARY_PATH"), *wheels, *more]
    return {"LD_LIBRARY_PATH": ":".join(str(folder) for folder in folders if folder)}


def together(*tasks):
    with ThreadPoolExecutor(len(tasks)) as pool:
        return list(pool.map(lambda task: task(), tasks))


def figure(label, result):
    found = re.search(f"^{label}: (.*)", result.stderr, re.MULTILINE)
    assert found, f"the job did not print its {label}:\n{result.stderr[-2000:]}"
    return float(found[1])


def assert_same(a, b):
    found = diff(a, b)
    assert found["verdict"] == "same", opsum("diff", a, b, status=None).stdout


def assert_complete(trace, device):
    """Nothing was lost, and each tensor has a digest or a reason to have none."""
    gaps = query(trace, "select * from notices where kind in ('lost', 'unattached')")
    assert not gaps, gaps
    holes = column(trace, "select uid from tensors where md5 is null and unhashed is null")
    assert not holes, f"these have no digest: {holes[:10]}"
    hashed = column(trace, "select count(md5) from tensors where device like ? || '%'", device)
    assert hashed[0] > 0, f"nothing was hashed on {device}"


def assert_every_launch_is_listed(trace, job, env):
    profiler = {"CUDA_INJECTION64_PATH": PROGRAMS / "count_launches.so"}
    counted = figure("kernels run", run(*job, env=env | library_path() | profiler))
    (listed,) = column(trace, LAUNCHES)
    assert listed == counted, f"opsum lists {listed} kernels, and the GPU ran {counted:.0f}"
