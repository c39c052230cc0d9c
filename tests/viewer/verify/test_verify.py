"""Verification of real jobs: real faults are found, and correct kernels pass."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from call_trace import problems, verify
from harness import (
    BUILD,
    ENVIRONMENTS,
    JOBS,
    TORCH2,
    TRAIN,
    column,
    opsum,
    record,
    run,
    script,
)

ONEDNN_LIBRARIES = (
    "/usr/lib/x86_64-linux-gnu/libdnnl.so.2",
    ENVIRONMENTS / "torch2/lib/libdnnl.so.3",
)
ONE_THREAD = {"OMP_NUM_THREADS": 1}

FAULTY_OPS = {
    "batch_norm_grad_batch1": "aten::native_batch_norm_backward",
    "group_norm_channels_last": "aten::native_group_norm",
    "softmax_out_strided": "aten::_softmax",
    "norm_long_vector": "aten::linalg_vector_norm",
    "fmod_large_ratio": "aten::fmod",
    "gelu_tanh_grad": "aten::gelu_backward",
    "bf16_embedding_grad": "aten::embedding_dense_backward",
    "bf16_matmul": "aten::mm",
    "fp16_mean": "aten::mean",
    "baddbmm_beta0": "aten::baddbmm_",
}
KERNELS = {
    "native": {},
    "plain": {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "default"},
}


@pytest.fixture(scope="module", params=KERNELS)
def kernels(request):
    """The variables that choose PyTorch's kernels. Some faults are only in some of them."""
    return KERNELS[request.param]


@pytest.fixture(scope="module")
def faults(python, kernels):
    """The cases that NumPy finds wrong, in a run without opsum."""
    printed = run(python, JOBS / "faults.py", "--judge", *FAULTY_OPS, env=kernels).stdout
    found = json.loads(printed.splitlines()[-1])
    assert found, "this PyTorch has none of the faults; the tests need new cases"
    return found


def record_cases(trace, python, kernels, flag):
    record(trace, python, JOBS / "faults.py", *FAULTY_OPS, flags=[flag], env=kernels)
    return trace


@pytest.fixture(scope="module")
def faulty(python, kernels, tmp_path_factory):
    trace = tmp_path_factory.mktemp("cases") / "run.db"
    return record_cases(trace, python, kernels, "--verify=all")


def check_of(trace, case, field):
    sql = f"SELECT {field} FROM checks JOIN ops ON id = op_id WHERE name = ? AND file LIKE ?"
    return column(trace, f"{sql} ORDER BY id", FAULTY_OPS[case], f"%/{case}.py")[0]


def assert_verdicts_match(trace, faults):
    report = verify(trace)
    failed = [(Path(each["op"]["file"]).stem, each["op"]["name"]) for each in report["failures"]]
    assert failed == [(case, FAULTY_OPS[case]) for case in faults]
    for case in FAULTY_OPS.keys() - faults:
        assert check_of(trace, case, "verdict") == "pass", case
    return report


def test_each_real_fault_fails_at_its_op_and_nowhere_else(faulty, faults):
    report = assert_verdicts_match(faulty, faults)
    assert report["unsupported"] == 0
    assert report["random"] > 10


def test_a_sampled_check_finds_the_same_faults(python, kernels, faults, tmp_path):
    assert_verdicts_match(record_cases(tmp_path / "run.db", python, kernels, "--verify"), faults)


@pytest.mark.parametrize(
    ("case", "right"),
    [
        ("norm_long_vector", pytest.approx(8e6**0.5 * float(np.float32(0.1)), 1e-12)),
        ("fmod_large_ratio", np.fmod(float(np.float32(2e37)), float(np.float32(0.003)))),
        ("gelu_tanh_grad", 1),
    ],
    ids=["norm", "fmod", "gelu"],
)
def test_the_right_values_are_those_of_numpy(case, right, faulty, faults):
    if case in faults:
        assert check_of(faulty, case, "expected") == right
    else:
        assert check_of(faulty, case, "verdict") == "pass"


