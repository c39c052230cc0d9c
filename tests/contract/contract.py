"""Makes opsum print every JSON field that it has, and lists those fields and the views' columns.

The lists in released/ are what commit 0ab36dc gives. A release adds its own fields to them with

    OPSUM_TEST_BUILD=/its/build PYTHONPATH=tests/support python tests/contract/contract.py
"""

import json
import tempfile
from pathlib import Path

from harness import BUILD, JOBS, SOURCE, column, opsum, record
from traces import editing

RELEASED = Path(__file__).parent / "released"
FORMAT_1 = SOURCE / "tests/fixtures/format-1.db"
EXAMPLE = BUILD / "examples/onednn/train"
CONVOLUTION, ADDMM = "0/convolution#0", "0/addmm#0"
TYPE_NAMES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "real",
    str: "string",
    list: "array",
    dict: "object",
}


def op(uid):
    return f"(select id from ops where uid = '{uid}')"


def set_output(uid, changes):
    return f"update tensor_rows set {changes} where kind = 0 and op_id = {op(uid)};"


def scale_output(uid, factor):
    return set_output(uid, f"md5 = zeroblob(16), l2 = l2 * {factor}")


# Each of these is an edit of format-1.db, in SQL.
FILL_NULLS = f"""
    insert into texts values (1000000, 'some text');
    update process_rows set rank = 0;
    update sites set module = coalesce(module, 'some.module'), file = '{JOBS}/tiny.py';
    update tensor_rows set unhashed_id = 1000000;
    update op_rows set impl_id = coalesce(impl_id, 1000000), stack_id = 1000000,
        grad_node_id = coalesce(grad_node_id, 1);
"""
NOTICES = """
    insert into notice_rows values (1, 'lost', 1, 'ops were lost'), (1, 'opaque', 1, 'compiled');
"""
OTHER_CPU = "update meta_rows set value = 'another' where key = 'cpu';"
WRONG_CONVOLUTION = f"""
    update piece_rows set data = zeroblob(length(data)) where operand_id =
        (select id from operand_rows where is_output and op_id = {op(CONVOLUTION)});
    {scale_output(CONVOLUTION, 1.000001)} {scale_output(ADDMM, 2)}
"""
OTHER_ARGUMENT = f"""
    insert into texts values (1000001, '{{"beta": 1, "alpha": 2}}');
    update op_rows set attrs_id = 1000001 where id = {op(ADDMM)};
    {scale_output(ADDMM, 2)}
"""
OUTSIDE_INPUT = set_output("0/rand#0", f"kind = 1, op_id = {op(CONVOLUTION)}")
FROM_REGION = f"""
    update tensor_rows set region_id = {op("0/rand#0")}, replaces_id = 1 where kind = 1;
"""
OTHER_INPUT = "update tensor_rows set md5 = zeroblob(16), l2 = 2 * l2 where kind = 1;"
OTHER_RANK = "update process_rows set rank = 1;"
OTHER_WEIGHTS = """
    update tensor_rows set md5 = zeroblob(16), l2 = 2 * l2 where kind = 2
        and op_id in (select id from op_rows where step = 1);
""" + "".join(scale_output(f"0/add_#{number}", 2) for number in range(4))
NANS = "update tensor_rows set nan_count = 1;"
UNFINISHED = f"update op_rows set duration_ns = null where id = {op('1/add_#3')};"
STORED_CHECKS = f"""
    update check_rows set verdict = 'fail', error = 1.5, bound = 0.5, detail = 'wrong',
        element = 'result[0]', got = 2.5, expected = 1.0, outside = 1,
        map = '{{"rows": 1, "columns": 1, "compared": [1], "outside": [1]}}'
        where op_id = {op(ADDMM)};
    update check_rows set verdict = 'unsupported', detail = 'why' where op_id = {op("0/mm#0")};
"""


def edited(path, *edits):
    path.parent.mkdir(exist_ok=True)
    with editing(FORMAT_1, path) as trace:
        trace.executescript("".join(["begin;", FILL_NULLS, *edits]))
    return path


def printed(*arguments):
    result = opsum(arguments[0], "--json", *arguments[1:], status=None)
    assert result.stdout, result.stderr
    return json.loads(result.stdout)


def diffs(folder, *flags):
    outside = [OUTSIDE_INPUT, FROM_REGION]
    for edits_a, edits_b, tolerance in [
        ([], [WRONG_CONVOLUTION, OTHER_CPU, NOTICES], []),
        ([], [WRONG_CONVOLUTION], ["--tolerance", "1e-3"]),
        ([], [OTHER_ARGUMENT], []),
        (outside, [*outside, OTHER_INPUT], []),
        ([OUTSIDE_INPUT], [OUTSIDE_INPUT, OTHER_INPUT], []),
    ]:
        a, b = edited(folder / "a.db", *edits_a), edited(folder / "b.db", *edits_b)
        yield printed("diff", a, b, *tolerance, *flags)


