"""Holds the digest of more than 2^31 elements to the oracle's. Needs 9 GB of memory and a minute.

make check && PYTHONPATH=tests/support python tests/bench/huge_digest.py
"""

import digest_oracle
import numpy as np
from digest_probe import summarise

ROWS, COLUMNS = 46_349, 46_351


def main():
    data = np.resize(
        np.random.default_rng(0).integers(200, size=1_000_003, dtype="u1"), (ROWS, COLUMNS)
    )
    data[-1, -1] = 255
    assert data.size > 2**31
    for name, tensor in (("row-major", data), ("reversed", data[::-1])):
        summary = summarise(tensor, threads=2)
        assert bytes(summary.md5).hex() == digest_oracle.digest(tensor), name
        assert (summary.max, summary.mean) == (255, data.sum(dtype=np.int64) / data.size), name
        print(f"{name}: {data.size} elements hash as the oracle does")


if __name__ == "__main__":
    main()
