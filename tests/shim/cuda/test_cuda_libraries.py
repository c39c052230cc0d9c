"""How calls reach the wrappers of cuBLAS, cuDNN and NCCL, on the fake driver."""

import re
import sys
from pathlib import Path

import pytest
from digest_oracle import digest
from fake_gpu import CONFIG, FAKE, RAMP, Trace, needs_libraries, ones
from harness import BUILD, JOBS, run, script

pytestmark = needs_libraries

JOB = [sys.executable, "-S", JOBS / "cuda_libraries.py", BUILD]


@pytest.fixture
def trace(tmp_path):
    def record(scenario, **settings):
        return Trace(tmp_path / "run.db", scenario, program=JOB, FOLDER=tmp_path, **settings)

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


def assert_products(job, *rows):
    found = [(job.inputs(op)[1], job.outputs(op)) for op in job.ops("cublasSgemm_v2")]
    assert found == [(digest(RAMP[:2]), [ones(count)]) for count in rows]


def test_a_product_is_recorded_once_whether_it_is_linked_or_found_with_dlsym(trace):
    job = trace("by_handle")
    assert job.result.stdout == "2\n"
    assert_products(job, 3, 4)
    assert not job.notices()


def test_cublas_lt_is_reached_through_dlsym(trace):
    job = trace("lt_by_handle")
    (product,) = job.ops("cublasLtMatmul")
    assert job.inputs(product) == [digest(RAMP[:9].reshape(3, 3).T)] * 2
    assert job.outputs(product) == [ones(3, 3)]


def test_nccl_and_its_groups_are_reached_through_dlsym(trace):
    job = trace("nccl_by_handle")
    assert job.outputs(*job.ops("ncclAllReduce")) == [ones(10)]
    assert job.outputs(*job.ops("ncclGroup")) == [ones(20), ones(30)]


def test_each_version_of_a_library_gets_its_own_calls_and_queries(trace):
    job = trace("versions")
    assert job.result.stdout == "[(2, 2), (2, 2), (3, 3)]\n"
    assert_products(job, *range(1, 8))


def test_a_library_may_be_closed_and_loaded_elsewhere_many_times(trace):
    job = trace("reloads")
    assert_products(job, 1, 2)
    assert not job.notices()


def test_a_linked_call_still_works_after_its_library_was_closed_and_loaded_again(trace):
    assert trace("reloads_global").result.stdout == "0 0\n0 0\n"


def test_a_library_that_cannot_be_redirected_works_and_leaves_a_notice(trace):
    job = trace("crowd")
    assert job.result.stdout == "1\n1\n"
    assert_products(job, 1)
    assert "libcublas.so.89 through dlsym are seen only as launches" in job.notices("info")


def test_a_product_is_recorded_once_through_another_tools_wrapper(trace, tmp_path):
    source = script(
        tmp_path / "tool.c",
        """
        #include <dlfcn.h>
        #include <stdio.h>
        typedef long W;
        int cublasSgemm_v2(W a, W b, W c, W d, W e, W f, W g, W h, W i, W j, W k, W l, W m, W n) {
            void *library = dlopen(LIBRARY, RTLD_LAZY);
            __typeof__(cublasSgemm_v2) *real = dlsym(library, "cublasSgemm_v2");
            dprintf(1, "tool ");
            return real(a, b, c, d, e, f, g, h, i, j, k, l, m, n);
        }
        """,
    )
    library = f'-DLIBRARY="{tmp_path}/libcublas.so.13"'
    run("cc", "-shared", "-fPIC", library, "-o", tmp_path / "tool.so", source)
    job = trace("by_handle", LD_PRELOAD=tmp_path / "tool.so")
    assert job.result.stdout == "tool 2\n"
    assert_products(job, 3, 4)


def test_the_real_libraries_answer_through_dlsym_as_they_do_without_opsum(trace):
    toolkit = Path(re.search('CUDA_ROOT "(.*)"', CONFIG)[1]) / "lib64"
    plain = run(*JOB, "real_libraries", env=FAKE | {"TOOLKIT": toolkit}).stdout
    job = trace("real_libraries", TOOLKIT=toolkit)
    expected, calls = re.subn(r"lib(cublas|cublasLt|cudnn|nccl)\.so.*", "libopsum.so", plain)
    assert (job.result.stdout, calls) == (expected, 7)
    assert not job.notices()
