"""Whether cost follows what a job touches: each case at one size, and at ten times that."""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))
from harness import OPSUM, TORCH2  # noqa: E402
from overhead import output, recorded  # noqa: E402

JOB = Path(__file__).with_name("proportion_job.py")
TOUCHED = ["--inputs", "touched"]
RECORDINGS = {
    "lazy_buffer": (800, [[]]),
    "new_modules": (3000, [[]]),
    "windows": (20_000, [[], TOUCHED]),
    "data_set": (2000, [[], TOUCHED]),
    "cache": (2000, [[], TOUCHED]),
}
COMMANDS = [
    ("wide_op", 10_000, ["--capture", "aten::_foreach*"], ["verify", "a.db"]),
    ("wide_op", 10_000, [], ["diff", "a.db", "b.db", "--html", "page.html"]),
    ("chain", 30_000, [], ["export", "a.db", "--to", "dot", "--step", "1"]),
]


def command_seconds(words):
    def spent():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = spent()
    status = subprocess.run([OPSUM, *words], stdout=subprocess.DEVNULL).returncode
    assert status in (0, 1), words
    return spent() - before


def time_recordings():
    print(f"{'traced / plain':32}{'at one size':>14}{'at ten times':>14}")
    for case, (size, choices) in RECORDINGS.items():
        jobs = [[TORCH2, JOB, case, size * factor] for factor in (1, 10)]
        plain = [float(output(job)) for job in jobs]
        for flags in choices:
            traced = [float(output(recorded(*flags) + job)) for job in jobs]
            cells = "".join(f"{b / a:14.1f}" for a, b in zip(plain, traced, strict=True))
            print(f"{' '.join([case, *flags]):32}{cells}", flush=True)


def time_commands():
    print(f"{'':32}{'seconds':>14}{'grows by':>14}")
    for case, size, flags, words in COMMANDS:
        seconds = []
        for factor in 1, 10:
            for trace in {"a.db", "b.db"} & set(words):
                output([*recorded("-o", trace, *flags), TORCH2, JOB, case, size * factor])
            seconds.append(command_seconds(words))
        label = f"{words[0]} of a {case}"
        print(f"{label:32}{seconds[0]:14.2f}{seconds[1] / seconds[0]:14.1f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        time_recordings()
        time_commands()
