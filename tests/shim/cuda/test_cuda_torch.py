"""Kernels that a PyTorch job launches outside any op: its own, and those of compiled code."""

import numpy as np
import pytest
from digest_oracle import digest
from fake_gpu import Trace, allocator_hook, needs_cuda
from harness import BUILD, JOBS, TORCH2, column, diff, query

pytestmark = needs_cuda

JOB = [TORCH2, JOBS / "torch_launches.py", BUILD]


@pytest.fixture
def trace(tmp_path):
    def record(name, *arguments, **settings):
        return Trace(tmp_path / name, *arguments, program=JOB, **allocator_hook(), **settings)

    return record


def twos(count):
    return digest(np.full(count, 2, np.float32))


def test_a_blocks_padding_makes_no_verdict_but_what_an_op_reads_there_does(trace):
    a, b = trace("a.db", "own_kernel"), trace("b.db", "own_kernel")
    assert a.outputs(*a.ops("demo::scale")) != b.outputs(*b.ops("demo::scale"))
    assert a.inputs(*a.ops("aten::sum")) == [twos(6000)]
    assert diff(a.path, b.path)["verdict"] == "same"
    first = diff(a.path, trace("c.db", "own_kernel", SKIPPED=1).path)["first"]
    assert (first["a"]["name"], first["cause"]) == ("demo::scale", "op")
    assert "TORCH_COMPILE_DISABLE" not in first["explanation"]


def test_an_empty_tensor_that_a_kernel_fills_is_hashed_when_it_is_read(trace):
    job = trace("a.db", "into_empty")
    assert job.outputs(*job.ops("aten::clone")) == [twos(5996)]


def test_a_block_that_only_a_struct_points_to_is_not_read_but_counts_as_written(trace):
    job = trace("a.db", "in_struct")
    assert job.outputs(*job.ops("accumulate")) == []
    assert job.inputs(*job.ops("aten::sum")) == [twos(6000)]


def test_compiled_code_lists_its_launches_and_its_autotuning_leaves_no_op(trace):
    cold, warm = trace("a.db", "compiled", VARIANTS=3), trace("b.db", "compiled")
    (launch,) = cold.ops("demo::scale")
    assert cold.field(cold.field(launch, "parent_id"), "name") == "torch.compile"
    assert cold.outputs(launch) == []
    assert query(cold.path, "select uid from ops") == query(warm.path, "select uid from ops")
    assert "time its kernels" in cold.notices("info")
    assert diff(cold.path, warm.path)["verdict"] == "same"


def test_inner_hashes_the_launches_of_compiled_code_but_not_its_autotuning(trace):
    job = trace("a.db", "compiled", "--inner", VARIANTS=3)
    assert job.outputs(*job.ops("demo::scale"), "md5 is not null") == [1]


def test_what_is_no_op_for_pytorch_has_no_launches_either(trace):
    assert len(trace("a.db", "muted").ops("demo::scale")) == 1


def test_a_diff_says_when_launches_were_not_traced(trace):
    job = trace("a.db", "own_kernel", OPSUM_CUDA_LAUNCHES="off")
    assert column(job.path, "select kind from notices") == ["info"]
    assert "CUDA launches were not traced" in " ".join(diff(job.path, job.path)["caveats"])
