"""What opsum could not see on a GPU is said, and keeps a diff from being `same`."""

import numpy as np
import pytest
from digest_oracle import digest
from fake_gpu import DOUBLED_TOTAL, RAMP, Trace, needs_cuda, needs_libraries
from harness import column, diff

pytestmark = needs_cuda


@pytest.fixture
def trace(tmp_path):
    return lambda *arguments, **settings: Trace(tmp_path / "run.db", *arguments, **settings)


def verdict(job):
    return diff(job.path, job.path)["verdict"]


def fills(count, size):
    return [digest(np.full(size, value, np.uint32)) for value in range(count)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"FAKE_CUDA_FAULTS": "profiler"}, "a profiler or debugger holds CUPTI"),
        ({"FAKE_CUDA_FAULTS": "cupti-dies"}, "CUPTI met a fatal error"),
        ({"FAKE_CUDA_FAULTS": "no-callbacks"}, "CUPTI gave error"),
        ({"CUDA_INJECTION64_PATH": "libm.so.6"}, "another tool"),
        ({"OPSUM_CUDA_LAUNCHES": "off"}, "OPSUM_CUDA_LAUNCHES is off"),
    ],
)
def test_the_job_runs_on_and_a_notice_says_why_launches_are_not_seen(trace, settings, message):
    job = trace("simple", **settings)
    assert job.result.stdout == DOUBLED_TOTAL
    assert message in job.notices("unattached")


@needs_libraries
def test_a_driver_that_never_starts_opsum_is_noticed_at_the_first_digest(trace):
    job = trace("nccl", FAKE_CUDA_FAULTS="no-injection")
    assert "the driver did not start opsum" in job.notices("unattached")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("no-room-for-kernels", "leave some device memory free"),
        ("no-pinning", "must pin 32 MiB"),
        ("digest-launch", "could not be launched"),
    ],
)
def test_a_gpu_that_cannot_be_read_is_said_once_and_makes_a_diff_incomplete(trace, fault, message):
    job = trace("simple", FAKE_CUDA_FAULTS=fault)
    assert job.result.stdout == DOUBLED_TOTAL
    assert message in job.notices("lost") and job.result.stderr.count(message) == 1
    assert verdict(job) == "incomplete"


def test_a_job_that_outruns_the_ring_waits_for_a_slow_rank_and_loses_nothing(trace):
    job = trace("flood", WAIT=7)
    assert column(job.path, "select md5 from tensors order by op_id") == fills(2000, 4096)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"OPSUM_CUDA_PATIENCE": 1}, "raise OPSUM_CUDA_PATIENCE"),
        ({"FAKE_CUDA_FAULTS": "dead-device"}, "has the device failed?"),
    ],
)
def test_a_wait_that_is_given_up_is_a_loss(trace, settings, message):
    job = trace("flood", WAIT=4, **settings)
    assert message in job.notices("lost") and verdict(job) == "incomplete"


def test_large_tensors_on_a_stream_that_stands_still_do_not_hold_up_the_job(trace):
    job = trace("large_flood", OPSUM_CUDA_PATIENCE=60)
    assert column(job.path, "select md5 from tensors order by op_id") == fills(8, 4 << 20)


def test_a_stream_that_never_ends_does_not_keep_the_job_from_exiting(trace):
    job = trace("stuck")
    assert "the GPU never finished it" in job.notices("lost") and verdict(job) == "incomplete"


def test_an_abrupt_exit_waits_for_the_last_digests(trace):
    job = trace("abrupt")
    assert job.outputs(*job.ops("demo::scale")) == [digest(2 * RAMP)]
    assert verdict(job) == "same"


def test_digests_that_an_abrupt_exit_leaves_behind_are_counted(trace):
    job = trace("abrupt_and_stuck")
    assert column(job.path, "select count from notices where kind = 'lost'") == [2]
    assert verdict(job) == "incomplete"


def test_a_launch_into_a_large_pool_is_not_hashed_but_exact_bytes_are(trace):
    job = trace("pool", OPSUM_CUDA_HASH_LIMIT=1)
    assert job.outputs(*job.ops("demo::scale")) == [None]
    assert job.outputs(*job.ops("memset")) == fills(1, 1 << 19)
    assert "raise OPSUM_CUDA_HASH_LIMIT" in job.notices("lost") and verdict(job) == "incomplete"


@pytest.mark.parametrize("name", ["LAUNCHES", "PATIENCE", "HASH_LIMIT"])
def test_a_bad_setting_is_named_and_ignored(trace, name):
    job = trace("simple", **{f"OPSUM_CUDA_{name}": "1x"})
    assert f"OPSUM_CUDA_{name} is ignored" in job.result.stderr
    assert job.outputs(*job.ops("demo::scale")) == [digest(2 * RAMP)]
