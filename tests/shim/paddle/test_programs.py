"""The instructions of Paddle's static programs: to_static, Inference and paddle.static."""

import hashlib
import json
from collections import Counter

import numpy as np
import pytest
from harness import CPU_FLAGS, JOBS, PADDLE, column, diff, opsum, query, record, run, script

MODEL = JOBS / "paddle_static.py"
QUIET = {"OMP_NUM_THREADS": 1, "PYTHONWARNINGS": "ignore"}
INSTRUCTIONS = "ops o JOIN ops r ON r.id = o.parent_id AND r.name LIKE 'run_program%'"
CHECKS = "SELECT o.name, c.verdict FROM checks c JOIN ops o ON o.id = c.op_id"


def line_of(job, text):
    [number] = [n for n, line in enumerate(job.read_text().splitlines(), 1) if text in line]
    return number


def md5(array):
    return hashlib.md5(array.tobytes()).hexdigest()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """For each mode, the trace and what the job printed."""
    runs = {}
    for mode in "eager", "ast", "sot":
        trace = tmp_path_factory.mktemp("static") / f"{mode}.db"
        variables = QUIET | {"MALLOC_PERTURB_": 85, "FLAGS_alloc_fill_value": 85}
        result = record(trace, PADDLE, MODEL, mode, flags=["--verify=all"], env=variables)
        runs[mode] = trace, result.stdout
    return runs


def test_tracing_a_program_on_the_thread_pool_leaves_the_weights_as_they_are(trained):
    trace, printed = trained["ast"]
    assert printed == run(PADDLE, MODEL, "ast", env=QUIET).stdout
    assert query(trace, "SELECT kind, message FROM notices") == []


def test_two_runs_on_the_thread_pool_have_the_same_uids_and_values(trained, tmp_path):
    trace, again = trained["ast"][0], tmp_path / "again.db"
    variables = QUIET | {"MALLOC_PERTURB_": 170, "FLAGS_alloc_fill_value": 170}
    record(again, PADDLE, MODEL, "ast", flags=["--inputs", "all"], env=variables)
    assert diff(trace, again)["verdict"] == "same"
    uids = "SELECT uid, thread FROM ops ORDER BY id"
    assert query(trace, uids) == query(again, uids)
    assert column(trace, "SELECT DISTINCT thread FROM ops") == [0]


@pytest.mark.parametrize("mode", ["ast", "sot"])
def test_each_instruction_is_described_as_its_eager_op_is(trained, mode):
    facts = """SELECT o.step, o.phase, o.name, o.attrs, o.module, o.file, o.line,
               (SELECT group_concat(name) FROM inputs WHERE op_id = o.id) FROM"""
    eager = query(trained["eager"][0], f"{facts} ops o WHERE o.module IS NOT NULL")
    static = query(trained[mode][0], f"{facts} {INSTRUCTIONS}")
    assert len(eager) > 200
    assert {name for _, _, name, *_ in Counter(eager) - Counter(static)} == {"contiguous"}
    extra = {name for _, _, name, *_ in Counter(static) - Counter(eager)}
    assert extra == {"full", "full_int_array", "assign", "add_n"}


@pytest.mark.parametrize("mode", ["ast", "sot"])
def test_every_instruction_verifies_and_the_run_agrees_with_eager(trained, mode):
    trace = trained[mode][0]
    verdicts = f"SELECT DISTINCT c.verdict FROM {INSTRUCTIONS} LEFT JOIN checks c ON c.op_id = o.id"
    assert column(trace, verdicts) == ["pass"]
    opsum("diff", trained["eager"][0], trace, "--tolerance", "auto")


def test_onednn_kernels_agree_with_eager_and_another_gelu_is_located(trained, tmp_path):
    healthy, wrong = tmp_path / "healthy.db", tmp_path / "wrong.db"
    record(healthy, PADDLE, MODEL, "ast", env=QUIET | {"FLAGS_use_onednn": 1})
    record(wrong, PADDLE, MODEL, "sot", "--tanh-gelu", env=QUIET)
    assert diff(trained["eager"][0], healthy, "--tolerance", "auto")["verdict"] == "close"
    for mode in "eager", "sot":
        first = diff(trained[mode][0], wrong, "--tolerance", "auto")["first"]
        place = first["b"]["name"], first["b"]["module"], first["b"]["line"]
        assert place == ("gelu", "blocks.1.activation", line_of(MODEL, "self.activation(gate"))
        assert first["cause"] == "arguments"


