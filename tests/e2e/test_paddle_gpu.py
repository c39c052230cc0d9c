"""Paddle's GPU tensors, on the CPU wheel with a fake of its GPU part, and on the fake driver."""

import re
from pathlib import Path

import numpy as np
import pytest
from digest_oracle import digest
from harness import BUILD, JOBS, PADDLE, SOURCE, column, opsum, query, run
from test_cuda import CONFIG, Trace

pytestmark = pytest.mark.skipif(
    "#define HAVE_CUDA" not in CONFIG, reason="this build has no CUDA support"
)


@pytest.fixture(scope="module")
def fake_object(tmp_path_factory):
    [headers] = PADDLE.parents[1].glob("lib/python*/site-packages/paddle/include")
    toolkit = Path(re.search('CUDA_ROOT "(.*)"', CONFIG)[1])
    folders = [
        f"-isystem{path}" for path in (headers, headers / "third_party", toolkit / "include")
    ]
    path = tmp_path_factory.mktemp("fake") / "paddle.o"
    source = SOURCE / "tests/cuda/fake/paddle.cpp"
    run(
        "c++",
        "-std=c++17",
        "-fPIC",
        "-Wall",
        "-Wextra",
        "-Werror",
        *folders,
        "-c",
        source,
        "-o",
        path,
    )
    return path


@pytest.fixture
def trace(fake_object, tmp_path):
    def record(scenario, name="run.db", hidden="none", **settings):
        """`hidden` is a pattern for the symbols that this build of Paddle lacks."""
        [folder] = PADDLE.parents[1].glob("lib/python*/site-packages/paddle/libs")
        library, exports = tmp_path / "libphi.so", tmp_path / "exports.map"
        exports.write_text(f"{{ local: {hidden}; }};")
        flags = f"-Wl,-soname,libphi.so,-rpath,{folder},--version-script={exports}"
        needed = (
            folder / "libphi_core.so",
            folder / "libcommon.so",
            BUILD / "tests/cuda/fake/libcuda.so.1",
        )
        run("c++", "-shared", flags, "-o", library, fake_object, *needed)
        job = [PADDLE, JOBS / "paddle_gpu.py", library]
        return Trace(tmp_path / name, scenario, program=job, **settings)

    return record


def full(value):
    return digest(np.full(5000, value, np.float32))


def verdict_of(a, b):
    return opsum("diff", a.path, b.path, status=None).stdout.split()[0].rstrip(":")


def test_gpu_tensors_are_hashed_on_the_stream_of_their_op_and_tied_to_their_readers(trace):
    job = trace("streams")
    first, second = job.ops("sin")
    assert (job.outputs(first), job.outputs(second)) == ([full(1)], [full(2)])
    assert job.outputs(second, "device || shape") == ["cuda:0[50,100]"]
    read = column(job.path, "SELECT tensor_id FROM inputs WHERE op_id = ?", second)
    assert read == job.outputs(first, "id")
    assert query(job.path, "SELECT kind, message FROM notices") == []
    other = trace("streams", "other.db", SECOND=5)
    assert "0/sin#1" in opsum("diff", job.path, other.path, status=1).stdout


def test_a_collectives_result_is_hashed_when_it_is_first_read(trace):
    job = trace("collective")
    assert job.outputs(*job.ops("c_allreduce_sum_")) == [full(3)]


def test_pinned_memory_is_not_read_but_what_is_made_of_it_is(trace):
    job = trace("pinned")
    assert [job.outputs(op) for op in job.ops("sin")] == [[None], [full(2)]]
    assert "pinned memory" in job.notices("unhashed")
    assert not job.notices("unattached")


@pytest.mark.parametrize(
    ("scenario", "hidden", "remedy"),
    [
        ("other_gpu", "none", "give each process one GPU"),
        ("other_device", "none", "record the job on one of those"),
        ("streams", "*SetStream*", "record the job on one of those"),
        ("streams", "*GPUContext6stream*", "install an official wheel"),
    ],
)
def test_without_a_certain_stream_no_diff_says_same(trace, scenario, hidden, remedy):
    job = trace(scenario, hidden=hidden)
    assert {md5 for op in job.ops("sin") for md5 in job.outputs(op)} == {None}
    assert remedy in job.notices("unattached")
    assert verdict_of(job, job) == "incomplete"
