"""What the diff needs to know a run's results: where each write went, and what the host read."""

import hashlib
import json

import numpy as np
import pytest
from harness import JOBS, column, opsum, query, record

JOB = JOBS / "writes_and_reads.py"
LINES = {text.partition("  # ")[2]: n for n, text in enumerate(JOB.read_text().splitlines(), 1)}
WHOLE, VIEW, PARTIAL = range(3)
LITERAL, BEGINS_CALL = 1 << 12, 1 << 13


@pytest.fixture(scope="module")
def trace(python, tmp_path_factory):
    path = tmp_path_factory.mktemp("results") / "run.db"
    record(path, python, JOB, flags=["--hash", "md5"])
    return path


def md5(*numbers):
    return hashlib.md5(np.array(numbers, np.float32).tobytes()).hexdigest()


@pytest.mark.parametrize(
    "case, replaced, kind, offset",
    [
        ("fresh", None, WHOLE, 0),
        ("whole", "fresh", WHOLE, 0),
        ("row", "whole", PARTIAL, 48),
        ("same row", "row", PARTIAL, 0),
        ("whole after a row", "same row", WHOLE, 0),
        ("column", "whole after a row", PARTIAL, 8),
        ("transposed", "before transposed", VIEW, 0),
        ("out", "before out", WHOLE, 0),
        ("flattened", "out", WHOLE, 0),
        ("row of nothing", None, PARTIAL, 16),
        ("channels last", "before channels last", WHOLE, 0),
    ],
)
def test_an_output_says_what_it_replaces_and_where(trace, case, replaced, kind, offset):
    last_write = """
        select (select line from ops join tensors t on t.op_id = ops.id where t.id = r.replaces_id),
               write_kind, write_offset
        from tensor_rows r join ops o on o.id = r.op_id where kind = 0 and line = ?
        order by r.id desc limit 1"""
    assert query(trace, last_write, LINES[case]) == [(LINES.get(replaced), kind, offset)]


@pytest.mark.parametrize(
    "case, name, digests",
    [
        ("item", "aten::_local_scalar_dense", [md5(4)]),
        ("bool", "aten::_local_scalar_dense", [md5(1)]),
        ("equal", "aten::equal", [md5(0, 1), md5(2, 3)]),
        ("tolist", "host_read", [md5(1, 2)]),
        ("numpy", "host_read", [md5(0, 1, 2, 3, 4, 5)]),
        ("changed by NumPy", "host_read", [md5(9, 1, 2, 3, 4, 5)]),
    ],
)
def test_a_host_read_has_the_digest_of_what_it_read_and_its_writer(trace, case, name, digests):
    reads = """select h.name, h.md5, o.line from host_reads h join tensors t on t.id = h.tensor_id
               join ops o on o.id = t.op_id where h.line = ? order by h.position"""
    assert query(trace, reads, LINES[case]) == [(name, each, LINES["source"]) for each in digests]


@pytest.mark.parametrize("case", ["no read", "uninitialised"])
def test_other_calls_are_no_host_reads(trace, case):
    assert query(trace, "select * from host_reads where line = ?", LINES[case]) == []


def test_tolist_changes_no_uid_and_is_in_no_list_of_ops(trace):
    assert column(trace, "select uid from ops where name = 'aten::neg'") == [
        "0/neg#0",
        "0/t1/neg#0",
    ]
    assert column(trace, "select uid from tensors where op_id is null and md5 = ?", md5(1, 1)) == [
        "0/neg#0.in0"
    ]
    assert query(trace, "select * from ops where name = 'host_read' or traits > 1023") == []
    assert query(trace, "select * from inputs where op_id not in (select id from ops)") == []
    summary = json.loads(opsum("show", trace, "--json").stdout)
    assert [summary["ops"]] == column(trace, "select count(*) from ops")
    assert "host_read" not in json.dumps(summary)


def test_show_describes_a_host_read(trace):
    read = json.loads(opsum("show", trace, "0/host_read#0", "--json").stdout)
    assert (read["line"], read["inputs"][0]["md5"]) == (LINES["tolist"], md5(1, 2))
    assert md5(1, 2) in opsum("show", trace, "0/host_read#0").stdout


def test_a_literal_has_its_numbers_as_a_hidden_input(trace):
    literals = f"""select lower(hex(t.md5)) from op_rows o join sites s on s.id = o.site_id
                   join input_rows i on i.op_id = o.id join tensor_rows t on t.id = i.read_id
                   where o.traits & {LITERAL} and s.line = ?"""
    assert column(trace, literals, LINES["literal"]) == [md5(1, 7)]
    assert column(trace, literals, LINES["borrowed"]) == []
    listed = "select * from inputs join ops on ops.id = op_id where line = ?"
    assert query(trace, listed, LINES["literal"]) == []


def test_a_site_stands_for_the_whole_python_stack(trace):
    calls = """select count(*) from op_rows o join sites s on s.id = o.site_id
               where s.name = ? group by s.id order by s.id"""
    assert column(trace, calls, "aten::tanh") == column(trace, calls, "aten::sigmoid") == [30, 1]


def test_the_first_op_that_computes_begins_a_call_of_the_model(trace):
    first_ops = f"select name from op_rows r join ops using (id) where r.traits & {BEGINS_CALL}"
    assert column(trace, first_ops) == ["aten::addmm"] * 31


def test_single_numbers_with_equal_bits_have_their_own_summaries(python, tmp_path):
    one = np.float32(1).view(np.int32)
    numbers = [np.float32(1), one, np.int64(one), np.float32(1), np.float32(-0.0), np.float32(0)]
    numbers += [np.int8(0), np.float32(1), np.float32(2), np.float32(1)]
    lines = [f"torch.full([], {each.item()!r}, dtype=torch.{each.dtype})" for each in numbers]
    record(tmp_path / "run.db", python, "-c", "\n".join(["import torch", *lines]))
    assert query(tmp_path / "run.db", "select md5, mean from tensors order by id") == [
        (hashlib.md5(each.tobytes()).hexdigest(), each.item()) for each in numbers
    ]
