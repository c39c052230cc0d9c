"""Times `opsum diff` on long traces, beside sqlite3 reading their `ops` and `tensors` once.

    python3 diff.py OPSUM [OPS...]

The traces are a real recording of the `mlp` example whose last step is repeated. In the second,
every digest differs from the middle on, so that both ways of aligning are timed.
"""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from harness import TORCH2, TRAIN  # noqa: E402

TENSOR_LINKS = ("op_id", "tensor_id", "read_id")
SHIFTED = {
    "op_rows": ("id", "parent_id"),
    "tensor_rows": ("id", "op_id"),
    "input_rows": TENSOR_LINKS,
}


def lengthen(path, ops):
    with closing(sqlite3.connect(path)) as trace, trace:
        trace.execute("pragma synchronous = off")
        trace.execute("pragma journal_mode = off")
        firsts = dict(trace.execute("select step, min(id) from op_rows group by 1"))
        begin, end = firsts[3], firsts[4]
        ((per_step,),) = trace.execute("select count(*) from op_rows where step = 3")
        for table, shifted in SHIFTED.items():
            owner = "id" if table == "op_rows" else "op_id"
            trace.execute(f"delete from {table} where {owner} >= {end}")
            trace.execute(
                f"create temp table step as select * from {table} where {owner} >= {begin}"
            )
            names = [row[1] for row in trace.execute(f"pragma table_info({table})")]
            sums = {**dict.fromkeys(shifted, f" + ?1 * {end - begin}"), "step": " + ?1"}
            values = ", ".join(name + sums.get(name, "") for name in names)
            copies = ([n] for n in range(1, ops // per_step - 2))
            trace.executemany(f"insert into {table} select {values} from step", copies)
            trace.execute("drop table step")


def spoil_second_half(path):
    with closing(sqlite3.connect(path)) as trace, trace:
        trace.execute("pragma journal_mode = off")
        trace.execute(
            """update tensor_rows set md5 = randomblob(16) where md5 is not null
               and id > (select min(id) / 2 + max(id) / 2 from tensor_rows)"""
        )


def measure(*command, status=0):
    """CPU seconds, and the peak of resident memory in MB."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, ending, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(ending)
    assert process.returncode == status, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def main():
    opsum = sys.argv[1]
    with tempfile.TemporaryDirectory() as name:
        short, a, b, page = (Path(name, file) for file in ("short.db", "a.db", "b.db", "page.html"))
        measure(opsum, "record", "-o", short, "--", TORCH2, TRAIN, "mlp", "--steps", "5")
        print("      ops  sqlite3 s  same s  diverged s  ratio  peak MB  HTML s  HTML MB")
        for ops in map(int, sys.argv[2:] or [100_000, 1_000_000]):
            shutil.copyfile(short, a)
            lengthen(a, ops)
            shutil.copyfile(a, b)
            spoil_second_half(b)
            reading = sum(
                measure("sqlite3", trace, "select * from ops; select * from tensors")[0]
                for trace in (a, b)
            )
            same, _ = measure(opsum, "diff", a, a)
            diverged, memory = measure(opsum, "diff", a, b, status=1)
            html, _ = measure(opsum, "diff", a, b, "--html", page, status=1)
            print(
                f"{ops:9} {reading:10.2f} {same:7.2f} {diverged:11.2f} {diverged / reading:6.2f}"
                f" {memory:8.1f} {html:7.2f} {page.stat().st_size / 1e6:8.1f}"
            )


if __name__ == "__main__":
    main()
