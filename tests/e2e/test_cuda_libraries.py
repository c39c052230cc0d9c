"""How calls reach the wrappers of cuBLAS, cuDNN and NCCL, on the fake driver."""

import sys

import pytest
from digest_oracle import digest
from harness import BUILD, JOBS
from test_cuda import RAMP, Trace, needs_libraries, ones

pytestmark = needs_libraries

JOB = [sys.executable, "-S", JOBS / "cuda_libraries.py", BUILD]


@pytest.fixture
def trace(tmp_path):
    def record(scenario, **settings):
        return Trace(tmp_path / "run.db", scenario, program=JOB, **settings)

    return record


def test_a_simulated_group_is_no_op_and_later_calls_are_recorded(trace):
    job = trace("simulated_groups")
    assert job.result.stdout == "0 1.0\n"
    found = [(job.inputs(op), job.outputs(op)) for op in job.ops("ncclAllReduce")]
    assert found == [([digest(RAMP[:count])], [ones(count)]) for count in (20, 30, 40)]
    assert not job.notices()


def test_a_simulated_group_that_runs_after_all_leaves_a_notice(trace):
    job = trace("simulated_groups", FAKE_NCCL_NONBLOCKING=1)
    assert "simulate on a blocking communicator" in job.notices("lost")
