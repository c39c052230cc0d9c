"""Checks that need no framework."""

import shutil
import sys
from pathlib import Path

from checks import (
    LAUNCHES,
    PROGRAMS,
    Stage,
    Unavailable,
    assert_complete,
    assert_every_launch_is_listed,
    assert_same,
    check,
    is_fake,
    library_path,
)
from harness import SHIM, column, diff, opsum, query, record, run

PLAIN_JOB = PROGRAMS / "plain_job"
RUNTIME_JOB = PROGRAMS / "runtime_job"
DIGEST_CHECK = PROGRAMS / "digest_check"
DIGEST_RATE = PROGRAMS / "digest_rate"


@check(Stage.FIRST, 30, on_cpu=True, needs_gpu=False)
def programs(device):
    """The kit's programs and libraries load."""
    opsum("--version")
    # Last on the path, so that it stands in only where there is no driver.
    settings = library_path(PROGRAMS / "no-driver") | {"LD_BIND_NOW": 1}
    for library in SHIM, PROGRAMS / "count_launches.so":
        run(sys.executable, "-c", "import ctypes, sys; ctypes.CDLL(sys.argv[1])", library,
            env=settings | {"OPSUM_SPOOL": "none"})  # fmt: skip
    for program in PLAIN_JOB, RUNTIME_JOB, DIGEST_CHECK, DIGEST_RATE:
        assert "Usage:" in run(program, "--help", env=settings).stdout


def launching_is_safe(mode):
    expected = run(PLAIN_JOB).stdout
    traced = record("a.db", PLAIN_JOB, env={"OPSUM_CUDA_LAUNCHES": mode} | library_path())
    assert traced.stdout == expected, "the result changed"
    assert not (notices := query("a.db", "select * from notices")), notices
    assert column("a.db", LAUNCHES) == [8], "launches are missing"
    assert_complete("a.db", "cuda")


@check(Stage.FIRST, 40)
def callback(device):
    """Digests can be launched from CUPTI's callbacks."""
    launching_is_safe("callback")


@check(Stage.FIRST, 40)
def helper(device):
    """Digests can be launched from the helper thread."""
    launching_is_safe("helper")


@check(Stage.FIRST, 90)
def digests(device):
    """GPU and CPU digests agree, for every dtype, layout and precision."""
    return run(DIGEST_CHECK, 210 if is_fake() else 4200).stdout


def sanitize(tool, cases):
    sanitizer = shutil.which("compute-sanitizer") or shutil.which(
        "/usr/local/cuda/bin/compute-sanitizer"
    )
    if not sanitizer or is_fake():
        raise Unavailable("it needs a real GPU, and the toolkit's compute-sanitizer on the PATH")
    report = run(sanitizer, "--tool", tool, "--error-exitcode", 9, DIGEST_CHECK, *cases).stdout
    return report.splitlines()[-1].strip("= ")


@check(Stage.FIRST, 90)
def memcheck(device):
    """The digest's kernels stay within their memory."""
    return sanitize("memcheck", [630])


@check(Stage.FIRST, 90)
def racecheck(device):
    """The digest's kernels have no race in shared memory."""
    return sanitize("racecheck", ["--small", 210])


def check_program(job):
    settings = library_path()
    expected = run(job, env=settings).stdout
    for trace in "a.db", "b.db":
        assert record(trace, job, env=settings).stdout == expected, "the result changed"
    assert_same("a.db", "b.db")
    assert_complete("a.db", "cuda")
    if not is_fake():
        assert_every_launch_is_listed("a.db", [job], {})
    record("fault.db", job, "--fault", env=settings)
    first = diff("a.db", "fault.db")["first"]
    assert first and (first["b"]["uid"], first["cause"]) == ("0/cuda.accumulate#2", "op"), first


@check(Stage.FIRST, 60)
def driver_api(device):
    """A job on the driver's API is unchanged, and its planted fault is located."""
    check_program(PLAIN_JOB)


@check(Stage.FIRST, 60)
def dlsym(device):
    """A cuBLAS call that the job finds with dlsym is typed too."""
    if is_fake():
        raise Unavailable("it needs a real GPU")
    record("a.db", sys.executable, Path(__file__).with_name("dlsym_job.py"), env=library_path())
    sql = """select t.shape, t.min, t.max from ops o join tensors t on t.op_id = o.id
             where o.name = 'cublasSgemm_v2'"""
    assert (found := query("a.db", sql)) == [("[64,64]", 64, 64)], found


@check(Stage.FIRST, 60)
def runtime_api(device):
    """The same for a job on the static runtime and cuBLAS."""
    if is_fake():
        raise Unavailable("it needs a real GPU")
    check_program(RUNTIME_JOB)
    assert column("a.db", "select count(*) from ops where name = 'cublasSgemm_v2'") == [4]