def test_a_view_that_misses_a_write_is_placed_at_that_write(tmp_path):
    job = JOBS / "paddle_stale_view.py"
    traces = [tmp_path / "eager.db", tmp_path / "static.db"]
    for trace in traces:
        record(trace, PADDLE, job, trace.stem, env=QUIET)
    for a, b in traces, traces[::-1]:
        first = diff(a, b, "--tolerance", "auto")["first"]
        for side in "ab":
            place = first[side]["name"], first[side]["line"]
            assert place == ("set_value_", line_of(job, "= 5.0"))
        assert first["disagreed"]["b"]["name"] == "scale"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    variables = QUIET | {"ONEDNN_MAX_CPU_ISA": "AVX2"}  # whose convolutions use blocked layouts
    command = PADDLE, JOBS / "paddle_programs.py", folder
    result = record(folder / "run.db", *command, flags=["--hash", "md5"], env=variables)
    return folder / "run.db", json.loads(result.stdout.splitlines()[-1])


def test_the_instructions_in_loops_and_branches_are_ops_and_so_is_one_that_throws(programs):
    trace, seen = programs
    outputs = f"""SELECT t.name, t.md5 FROM {INSTRUCTIONS} JOIN tensors t ON t.op_id = o.id
                  WHERE o.name = ? ORDER BY o.id, t.name"""
    first = np.array([[2, 3], [4, 5]], "float32") ** 2
    second = (first - 1) ** 2
    assert query(trace, outputs, "multiply") == [("out", md5(first)), ("out", md5(second))]
    rows = [(f"out[{i}]", md5(row)) for i, row in enumerate(second - 1)]
    assert query(trace, outputs, "unbind") == rows
    assert seen["caught"]
    assert column(trace, "SELECT name FROM ops WHERE traits & 128") == ["gather"]
    assert query(trace, "SELECT kind, message FROM notices") == []


def test_tensors_in_onednn_layouts_are_hashed_as_the_job_sees_them(programs):
    trace, seen = programs
    convolutions = query(
        trace,
        """SELECT i.md5, t.md5, t.layout FROM ops o JOIN tensors t ON t.op_id = o.id
           JOIN inputs i ON i.op_id = o.id AND i.name = 'x'
           JOIN ops p ON p.parent_id = o.id AND p.name = 'deconvolution'
           WHERE o.name = 'conv2d_transpose' ORDER BY o.id""",
    )
    assert [[images, result] for images, result, _ in convolutions] == seen["convolutions"]
    assert [layout for *_, layout in convolutions] == ["blocked 8b"] * 2 + ["blocked 8d"] * 2


def test_a_program_of_paddle_static_has_phases_and_lines(programs):
    line = line_of(JOBS / "paddle_programs.py", ".sin()")
    ops = "SELECT name, phase, line FROM ops WHERE name IN ('sin', 'sin_grad', 'sgd_') GROUP BY 1"
    assert query(programs[0], ops) == [
        ("sgd_", "optimizer", line + 1),
        ("sin", "forward", line),
        ("sin_grad", "backward", line),
    ]


@pytest.fixture(scope="module")
def predicted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inference")
    command = PADDLE, JOBS / "paddle_inference.py", folder
    traced = record(folder / "run.db", *command, flags=["--verify=all"], env=QUIET)
    assert traced.stdout.split()[-1] == run(*command, env=QUIET).stdout.split()[-1]
    return folder / "run.db"