def test_only_failed_checks_keep_their_data(faulty, faults):
    failed = column(faulty, "SELECT op_id FROM checks WHERE verdict = 'fail' ORDER BY 1")
    assert len(failed) == len(faults)
    assert column(faulty, "SELECT op_id FROM captures WHERE bytes > 0 ORDER BY 1") == failed


def test_the_report_gives_the_place_the_element_and_the_next_command(faulty, faults):
    text = opsum("verify", faulty, status=1).stdout
    assert text.startswith("fail: ")
    assert "opsum repro " in text
    element = r"worst +result\[5\]\n +got +nan\n +right +0\.00267097\d*\n +bound "
    is_present = "fmod_large_ratio" in faults
    assert bool(re.search(element, text)) == is_present
    assert ("fmod_large_ratio.py:11" in text) == is_present


@pytest.mark.parametrize(
    "case", ["batch_norm_grad_batch1", "softmax_out_strided", "bf16_embedding_grad"]
)
def test_the_repro_script_shows_the_fault_without_opsum(
    case, faulty, faults, python, kernels, tmp_path
):
    failures = [
        each for each in verify(faulty)["failures"] if each["op"]["name"] == FAULTY_OPS[case]
    ]
    assert len(failures) == faults.count(case)
    for failure in failures:
        opsum("repro", faulty, failure["op"]["uid"], "-o", tmp_path / "bug")
        shown = run(python, tmp_path / "bug/repro.py", status=1, env=kernels).stdout
        assert f"{failure['element']} is {failure['got']:.9g};" in shown
        assert shown.endswith("WRONG\n")


def test_the_repro_script_reruns_ops_of_every_form(python, tmp_path):
    job = script(
        tmp_path / "job.py",
        """
        import torch
        x, picks = torch.randn(4, 6), torch.tensor([1, 3])
        x.t().add(1.5), x[:1].expand(3, 6) * x[0], x.clone().mul_(x), torch.cat([x, x], 1)
        x[:, picks], x.max(1), x.to(torch.bfloat16), torch.zeros_like(x), x.clamp(max=float("inf"))
        torch._foreach_add_([x.clone(), x.clone()], [x, x], alpha=2), x * 2j, x.sum(), x.max()
        torch.nn.functional.nll_loss(x[:2].requires_grad_(), picks).backward()
        """,
    )
    trace = tmp_path / "run.db"
    record(trace, python, job, flags=["--capture", "*"])
    uids = column(
        trace, "SELECT uid FROM captures JOIN ops ON id = op_id WHERE name != 'aten::randn'"
    )
    assert len(uids) >= 18
    for number, uid in enumerate(uids):
        opsum("repro", trace, uid, "-o", tmp_path / f"op{number}")
    rerun = (
        "import runpy, sys\nfor path in sys.argv[1:]: assert runpy.run_path(path)['main']() == 0"
    )
    shown = run(python, "-c", rerun, *tmp_path.glob("op*/repro.py")).stdout
    assert shown.count("the same as") >= len(uids)
    assert "differs" not in shown


def assert_all_pass(trace, at_least):
    report = verify(trace)
    assert not problems(report), "\n".join(problems(report))
    assert report["passed"] >= at_least


def test_correct_ops_pass_in_every_form(python, tmp_path):
    record(
        tmp_path / "run.db", python, JOBS / "op_forms.py", flags=["--verify=all"], env=ONE_THREAD
    )
    assert_all_pass(tmp_path / "run.db", 1500)


@pytest.mark.parametrize("job", ["mlp", "gpt", "resnet18"])
def test_a_training_job_passes(job, tmp_path):
    trace = tmp_path / "run.db"
    record(trace, TORCH2, TRAIN, job, "--steps", 1, flags=["--verify"], env=ONE_THREAD)
    assert_all_pass(trace, 30)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("model", ["mobilenet", "vit"])
