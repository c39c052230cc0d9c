"""Records and verifies an op on more than 2^31 elements. Needs 12 GB of memory, so is not in CI.

PYTHONPATH=tests/support python tests/bench/huge_op.py
"""

import tempfile
from pathlib import Path

from harness import TORCH2, query, record

JOB = """
import hashlib, numpy, torch
data = numpy.resize(numpy.arange(251, dtype="u1"), 2**31 + 12345)
print(hashlib.md5((torch.from_numpy(data) + 3).numpy()).hexdigest())
"""

with tempfile.TemporaryDirectory() as scratch:
    trace = Path(scratch) / "run.db"
    expected = record(trace, TORCH2, "-c", JOB, flags=["--verify", "--hash=md5"]).stdout.strip()
    found = query(trace, "select md5, verdict from tensors join checks using (op_id)")
    assert found == [(expected, "pass")], found
    print("the digest is hashlib's, and the op passes")