def rank_diffs(folder):
    for third_rank in [], [OTHER_WEIGHTS]:
        edited(folder / "ranks/0.db", NOTICES)
        edited(folder / "ranks/1.db", OTHER_RANK, OTHER_WEIGHTS)
        edited(folder / "ranks/2.db", "update process_rows set rank = 2;", *third_rank)
        yield printed("diff", "--ranks", folder / "ranks")


def repeats(folder):
    second_run_fails = 'mkdir "$1" && exec "$0"; "$0" --fault; exit 3'
    job = ["sh", "-c", second_run_fails, EXAMPLE, folder / "has-run"]
    yield printed("repeat", "-o", folder / "runs", "--", *job)


def shows(folder, *argument_lists):
    edits = [OUTSIDE_INPUT, FROM_REGION, NANS, NOTICES, UNFINISHED, STORED_CHECKS]
    trace = edited(folder / "run.db", *edits)
    return [printed("show", trace, *arguments) for arguments in argument_lists]


def nan_searches(folder):
    for uid in CONVOLUTION, ADDMM:
        trace = edited(folder / "run.db", set_output(uid, "nan_count = 1"), NOTICES)
        yield printed("show", trace, "--nan")
    only_from_outside = "update tensor_rows set nan_count = 0 where kind != 1 and op_id < 14;"
    trace = edited(folder / "run.db", OUTSIDE_INPUT, NANS, only_from_outside)
    yield printed("show", trace, "--nan")


def verifications(folder):
    for edits in [WRONG_CONVOLUTION, NOTICES], [STORED_CHECKS]:
        yield printed("verify", edited(folder / "run.db", *edits))


def repros(folder):
    trace = edited(folder / "run.db", WRONG_CONVOLUTION)
    opsum("repro", trace, CONVOLUTION, "-o", folder / "bug")
    yield json.loads((folder / "bug/op.json").read_text())


DOCUMENTS = {
    "diff": diffs,
    "diff-all": lambda folder: [{"all": each["all"]} for each in diffs(folder, "--all")],
    "diff-ranks": rank_diffs,
    "repeat": repeats,
    "show-run": lambda folder: shows(folder, []),
    "show-op": lambda folder: shows(folder, [CONVOLUTION], ["0/onednn.convolution#0"], [ADDMM]),
    "show-tensor": lambda folder: shows(folder, [f"{CONVOLUTION}.0"], [f"{CONVOLUTION}.in0"]),
    "show-api": lambda folder: shows(folder, ["0/api.linear#0"]),
    "show-grad-node": lambda folder: shows(folder, ["0/AddmmBackward0#0"]),
    "show-nan": nan_searches,
    "verify": verifications,
    "repro": repros,
}


def typed_paths(value, path=""):
    """Yields ("first.inputs[].name", "string") and the like, for all that `value` holds."""
    if path:
        yield path, TYPE_NAMES[type(value)]
    if isinstance(value, list):
        for item in value:
            yield from typed_paths(item, f"{path}[]")
    elif isinstance(value, dict) and not path.endswith("attrs"):  # those keys are the framework's
        for key, member in value.items():
            yield from typed_paths(member, f"{path}.{key}" if path else key)


def json_fields(kind, folder):
    """Lines of "PATH TYPE", and of "PATH" alone, which is all that a null says of a field."""
    pairs = {pair for document in DOCUMENTS[kind](folder) for pair in typed_paths(document)}
    return {path for path, _ in pairs} | {" ".join(pair) for pair in pairs if pair[1] != "null"}


def view_columns(folder):
    """Lines of "VIEW POSITION COLUMN": `select *` depends on the positions."""
    trace = folder / "run.db"
    record(trace, EXAMPLE)
    lines = """select printf('%s %2d %s', v.name, c.cid, c.name)
               from sqlite_master v, pragma_table_info(v.name) c where v.type = 'view'"""
    return set(column(trace, lines))


def released(name):
    lines = (RELEASED / f"{name}.txt").read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def add_to_released(name, lines):
    path = RELEASED / f"{name}.txt"
    if path.exists():
        lines = lines | set(released(name))
    typed = {line.split()[0] for line in lines if " " in line}
    path.write_text("".join(f"{line}\n" for line in sorted(lines - typed)))


if __name__ == "__main__":
    for kind in DOCUMENTS:
        with tempfile.TemporaryDirectory() as folder:
            add_to_released(kind, json_fields(kind, Path(folder)))
    with tempfile.TemporaryDirectory() as folder:
        add_to_released("views", view_columns(Path(folder)))