def test_a_torchvision_model_passes(model, precision, tmp_path):
    trace = tmp_path / "run.db"
    record(
        trace,
        TORCH2,
        JOBS / "vision_models.py",
        model,
        precision,
        flags=["--verify"],
        env=ONE_THREAD,
    )
    report = verify(trace)
    # In bfloat16, a gradient whose terms cancel may be smaller than its rounding.
    excused = [each for each in problems(report) if precision == "bfloat16" and "too wide" in each]
    assert problems(report) == excused and report["unsupported"] <= 0.02 * report["checked"]
    assert report["passed"] >= 60


def test_checking_leaves_the_results_alone_and_sampling_takes_each_signature_once(tmp_path):
    job = TORCH2, TRAIN, "mlp", "--steps", 2
    weights = {run(*job).stdout.split()[0]}
    products = []
    for mode in ("sample", "all"):
        trace = tmp_path / f"{mode}.db"
        weights.add(record(trace, *job, flags=[f"--verify={mode}"]).stdout.split()[0])
        products += column(
            trace, "SELECT count(*) FROM checks JOIN ops ON id = op_id WHERE name = 'aten::addmm'"
        )
    assert len(weights) == 1
    assert products == [2, 50]


def test_captures_beyond_the_limit_are_reported_and_not_passed(tmp_path):
    job = script(tmp_path / "job.py", "import torch\nfor n in (10, 100000): torch.ones(n).exp()")
    trace = tmp_path / "run.db"
    record(trace, TORCH2, job, flags=["--capture", "aten::exp", "--capture-limit", "10K"])
    report = verify(trace)
    assert (report["passed"], report["unsupported"]) == (1, 1)
    assert "--capture-limit" in report["unsupported_ops"][0]["reason"]
    assert (
        "--capture-limit"
        in opsum("repro", trace, "0/exp#1", "-o", tmp_path / "bug", status=2).stderr
    )
    assert (
        "--capture " in opsum("repro", trace, "0/ones#0", "-o", tmp_path / "bug", status=2).stderr
    )


def test_real_primitives_of_both_onednn_versions_pass(tmp_path):
    trace = tmp_path / "run.db"
    job = TORCH2, JOBS / "onednn_primitives.py", tmp_path / "digests.json", *ONEDNN_LIBRARIES
    record(trace, *job, flags=["--verify=all"], env=ONE_THREAD)
    report = verify(trace)
    assert problems(report) == []
    sums = "SELECT verdict FROM checks JOIN ops ON id = op_id WHERE name = 'sum' ORDER BY id"
    assert column(trace, sums) == ["pass", "pass"]
    assert report["passed"] >= 30


def test_onednns_approximations_quantisation_and_recurrences_pass(tmp_path):
    record(
        tmp_path / "run.db",
        TORCH2,
        JOBS / "onednn_numerics.py",
        *ONEDNN_LIBRARIES,
        flags=["--verify=all"],
        env=ONE_THREAD,
    )
    assert_all_pass(tmp_path / "run.db", 100)
    compensated = """SELECT c.compared > t.bytes FROM ops o JOIN checks c ON c.op_id = o.id
                     JOIN tensors t ON t.op_id = o.id
                     WHERE o.name = 'reorder' AND attrs ->> 'compensation'"""
    assert set(column(tmp_path / "run.db", compensated)) == {1}, "their sums are compared too"


def test_a_primitive_is_written_out_with_its_descriptor(tmp_path):
    trace, folder = tmp_path / "run.db", tmp_path / "bug"
    record(
        trace, BUILD / "examples/onednn/train", flags=["--verify=all", "--capture", "convolution"]
    )
    assert_all_pass(trace, 200)
    opsum("repro", trace, "0/onednn.convolution#0", "-o", folder)
    op = json.loads((folder / "op.json").read_text())
    assert op["attrs"]["algorithm"].startswith("convolution")
    assert {"src", "weights"} <= {each["name"] for each in op["inputs"]}
    assert all(list(np.load(folder / each["file"]).shape) == each["shape"] for each in op["inputs"])
    assert not (folder / "repro.py").exists()
