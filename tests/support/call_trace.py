"""Writes a trace whose captured ops are made up, so that the reference can be tried on any call."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np
from harness import SOURCE, opsum

ID_BASE = 1 << 36
APPLICATION_ID = 0x6F70736D
RANDOM_TRAIT = 4


@dataclass
class Call:
    name: str
    inputs: dict
    outputs: dict
    attrs: dict = field(default_factory=dict)
    layer: str = "torch"
    traits: int = 0
    impl: str | None = None


class Uncopied(np.ndarray):
    """A sparse or quantized tensor, of which a capture holds only the form and the parts."""


def uncopied(array):
    return np.zeros_like(array).view(Uncopied)


def copied_outputs(call):
    return {name: x for name, x in call.outputs.items() if x.size and not isinstance(x, Uncopied)}


def spelled(value):
    """An argument as a trace holds it."""
    if isinstance(value, dict):
        return {key: spelled(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [spelled(item) for item in value]
    if isinstance(value, complex):
        return spelled({"re": value.real, "im": value.imag})
    return str(value) if isinstance(value, float) and not np.isfinite(value) else value


def insert(file, table, **row):
    marks = ", ".join("?" * len(row))
    statement = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})"
    return file.execute(statement, list(row.values())).lastrowid


def add_call(file, number, call):
    op = ID_BASE + number + 1
    insert(file, "sites", id=op, process_id=1, layer=call.layer, name=call.name, stem="op")
    insert(file, "texts", id=op, text=json.dumps(spelled(call.attrs)))
    facts = {"attrs_id": op, "traits": call.traits}
    if call.impl:
        facts["impl_id"] = insert(file, "texts", id=op + ID_BASE // 2, text=call.impl)
    insert(file, "op_rows", id=op, site_id=op, step=0, number=number, **facts)
    insert(file, "capture_rows", op_id=op)
    for is_output, operands in enumerate((call.inputs, call.outputs)):
        for position, (name, value) in enumerate(operands.items()):
            array = np.asarray(value)
            place = {"op_id": op, "is_output": is_output, "position": position, "name": name}
            form = {
                "dtype": array.dtype.name,
                "shape": json.dumps(array.shape),
                "bytes": None if isinstance(value, Uncopied) else array.nbytes,
            }
            operand = insert(file, "operand_rows", **place, **form)
            if form["bytes"]:
                insert(file, "piece_rows", operand_id=operand, start=0, data=array.tobytes())


def write_calls(trace, calls):
    """Call number N has the uid 0/op#N."""
    with closing(sqlite3.connect(trace)) as file:
        file.executescript(
            f"PRAGMA synchronous = OFF; PRAGMA application_id = {APPLICATION_ID};"
            "PRAGMA user_version = 2;"
        )
        for schema in ("schema.sql", "checks.sql"):
            file.executescript((SOURCE / "store" / schema).read_text())
        insert(file, "process_rows", id=1, id_base=ID_BASE, exit_status=0, ending="exit")
        for number, call in enumerate(calls):
            add_call(file, number, call)
        file.commit()
    return trace


def read_calls(trace):
    """The captured ops of a real trace whose tensors were copied, and have NumPy's own types."""
    ops = "SELECT id, name, layer, attrs FROM ops JOIN captures ON op_id = id WHERE traits & ? = 0"
    operands = """SELECT is_output, name, dtype, shape, bytes, data FROM operand_rows o
                  LEFT JOIN piece_rows ON operand_id = o.id WHERE op_id = ? ORDER BY o.id"""
    with closing(sqlite3.connect(trace)) as file:
        for op, name, layer, attrs in file.execute(ops, (RANDOM_TRAIT,)).fetchall():
            sides = {}, {}
            rows = file.execute(operands, (op,)).fetchall()
            wholes = {row[1].rpartition(".")[0] for row in rows}
            for is_output, operand, dtype, shape, size, data in rows:
                is_spare = operand.startswith(("unread ", "noise")) or "_ctc_loss" in name
                if dtype not in np.sctypeDict or (
                    size is None and not is_spare and operand not in wholes
                ):
                    break
                array = np.frombuffer(data, dtype) if data else np.zeros(json.loads(shape), dtype)
                array = array.reshape(json.loads(shape))
                sides[is_output][operand] = (
                    uncopied(array) if size is None and not is_spare else array
                )
            else:
                if sides[1]:
                    yield Call(name, *sides, json.loads(attrs or "{}"), layer)


def spoilt_calls(calls, times):
    """Each call this many times, with one argument, input or output replaced by nonsense."""
    random = np.random.RandomState(3)
    odd_attrs = [None, 0, -1, 7, -(2**63), 2**63 - 1, 0.5, "text", [], [0], [-9, 99], {"re": 1}]

    def spoilt(call):
        side = [call.attrs or call.inputs, call.inputs, call.outputs][
            random.randint(3)
        ] or call.outputs
        key = random.choice(list(side))
        if side is call.attrs:
            return replace(call, attrs=side | {key: odd_attrs[random.randint(len(odd_attrs))]})
        x = np.atleast_1d(side[key])
        forms = [x[:0], x[..., :1], x[1:], x.T, x[None], x.ravel(), np.float32(1), x.real * 1j]
        forms += [np.full(x.shape, 99), np.full(x.shape, -99)]
        changed = side | {key: forms[random.randint(len(forms))]}
        return replace(call, **{"inputs" if side is call.inputs else "outputs": changed})

    return [spoilt(call) for call in calls for _ in range(times)]


def verify(trace, *flags):
    result = opsum("verify", trace, "--json", *flags, status=None)
    report = json.loads(result.stdout or "null")
    assert report, result.stderr
    assert result.returncode == {"pass": 0, "fail": 1, "unsupported": 2}[report["verdict"]]
    return report


def problems(report):
    """One line for each check that did not pass."""
    failed = [
        f"{each['op']['uid']} {each['op']['name']} {each['op']['attrs']}: {each['detail']}, "
        f"bound {each['bound']}"
        for each in report["failures"]
    ]
    return failed + [f"{each['name']}: {each['reason']}" for each in report["unsupported_ops"]]
