"""What `record --verify` costs beside a plain recording, and how the reference scales with cores.

Every ratio comes from runs that take turns, and uses the best of each side.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))
from harness import OPSUM, TORCH2, TRAIN  # noqa: E402


def seconds(*command, cores=None):
    pin = cores and (lambda: os.sched_setaffinity(0, cores))
    began = time.perf_counter()
    subprocess.run(
        [str(word) for word in command], check=True, stdout=subprocess.DEVNULL, preexec_fn=pin
    )
    return time.perf_counter() - began


def compare(label, rounds, first, second):
    times = [(first(), second()) for _ in range(rounds)]
    a, b = (min(pair[side] for pair in times) for side in (0, 1))
    print(f"{label}: {b:.1f} s against {a:.1f} s, {b / a:.2f} times", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "run.db"

        def record(steps, *flags):
            job = TORCH2, TRAIN, "resnet18", "--steps", steps
            return seconds(OPSUM, "record", "--force", "-o", trace, *flags, "--", *job)

        label = "resnet18, 20 steps, --verify beside a plain recording (target: at most 1.5)"
        compare(label, rounds, lambda: record(20), lambda: record(20, "--verify"))
        seconds(OPSUM, "verify", trace)
        record(1, "--capture", "0/convolution#[1-4]")
        cores = sorted(os.sched_getaffinity(0))
        compare(
            f"verify, four convolutions in full, one core beside {len(cores)}",
            rounds,
            lambda: seconds(OPSUM, "verify", trace),
            lambda: seconds(OPSUM, "verify", trace, cores=cores[:1]),
        )


if __name__ == "__main__":
    main()
