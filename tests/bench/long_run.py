"""Peak memory of the job and of the writer, in a run of one million ops and in one of ten."""

import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))
from harness import OPSUM, TORCH2, column, peak_megabytes  # noqa: E402

# Each step makes new storages and grad nodes, and Adam passes new scalars.
JOB = f"""
import os, sys, torch
sys.path.insert(0, "{Path(__file__).parents[2] / "examples"}")
import train
torch.set_num_threads(1)
model = train.mlp()
optimizer = torch.optim.Adam(model.parameters())
for step in range(1, 12501):
    optimizer.zero_grad()
    model(torch.randn(4, 32)).square().mean().backward()
    optimizer.step()
    if step in (1250, 6250, 12500):
        print(os.getpid(), step, flush=True)
        input()
"""


def writer_of(trace):
    for link in Path("/proc").glob("[0-9]*/fd/*"):
        with suppress(OSError):
            if link.readlink() == Path(f"{trace}-log/control"):
                return link.parts[2]
    raise SystemExit("the writer has died")


with tempfile.TemporaryDirectory() as scratch:
    trace = Path(scratch).resolve() / "run.db"
    command = [OPSUM, "record", "-o", trace, "--", TORCH2, "-c", JOB]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:
        for line in job.stdout:
            pid, step = line.split()
            writer = peak_megabytes(writer_of(trace))
            print(
                f"after {step:>5} steps: job {peak_megabytes(pid):.1f} MB, writer {writer:.1f} MB"
            )
            print(file=job.stdin, flush=True)
    print(column(trace, "select count(*) from op_rows")[0], "ops were stored")
