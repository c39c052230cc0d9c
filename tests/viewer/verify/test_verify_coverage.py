"""`pass` means checked: outputs have their forms, and the report says what it did not check."""

import re

import pytest
from call_trace import verify
from harness import JOBS, PADDLE, TORCH2, opsum, query, record, run, script
from traces import ONE_THREAD, editing

RANDOM_TRAIT = 4
DAMAGE = {
    "shape": "UPDATE operand_rows SET shape = replace('[1,' || substr(shape, 2), ',]', ']')",
    "dtype": "UPDATE operand_rows SET dtype = iif(dtype = 'float32', 'int32', 'uint64')",
    "missing": "DELETE FROM operand_rows",
}
# The last output of each op that has four or eight bytes an element, and is no workspace.
LAST_OUTPUTS = f"""
    SELECT max(p.id), o.uid, o.name, p.name FROM operand_rows p JOIN ops o ON o.id = p.op_id
    WHERE is_output AND bytes > 0 AND dtype IN ('float32', 'float64', 'int64', 'complex64')
      AND p.name NOT IN ('buffer', 'total_weight') AND o.traits & {RANDOM_TRAIT} = 0
    GROUP BY p.op_id"""


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    trace = tmp_path_factory.mktemp("planted") / "run.db"
    flags = ["--verify=all", "--only", "bad"]
    record(trace, TORCH2, JOBS / "wrong_kernels.py", flags=flags, env=ONE_THREAD)
    return trace


def test_a_kernel_that_returns_the_wrong_form_fails(planted):
    assert [failure["detail"] for failure in verify(planted)["failures"]] == [
        "result is int64, but should be float32",
        "result is bfloat16, but should be float32",
        "result has the shape [0, 6], but should have [6, 6]",
        "result has the shape [1, 2, 3, 3], but should have [1, 2, 4, 4]",
        "result has the shape [5, 6], but should have [6, 6]",
        "result1 is missing",
        "result0 is missing",
    ]
    assert "result is int64, but should be float32" in opsum("verify", planted, status=1).stdout


def test_zeros_within_a_wide_bound_do_not_pass(planted):
    report = verify(planted)
    assert report["passed"] == 0
    names = {each["name"] for each in report["unsupported_ops"] if "too wide" in each["reason"]}
    assert names == {"aten::mean", "aten::native_layer_norm"}


def test_the_repro_script_tells_whether_the_wrong_form_is_still_there(planted, tmp_path):
    opsum("repro", planted, verify(planted)["failures"][0]["op"]["uid"], "-o", tmp_path / "bug")
    shown = run(TORCH2, tmp_path / "bug/repro.py").stdout
    assert "result is int64, but should be float32\nhere it has another form" in shown


@pytest.fixture(scope="module", params=["torch", "paddle"])
def captured(request, tmp_path_factory):
    trace = tmp_path_factory.mktemp("captured") / "run.db"
    if request.param == "torch":
        record(trace, TORCH2, JOBS / "op_forms.py", flags=["--capture", "aten::*"], env=ONE_THREAD)
    else:
        record(trace, PADDLE, JOBS / "paddle_ops.py", flags=["--capture", "*"], env=ONE_THREAD)
    return trace


def is_the_callers_choice(damage, op, output):
    if op.startswith("aten::"):
        is_state = re.match(r"running_|.*exp_avg|momentum_", output)
        is_given = re.match(r"(self|out)\b", output)
        return (damage == "dtype" and is_given) or (damage == "missing" and is_state)
    # A trace does not say which of Paddle's gradients and statistics were asked for.
    return damage == "missing" and output not in ("out", "y")


@pytest.mark.parametrize("damage", DAMAGE)
def test_no_real_op_passes_with_an_output_of_another_form(captured, damage, tmp_path):
    outputs = [
        row for row in query(captured, LAST_OUTPUTS) if not is_the_callers_choice(damage, *row[2:])
    ]
    with editing(captured, tmp_path / "wrong.db") as trace:
        trace.executemany(DAMAGE[damage] + " WHERE id = ?", [row[:1] for row in outputs])
    report = verify(tmp_path / "wrong.db")
    failed = {each["op"]["uid"] for each in report["failures"]}
    unknown = {each["name"] for each in report["unsupported_ops"] if "lacks" in each["reason"]}
    missed = {
        (op, output) for _, uid, op, output in outputs if uid not in failed and op not in unknown
    }
    assert not missed, sorted(missed)
    assert len(failed) > 200


def test_the_report_counts_what_ran_and_names_what_it_could_not_check(tmp_path):
    job = script(
        tmp_path / "job.py",
        """
        import torch
        x = torch.ones(4, 4)
        for _ in range(53):
            x @ x
        x.t().tolist(), x[0, 0].item(), x.hash_tensor()
        """,
    )
    record(tmp_path / "run.db", TORCH2, job, flags=["--verify"], env=ONE_THREAD)
    report = verify(tmp_path / "run.db")
    assert (report["checked"], report["ran"], report["unsupported"]) == (2, 55, 1)
    lines = opsum("verify", tmp_path / "run.db").stdout.splitlines()
    assert (
        lines[0]
        == "pass: 2 of 55 ops checked: 0 failed, 2 passed; 1 unsupported (aten::hash_tensor)"
    )
    assert lines[1].startswith("52 other ops ran unchecked")


def test_a_sparse_op_is_never_checked_by_a_dense_formula(tmp_path):
    job = script(tmp_path / "job.py", "import torch; torch.eye(3).to_sparse().neg().sin()")
    record(tmp_path / "run.db", TORCH2, job, flags=["--verify"], env=ONE_THREAD)
    report = verify(tmp_path / "run.db")
    [sine] = report["unsupported_ops"]
    assert (report["passed"], sine["name"]) == (3, "aten::sin")
    assert sine["reason"].endswith("for sparse tensors")


def test_compiled_code_is_named_and_fails_under_strict(tmp_path):
    job = script(
        tmp_path / "job.py",
        """
        import torch
        double = torch.compile(lambda x: x * 2, backend=lambda graph, inputs: graph.forward)
        for _ in range(3):
            double(torch.ones(4))
        """,
    )
    record(tmp_path / "run.db", TORCH2, job, flags=["--verify"], env=ONE_THREAD)
    report = verify(tmp_path / "run.db")
    [region] = report["compiled_ops"]
    assert (report["compiled"], region["count"], report["unsupported"]) == (3, 3, 0)
    text = opsum("verify", tmp_path / "run.db", "--strict", status=1).stdout
    assert "3 calls of compiled code" in text.splitlines()[0]
    assert f"3 x {region['name']}" in " ".join(text.split())


def test_an_input_that_is_kept_only_for_its_form_is_not_exported(tmp_path):
    job = script(tmp_path / "job.py", "import torch; torch.zeros(3).copy_(torch.ones(3))")
    record(tmp_path / "run.db", TORCH2, job, flags=["--capture", "aten::copy_"], env=ONE_THREAD)
    result = opsum("export", tmp_path / "run.db", "--to", "npy", "-o", tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "0_copy_#0.0.npy",
        "0_copy_#0.in0.npy",
    ]
    assert "left out" not in result.stderr