def test_inference_on_onednn_verifies_with_its_fusions(predicted):
    trace = predicted
    rows = query(trace, CHECKS)
    assert [row for row in rows if row[1] == "fail"] == []
    passed = Counter(name for name, verdict in rows if verdict == "pass")
    assert {"convolution", "concat", "reorder", "pooling", "softmax"} <= set(passed)
    fused = """SELECT DISTINCT p.value ->> 'kind' FROM ops o, json_each(o.attrs, '$.post_ops') p
               JOIN checks c ON c.op_id = o.id AND c.verdict = 'pass'"""
    assert {"eltwise", "sum"} <= set(column(trace, fused))
    conversions = """SELECT i.dtype, t.dtype FROM ops o JOIN checks c ON c.op_id = o.id
                     JOIN inputs i ON i.op_id = o.id JOIN tensors t ON t.op_id = o.id
                     WHERE o.name = 'reorder' AND i.name = 'src' AND c.verdict = 'pass'"""
    assert {("float32", "int8"), ("uint8", "float32")} <= set(query(trace, conversions))
    batches = """SELECT DISTINCT t.shape ->> 0 FROM ops o JOIN tensors t ON t.op_id = o.id
                 WHERE o.name = 'convolution'"""
    assert set(column(trace, batches)) == {1, 2}
    under = """SELECT DISTINCT o.module FROM ops o JOIN ops p ON p.parent_id = o.id
               WHERE o.name = 'fc' AND p.name = 'inner_product'"""
    assert column(trace, under) == ["Sequential_2.GELU"]


def test_the_older_executor_gets_a_notice(predicted):
    [message] = column(predicted, "SELECT message FROM notices WHERE kind = 'opaque'")
    assert "only the oneDNN primitives" in message


@pytest.mark.skipif(
    not {"avx512f", "avx512bw", "avx512dq", "avx512vl"} <= CPU_FLAGS,
    reason="Paddle runs its bfloat16 passes only on a CPU with AVX-512",
)
def test_the_bfloat16_passes_verify(predicted):
    types = """SELECT DISTINCT i.dtype, t.dtype, c.verdict FROM ops o
               JOIN inputs i ON i.op_id = o.id JOIN tensors t ON t.op_id = o.id
               LEFT JOIN checks c ON c.op_id = o.id WHERE o.layer = ? AND o.name = ?
               AND 'bfloat16' IN (i.dtype, t.dtype)"""
    assert query(predicted, types, "paddle", "quantize") == [("float32", "bfloat16", "pass")]
    assert query(predicted, types, "paddle", "dequantize") == [("bfloat16", "float32", "pass")]
    for layer in "paddle", "onednn":
        assert query(predicted, types, layer, "concat") == [("bfloat16", "bfloat16", "pass")]


def test_without_the_executors_headers_a_program_is_an_opaque_region(tmp_path):
    header = "paddle/fluid/framework/new_executor/instruction/instruction_base.h"
    (tmp_path / header).parent.mkdir(parents=True)
    (tmp_path / header).write_text('#include "moved.h"\n')
    compiler = script(tmp_path / "c++", f'#!/bin/sh\nexec c++ -I{tmp_path} "$@" -O0\n')
    compiler.chmod(0o755)
    trace = tmp_path / "run.db"
    variables = QUIET | {"OPSUM_CXX": compiler, "OPSUM_CACHE": tmp_path}
    record(trace, PADDLE, JOBS / "paddle_stale_view.py", "static", env=variables)
    ops = query(trace, "SELECT name, traits & 32 > 0 FROM ops ORDER BY id")
    assert ops == [("scale", 0), ("run_program", 1), ("log", 0)]
    assert column(trace, "SELECT kind FROM notices") == ["opaque"]

    job = """
        import numpy as np, paddle
        def double(x):
            return x * 2
        before = paddle.to_tensor(np.ones(4, np.float32))
        result = paddle.jit.to_static(double, full_graph=True)(paddle.ones([4]))
        after = paddle.to_tensor(np.ones(4, np.float32))
        result.exp(), before.sin(), after.cos()
    """
    record(tmp_path / "numpy.db", PADDLE, script(tmp_path / "job.py", job), env=variables)
    blamed = """SELECT o.name, region.name FROM tensor_rows t JOIN ops o ON o.id = t.op_id
                LEFT JOIN ops region ON region.id = t.region_id WHERE t.kind = 1"""
    regions = dict(query(tmp_path / "numpy.db", blamed))
    assert [regions[name] for name in ("exp", "sin", "cos")] == ["run_program", None, None]
