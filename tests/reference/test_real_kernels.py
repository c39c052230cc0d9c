"""The reference against the real kernels of PyTorch and Paddle. In float64 they are its oracle."""

import re
from dataclasses import replace

import numpy as np
import pytest
from call_trace import copied_outputs, read_calls, spoilt_calls, verify, write_calls
from harness import JOBS, PADDLE, TORCH2, opsum, record, run
from oracles import FAMILIES
from test_reference import cached_calls, name_in_table, supported_table, with_small_error
from traces import ONE_THREAD

JOBS_BY_LAYER = {
    "torch": (TORCH2, "torch_ops.py", "*"),
    "paddle": (PADDLE, "paddle_more_ops.py", "*"),
}
# By op: what a kernel keeps for its own backward pass, or leaves unwritten.
WORKSPACES = {
    "_ctc_loss": "result1",
    "_embedding_bag": "result1 result2 result3",
    "_embedding_bag_forward_only": "result1 result2 result3",
    "_batch_norm_with_update": "result3",
    "batch_norm": "saved_mean saved_variance",
    "nll_loss": "total_weight",
}


def ops_in_table(layer):
    lines = [line for line in supported_table().splitlines() if line.startswith(f"| {layer} ")]
    return {name for line in lines for name in re.findall("`(.*?)`", line)}


def ops_with_numpy_oracle(layer):
    families = [
        name
        for name, family in FAMILIES.items()
        if not re.search("onnx|onednn|tensorflow", family.__module__)
    ]
    calls = (call for family in families for call in cached_calls(family))
    return {name_in_table(call) for call in calls if call.layer == layer}


def may_be_another(call, output):
    """Whether a change to this output may leave it right."""
    if output in WORKSPACES.get(name_in_table(call), "").split():
        return True
    if call.layer == "paddle" and output.endswith("indices()"):  # A stored zero may move.
        return call.outputs[f"{output.split('.')[0]}.values()"].flat[-1] == 0
    first = next(iter(call.inputs.values()), np.zeros(0))
    has_ties = np.unique(first).size < first.size
    return output == "indices" and has_ties and name_in_table(call) != "unique"


def is_sparse(call):
    return any(name.endswith(".values()") for name in call.inputs | call.outputs)


def is_wide(call):
    """Not computed in float32, which leaves a formula less room to be wrong in."""
    return not {x.dtype.name for x in call.inputs.values()} & {"float32", "complex64"}


@pytest.fixture(scope="module", params=JOBS_BY_LAYER)
def captured(request, tmp_path_factory):
    python, job, ops = JOBS_BY_LAYER[request.param]
    trace = tmp_path_factory.mktemp(request.param) / "run.db"
    record(trace, python, JOBS / job, flags=["--capture", ops], env=ONE_THREAD)
    return request.param, trace


@pytest.fixture(scope="module")
def passing_calls(captured, tmp_path_factory):
    layer, trace = captured
    known = ops_in_table(layer)
    calls = [call for call in read_calls(trace) if name_in_table(call) in known and is_wide(call)]
    report = verify(write_calls(tmp_path_factory.mktemp("wide") / "run.db", calls))
    doubtful = {each["name"] for each in report["unsupported_ops"]}
    assert report["failed"] == 0
    return layer, [call for call in calls if call.name not in doubtful]


def test_no_real_kernel_fails(captured):
    report = verify(captured[1])
    assert [(each["op"]["uid"], each["detail"]) for each in report["failures"]] == []
    assert report["passed"] > 1000


def test_every_op_of_the_table_has_an_oracle(passing_calls):
    layer, calls = passing_calls
    tried = {name_in_table(call) for call in calls} | ops_with_numpy_oracle(layer)
    assert ops_in_table(layer) - tried == set(), " ".join(ops_in_table(layer) - tried)


def test_every_sparse_op_has_an_oracle_of_its_own(passing_calls):
    layer, calls = passing_calls
    tried = {name_in_table(call) for call in calls if is_sparse(call)}
    assert ops_in_table(f"{layer} | Sparse") - tried == set()
    assert tried


def test_a_small_error_in_any_output_is_caught(passing_calls, tmp_path):
    layer, calls = passing_calls
    covered = ops_with_numpy_oracle(layer)
    wrong = [
        (name, replace(call, outputs=call.outputs | {name: with_small_error(output)}))
        for call in calls
        for name, output in copied_outputs(call).items()
        if is_sparse(call) or name_in_table(call) not in covered
        if not may_be_another(call, name)
    ]
    report = verify(write_calls(tmp_path / "wrong.db", [call for _, call in wrong]))
    caught = {failure["op"]["uid"] for failure in report["failures"]}
    assert len(caught) > 300
    assert [
        (call.name, name) for i, (name, call) in enumerate(wrong) if f"0/op#{i}" not in caught
    ] == []


def test_no_spoilt_call_crashes_the_reference(passing_calls, tmp_path):
    calls = spoilt_calls({call.name: call for call in passing_calls[1]}.values(), 6)
    report = verify(write_calls(tmp_path / "spoilt.db", calls))
    assert report["passed"] + report["failed"] + report["unsupported"] == len(calls)
    assert not any("bug in opsum" in each["reason"] for each in report["unsupported_ops"])


@pytest.mark.parametrize("captured", ["torch"], indirect=True)
def test_bug_reports_rebuild_tensors_from_their_parts(captured, tmp_path):
    uids = ["addmm#1", "_coalesce#0", "as_strided_copy#3", "quantize_per_channel#0"]
    uids += [f"quantized.{name}#0" for name in ("linear_dynamic_fp16", "linear", "conv2d_relu")]
    for uid in uids:
        opsum("repro", captured[1], f"0/{uid}", "-o", tmp_path / uid)
    each = "import runpy, sys; [runpy.run_path(path)['main']() for path in sys.argv[1:]]"
    shown = run(TORCH2, "-c", each, *(tmp_path / uid / "repro.py" for uid in uids)).stdout
    assert "differs" not in shown
    assert all("the same as" in report for report in shown.split(" on PyTorch ")[1:])
    assert shown.count("int_repr(): the same as") == 3


@pytest.mark.parametrize(
    ("python", "job", "culprits"),
    [
        (
            TORCH2,
            "torch_faults.py",
            [
                "_ctc_loss_backward",
                "_fused_sgd_",
                "native_layer_norm_backward",
                "addmm",
                "dequantize",
                "quantized::linear",
            ],
        ),
        (
            PADDLE,
            "paddle_faults.py",
            [
                "baddbmm_grad",
                "cross_entropy_with_softmax",
                "put_along_axis_grad",
                "sigmoid_cross_entropy_with_logits_grad",
                "silu_grad",
                "momentum_",
                "index_elementwise_put_",
                "index_elementwise_put_grad",
                "index_elementwise_put_with_tensor_grad",
                "set_value_with_tensor_grad",
                "sparse::sum",
                "erfinv",
            ],
        ),
    ],
    ids=["torch", "paddle"],
)
def test_real_faults_fail_at_their_culprits_only_and_are_known(python, job, culprits, tmp_path):
    record(tmp_path / "run.db", python, JOBS / job, flags=["--verify"], env=ONE_THREAD)
    failures = verify(tmp_path / "run.db")["failures"]
    assert [each["op"]["name"].removeprefix("aten::") for each in failures] == culprits
    assert all(each["known"] for each in failures)
    assert "like a fault of P" in opsum("verify", tmp_path / "run.db", status=1).stdout
