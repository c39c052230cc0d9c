"""Checks opsum on this machine's GPU, and writes the results to one file.

It needs an NVIDIA driver, g++, and a Python with PyTorch: set PYTHON if that is not python3.
The exit status is 0 only if every chosen check passed.
"""

import argparse
import fnmatch
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import driver_checks  # noqa: F401 (each of these three lists its checks as it is imported)
import speed_checks  # noqa: F401
import torch_checks  # noqa: F401
from checks import CHECKS, Stage, Unavailable, describe_machine, device_name

SKIPPED_STATUS = 77
RESULTS = "opsum-gpu-results.json"
FAILURES = "opsum-gpu-failures"


def parse_options():
    parser = argparse.ArgumentParser(
        prog="run", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="CHECK", help="names or globs; all by default")
    parser.add_argument("--list", action="store_true", help="describe the checks, and run none")
    parser.add_argument(
        "--device",
        choices=["cuda", "cpu"],
        default="cuda",
        help="cpu rehearses the PyTorch checks, and proves nothing about a GPU",
    )
    parser.add_argument(
        "-o", "--output", type=Path, default=Path(), help=f"the folder for {RESULTS} and {FAILURES}"
    )
    parser.add_argument("--seconds", type=int, default=470, help="the limit for all checks (470)")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    offered = [name for name, check in CHECKS.items() if options.device in check.devices]
    for pattern in options.names:
        if not fnmatch.filter(offered, pattern):
            parser.error(f"no check for {options.device} is named {pattern!r}; --list names them")
    options.checks = [
        CHECKS[name]
        for name in offered
        if any(fnmatch.fnmatch(name, pattern) for pattern in options.names or ["*"])
    ]
    return options


def run_inside(check, options):
    os.chdir(options.inside)
    try:
        if check.needs_gpu and options.device == "cuda":
            device_name()
        print(check.run(options.device) or "")
    except Unavailable as reason:
        print(reason)
        return SKIPPED_STATUS
    return 0


def run_apart(check, options, folder, seconds):
    """In a process group of its own, so that a job that hangs can be ended with it."""
    command = [sys.executable, __file__, check.name, "--device", options.device, "--inside", folder]
    log = folder / "output.txt"
    with open(log, "w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True)
    try:
        outcome = {0: "ok", SKIPPED_STATUS: "skipped"}.get(process.wait(seconds), "FAILED")
        return outcome, log.read_text(errors="replace").strip()
    except subprocess.TimeoutExpired:
        return "FAILED", f"it did not end within {seconds:.0f} s"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def attempt(check, options, deadline):
    started = time.monotonic()
    folder = options.output.resolve() / FAILURES / check.name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if started < deadline:
        # A CPU is slower, and shares its cores among the checks.
        limit = check.seconds * (1 if options.device == "cuda" else 4)
        outcome, detail = run_apart(check, options, folder, min(limit, deadline - started))
    else:
        outcome, detail = "skipped", "the kit ran out of time; run this check alone"
    if outcome != "FAILED":
        shutil.rmtree(folder, ignore_errors=True)
    seconds = round(time.monotonic() - started, 1)
    lines = [f"{outcome:8}{check.name} ({seconds:.0f} s)", *detail.splitlines()[-20:]]
    print("\n        ".join(line[:300] for line in lines) + "\n", end="", flush=True)
    return {"name": check.name, "outcome": outcome, "seconds": seconds, "detail": detail}


def run_all(options):
    machine = describe_machine()
    print(f"GPU: {machine['gpu']}", flush=True)
    deadline = time.monotonic() + options.seconds
    results = []
    for stage in Stage:
        # A check runs up to four jobs at once.
        workers = 1 if stage is Stage.TIMED else max(1, len(os.sched_getaffinity(0)) // 2)
        with ThreadPoolExecutor(workers) as pool:
            checks = [check for check in options.checks if check.stage is stage]
            results += pool.map(lambda check: attempt(check, options, deadline), checks)
    with suppress(OSError):
        (options.output / FAILURES).rmdir()
    report = {"machine": machine, "device": options.device, "checks": results}
    (options.output / RESULTS).write_text(json.dumps(report, indent=2) + "\n")
    passed = sum(result["outcome"] == "ok" for result in results)
    print(f"{passed} of {len(results)} checks passed. See {options.output / RESULTS}")
    return 0 if passed == len(results) else 1


def main():
    options = parse_options()
    if options.list:
        for check in options.checks:
            print(f"{check.name:20}{check.title}")
        return 0
    if options.inside:
        return run_inside(options.checks[0], options)
    return run_all(options)


if __name__ == "__main__":
    sys.exit(main())
