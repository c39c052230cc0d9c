"""What the tests on the fake driver of tests/cuda/fake share."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from digest_oracle import digest
from harness import BUILD, JOBS, TORCH2, column, record, run

CONFIG = (BUILD / "config.h").read_text()
needs_cuda = pytest.mark.skipif(
    "#define HAVE_CUDA" not in CONFIG, reason="this build has no CUDA support"
)
needs_libraries = pytest.mark.skipif(
    not (BUILD / "tests/cuda/fake/libraries.so").exists(),
    reason="the CUDA toolkit lacks the headers of cuBLAS, cuDNN or NCCL",
)

FAKE = {"LD_LIBRARY_PATH": BUILD / "tests/cuda/fake"}
SCRIPTED_JOB = [sys.executable, "-S", JOBS / "cuda_calls.py", BUILD]
RAMP = np.arange(6000, dtype=np.float32)
DOUBLED_TOTAL = f"{2.0 * RAMP.sum(dtype=float)}\n"


class Trace:
    def __init__(self, path, scenario, *flags, program=SCRIPTED_JOB, **settings):
        job = [*program, scenario]
        self.path = path
        self.result = record(path, *job, flags=flags, env=FAKE | settings, timeout=120)

    def ops(self, name):
        sql = "select id from ops where name = ? order by process_id, id"
        return column(self.path, sql, name)

    def field(self, op, name):
        return column(self.path, f"select {name} from ops where id = ?", op)[0]

    def attrs(self, op):
        return json.loads(self.field(op, "attrs"))

    def outputs(self, op, field="md5"):
        return column(
            self.path, f"select {field} from tensors where op_id = ? order by position", op
        )

    def inputs(self, op):
        sql = "select md5 from inputs where op_id = ?"
        return column(self.path, f"{sql} order by position", op)

    def notices(self, kind=None):
        sql = "select message from notices where kind = coalesce(?, kind)"
        return "\n".join(column(self.path, sql, kind))


def ones(*shape):
    return digest(np.ones(shape, np.float32))


def allocator_hook(python=TORCH2):
    """Settings that tell a job how PyTorch's allocator reports its blocks."""
    folder = TORCH2.parents[1] / "lib" if python == TORCH2 else Path("/usr/lib")
    library = next(folder.glob("**/libc10.so"))
    symbol = re.search(r"\w+reportMemoryUsageToProfiler\w+", run("nm", "-D", library).stdout)[0]
    return {"LIBC10": library, "REPORT_SYMBOL": symbol}
