"""OPSUM_DEBUG says why each layer did or did not attach."""

import pytest
from fake_gpu import Trace, needs_cuda
from harness import STRESS, TORCH1, record

DEBUG = {"OPSUM_DEBUG": 1}


@pytest.mark.parametrize("value", ["", "0"])
def test_the_log_is_off_by_default(tmp_path, value):
    assert record(tmp_path / "a.db", STRESS, 1, "work", env={"OPSUM_DEBUG": value}).stderr == ""


def test_it_names_the_process_and_each_library_that_is_traced(tmp_path):
    log = record(tmp_path / "a.db", STRESS, 1, "work", env=DEBUG).stderr
    assert "opsum: debug: attach: stress (pid " in log
    assert "libdnnl.so.2 is traced" in log


def test_it_names_the_adapters(tmp_path):
    log = record(tmp_path / "a.db", TORCH1, "-c", "import torch", env=DEBUG).stderr
    assert "the torch adapter for" in log and "PyTorch is traced, with Python's lines" in log


def test_it_says_why_a_process_is_not_recorded(tmp_path):
    job = ["env", "OPSUM_SPOOL=/nowhere", STRESS, 1, "work"]
    assert "there is no recording in /nowhere" in record(tmp_path / "a.db", *job, env=DEBUG).stderr


@needs_cuda
def test_it_says_which_cupti_was_tried_and_why_it_was_given_up(tmp_path):
    log = Trace(tmp_path / "a.db", "simple", FAKE_CUDA_FAULTS="profiler", **DEBUG).result.stderr
    assert "trying libcupti.so.13: loaded" in log
    assert "attach: CUDA launches are not traced: a profiler" in log
