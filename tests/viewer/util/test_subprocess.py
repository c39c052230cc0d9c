"""The commands that start helpers work when their own parent has ignored SIGCHLD."""

import signal

from harness import STRESS, opsum


def ignore_children():
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)


def test_repeat_learns_how_each_run_ended():
    result = opsum("repeat", "--", STRESS, 5, "work", preexec_fn=ignore_children)
    assert "same: 2 runs agree in 5 compared ops" in result.stdout


def test_the_job_of_repeat_inherits_the_ignored_signal(tmp_path):
    job = "grep", "SigIgn", "/proc/self/status"
    result = opsum("repeat", "-o", tmp_path, "--", *job, status=2, preexec_fn=ignore_children)
    masks = [int(line.split()[1], 16) for line in result.stdout.splitlines()]
    assert [mask >> (signal.SIGCHLD - 1) & 1 for mask in masks] == [1, 1]


def test_doctor_learns_how_its_trial_ended():
    result = opsum("doctor", "--", STRESS, preexec_fn=ignore_children)
    assert "yes: the library is preloaded" in result.stdout
