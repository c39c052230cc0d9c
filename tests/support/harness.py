"""What the end-to-end tests share: where things are, and how to run opsum and read a trace."""

import json
import os
import sqlite3
import subprocess
import textwrap
from contextlib import closing
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("OPSUM_TEST_BUILD", SOURCE / "build")).resolve()
ENVIRONMENTS = Path(os.environ.get("OPSUM_TEST_ENVS", Path.home() / ".cache/opsum-test"))

OPSUM = BUILD / "bin/opsum"
SHIM = BUILD / "lib/libopsum.so"
TRAIN = SOURCE / "examples/train.py"
STRESS = BUILD / "tests/stress"
JOBS = SOURCE / "tests/jobs"

# scripts/install-dependencies makes these.
TORCH2 = ENVIRONMENTS / "torch2/bin/python"
TORCH1 = Path("/usr/bin/python3")
PADDLE = ENVIRONMENTS / "paddle/bin/python"
TRITON = ENVIRONMENTS / "triton"  # for PYTHONPATH, beside TORCH2
TENSORFLOW = ENVIRONMENTS / "tensorflow/bin/python"
OLD_ONNXRUNTIME = ENVIRONMENTS / "onnxruntime-1.20"  # for PYTHONPATH, beside the tools

CPU_FLAGS = set(Path("/proc/cpuinfo").read_text().split())
READING_COMMANDS = ("diff", "show", "verify", "repro", "export")


def run(*command, status=0, env=None, timeout=600, **options):
    """Runs a command, and checks its exit status unless `status` is None."""
    words = [str(word) for word in command]
    settings = {name: str(value) for name, value in (env or {}).items()}
    if runtime := os.environ.get("OPSUM_TEST_PRELOAD"):  # from scripts/sanitize
        settings["LD_PRELOAD"] = f"{settings.get('LD_PRELOAD', '')}:{runtime}"
    result = subprocess.run(
        words,
        env={**os.environ, **settings},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        **options,
    )
    assert status in (None, result.returncode), (
        f"{words} exited {result.returncode}\n{result.stdout[-3000:]}\n{result.stderr[-3000:]}"
    )
    return result


def opsum(*arguments, env=None, **options):
    settings = dict(env or {})
    # The leaks of a job, which `record` and `repeat` run, are not opsum's.
    if "ASAN_OPTIONS" in os.environ and arguments and arguments[0] in READING_COMMANDS:
        settings["ASAN_OPTIONS"] = os.environ["ASAN_OPTIONS"] + ":detect_leaks=1"
    return run(OPSUM, *arguments, env=settings, **options)


def record(trace, *command, flags=(), **options):
    return opsum("record", "-o", trace, *flags, "--", *command, **options)


def diff(a, b, *flags):
    result = opsum("diff", a, b, "--json", *flags, status=None)
    assert result.returncode in (0, 1), result.stderr
    return json.loads(result.stdout)


def query(trace, sql, *parameters):
    """The rows, as tuples."""
    with closing(sqlite3.connect(f"{Path(trace).resolve().as_uri()}?mode=ro", uri=True)) as file:
        return file.execute(sql, parameters).fetchall()


def column(trace, sql, *parameters):
    return [row[0] for row in query(trace, sql, *parameters)]


def peak_megabytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def script(path, text):
    """Writes a job that is given as an indented string, and returns its path."""
    path.write_text(textwrap.dedent(text).lstrip("\n"))
    return path
