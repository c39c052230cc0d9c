"""What a recording costs a PyTorch job, beside the plain job and two other ways of hashing.

A shared machine changes speed from minute to minute. So the jobs that are compared stay alive side
by side and take short turns, and each figure is the median, over the turns, of a ratio.
"""

import argparse
import os
import signal
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))
from harness import CPU_FLAGS, OPSUM, SHIM, TORCH2, TRAIN, peak_megabytes  # noqa: E402

PEER = Path(__file__).with_name("peer.py")
IN_TURNS = Path(__file__).with_name("in_turns.py")
LLAMA = Path(__file__).with_name("llama.py")
STEPS_A_TURN = {"resnet18": 1, "gpt": 1, "llama": 1, "mlp": 40}
BUSY = """import runpy, sys, threading
from torch.optim.optimizer import register_optimizer_step_post_hook
def spin():
    while True: pass
thread = threading.Thread(target=spin, daemon=True)
# Only after the first step, as imports are very slow beside a busy thread.
register_optimizer_step_post_hook(lambda *_: thread.ident or thread.start())
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")"""

COMPILED = """import runpy, sys, torch
torch.nn.Module.to = lambda model, device: torch.compile(model)  # the job calls it once
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")"""


def environment(threads=1, **variables):
    counts = {name: str(threads) for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS")}
    return {**os.environ, **counts, **variables}


def output(command, **variables):
    words = [str(word) for word in command]
    settings = environment(**variables)
    return subprocess.run(words, env=settings, check=True, capture_output=True, text=True).stdout


def recorded(*flags):
    return [OPSUM, "record", "--force", *flags, "--"]


def job(name, under=(), steps_a_turn=None):
    steps = steps_a_turn or STEPS_A_TURN[name]
    script = [LLAMA] if name == "llama" else [TRAIN, name, "--steps", 10**9]
    return [TORCH2, *under, IN_TURNS, steps, *script]


class Contestant:
    """A job that is stopped between its turns, so that its idle threads do not spin."""

    def __init__(self, command, threads):
        words, pipe = [str(word) for word in command], subprocess.PIPE
        self.process = subprocess.Popen(words, env=environment(threads), stdin=pipe, stdout=pipe)
        self.finish_turn()

    def finish_turn(self):
        pid, seconds = self.process.stdout.readline().split()
        self.pid = int(pid)
        os.kill(self.pid, signal.SIGSTOP)
        time.sleep(0.05)  # the writer's last work must not fall into another job's turn
        return float(seconds)

    def take_turn(self):
        os.kill(self.pid, signal.SIGCONT)
        os.write(self.process.stdin.fileno(), b"\n")
        return self.finish_turn()

    def close(self):
        os.kill(self.pid, signal.SIGCONT)
        self.process.communicate()


def compare(commands, turns, threads=1):
    """The first command's seconds a step, each other one's over that, and the second's memory."""
    with ExitStack() as stack:
        jobs = [stack.enter_context(closing(Contestant(words, threads))) for words in commands]
        rounds = [[job.take_turn() for job in jobs] for _ in range(turns + 1)][1:]
        memory = peak_megabytes(jobs[1].pid) / peak_megabytes(jobs[0].pid)
    ratios = [statistics.median(row[i] / row[0] for row in rounds) for i in range(1, len(jobs))]
    return statistics.median(row[0] for row in rounds), ratios, memory


def print_heading(label, *others):
    print(
        f"{label:22}"
        + "".join(f"{name:>16}" for name in ("plain s/step", "opsum's memory", "opsum", *others))
    )


def print_row(label, seconds, ratios, memory):
    cells = "".join(f"{ratio:16.3f}" for ratio in (memory, *ratios))
    print(f"{label:22}{seconds:16.4f}{cells}", flush=True)


def steps(options):
    print_heading("", "before --steps", "after --steps")
    for name in options.jobs:
        later = recorded("-o", "later.db", "--steps", "1000000") + job(name)
        earlier = recorded("-o", "earlier.db", "--steps", "0") + job(name)
        commands = [job(name), recorded() + job(name), later, earlier]
        print_row(f"{name}, one thread", *compare(commands, options.turns))
        print_row(f"{name}, two threads", *compare(commands[:2], options.turns, threads=2))


def long_runs(options):
    print_heading("--detail steps", "--keep-steps 5", "--capture-nan")
    for name in options.jobs:
        kept = recorded("-o", "kept.db", "--keep-steps", "5") + job(name)
        watched = recorded("-o", "nan.db", "--keep-steps", "5", "--capture-nan") + job(name)
        commands = [job(name), recorded("--detail", "steps") + job(name), kept, watched]
        print_row(f"{name}, one thread", *compare(commands, options.turns))


def compiled(options):
    print_heading("under torch.compile")
    plain = job("gpt", ["-c", COMPILED])
    print_row("gpt, one thread", *compare([plain, recorded() + plain], options.turns))
    print_row("gpt, two threads", *compare([plain, recorded() + plain], options.turns, threads=2))


def peers(options):
    print_heading("", "DebugMode", "hashlib")
    for name in options.jobs:
        commands = [job(name), recorded() + job(name)]
        short = min(STEPS_A_TURN[name], 5)
        commands += [job(name, [PEER, peer], short) for peer in ("debugmode", "dispatch-md5")]
        print_row(f"{name}, one thread", *compare(commands, options.turns // 4 + 1))


def busy(options):
    print_heading("beside a busy thread")
    for name in options.jobs:
        plain = job(name, ["-c", BUSY], steps_a_turn=1)
        print_row(name, *compare([plain, recorded() + plain], options.turns // 4 + 1))


def added_seconds(rounds, plain, traced, **variables):
    """The plain command's seconds, and the median of what the traced one takes more."""

    def seconds(command, **settings):
        began = time.perf_counter()
        output(command, **settings)
        return time.perf_counter() - began

    pairs = [(seconds(plain), seconds(traced, **variables)) for _ in range(rounds)]
    return statistics.median(a for a, _ in pairs), statistics.median(b - a for a, b in pairs)


def starts(options):
    loop = ["sh", "-c", "for i in $(seq 500); do /bin/true; done"]
    _, added = added_seconds(5, loop, recorded() + loop)
    print(f"a process of the job with no framework starts {added / 500 * 1e3:.2f} ms later")
    preload = {"LD_PRELOAD": str(SHIM), "OPSUM_FORCE": "1"}
    _, added = added_seconds(50, ["true"], ["true"], **preload)
    print(f"the outermost one, which creates the trace, takes {added * 1e3:.1f} ms more")
    start = [TORCH2, "-c", "import torch; torch.ones(1)"]
    plain, added = added_seconds(options.turns, start, recorded() + start)
    print(f"a warm PyTorch job takes {added:.3f} s more than its plain {plain:.2f} s")


def writer(_options):
    command = ["sh", "-c", '"$@"; date +%s.%N', "sh", TORCH2, TRAIN, "mlp", "--steps", 1000]
    ended = float(output(recorded() + command).split()[-1])
    wait = time.time() - ended
    with closing(sqlite3.connect("run.db")) as trace:
        ops, hashed = trace.execute("select count(*), sum(traits & 3 = 0) from ops").fetchone()
    size = os.path.getsize("run.db")
    print(f"mlp, {ops} ops: the trace is ready {wait:.2f} s after the job ends")
    print(f"it takes {size / ops:.0f} bytes an op, or {size / hashed:.0f} not counting views")


def main():
    functions = steps, long_runs, compiled, peers, starts, busy, writer
    parts = {part.__name__: part for part in functions}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; all by default")
    parser.add_argument("--jobs", nargs="+", choices=STEPS_A_TURN, default=list(STEPS_A_TURN))
    parser.add_argument("--turns", type=int, default=20)
    options = parser.parse_args()
    if "avx512bw" not in CPU_FLAGS:
        print("This CPU has no AVX-512, so the digest is slower, and llama runs in float32.")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        output(recorded() + [TORCH2, "-c", "import torch"])  # builds the adapter
        for name in options.parts or parts:
            parts[name](options)


if __name__ == "__main__":
    main()
