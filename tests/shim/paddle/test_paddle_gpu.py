"""Paddle's GPU tensors, on the CPU wheel with a fake of its GPU part, and on the fake driver."""

import re
from pathlib import Path

import numpy as np
import pytest
from digest_oracle import digest
from fake_gpu import CONFIG, Trace, allocator_hook, needs_cuda
from harness import BUILD, JOBS, PADDLE, SOURCE, TORCH1, column, opsum, query, run

pytestmark = needs_cuda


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


def test_a_graph_that_was_captured_from_ops_has_their_tensors_as_its_outputs(trace):
    job = trace("graph")
    (replay,) = job.ops("graph")
    assert job.outputs(replay, "shape || md5") == [f"[50,100]{full(3)}"]
    assert not job.notices("lost") + job.notices("unattached")


def test_a_graph_cannot_be_followed_without_launches(trace):
    job = trace("graph", OPSUM_CUDA_LAUNCHES="off")
    assert "captures CUDA graphs" in job.notices("unattached")


def test_a_launch_covers_just_the_storage_that_an_op_has_written_in_a_block(trace):
    job = trace("own_kernel", **allocator_hook(TORCH1))
    (launch,) = job.ops("untyped_add")
    assert job.outputs(launch, "layout || dtype || md5") == [f"whole storagefloat32{full(4)}"]
    assert job.inputs(job.ops("sin")[-1]) == [full(4)]
