"""--keep-steps, --detail steps and lists of steps: what stays, and what the commands make of it."""

import json
import os
import random
import shlex
import signal
import subprocess
import time

import numpy as np
import pytest
from digest_oracle import digest
from forked_runs import SETTINGS
from harness import OPSUM, PADDLE, TORCH1, TORCH2, column, diff, opsum, query, record, script
from long_runs import FAULT_STEP, LONG_RUN

STEPS = "select distinct step from ops order by 1"
LAST_FIVE = [55, 56, 57, 58, 59, 60]  # with the one that only follows the training
ENVIRONMENT = {**os.environ, "OMP_NUM_THREADS": "1"}
PAIRS = [
    ("kept", "kept"),
    ("full", "kept"),
    ("kept", "full"),
    ("steps", "steps"),
    ("full", "steps"),
    ("steps", "kept"),
]


def show(trace, *flags):
    return json.loads(opsum("show", trace, "--json", *flags).stdout)


def test_only_the_first_and_the_last_steps_keep_their_ops(long_runs):
    kept, full = long_runs("good", "kept"), long_runs("good", "full")
    assert column(kept, STEPS) == [0, *LAST_FIVE]
    sql = "select t.uid, md5 from tensors t join ops o on o.id = op_id where step = 0 or step > 54"
    assert query(kept, sql) == query(full, sql)
    assert column(
        kept, "select count(*) from inputs where tensor_id not in (select id from tensors)"
    ) == [0]


def test_a_summary_has_the_jobs_own_loss(long_runs):
    rows = query(long_runs("good", "kept"), "select step, loss, has_ops from step_summaries")
    losses = long_runs.results("good", "kept")["losses"]
    assert rows == [(step, losses[step], step == 0 or step > 54) for step in range(60)]


def test_the_steps_round_the_first_nan_stay(long_runs):
    trace = long_runs("nan", "kept")
    assert column(trace, STEPS) == [0, 39, 40, 41, *LAST_FIVE]
    found = show(trace, "--nan")
    assert (found["first"]["uid"], found["reaches"]) == ("40/div#0", "loss")


def test_detail_steps_gives_the_step_of_a_nan_and_passes_over_a_mask(long_runs):
    found = show(long_runs("nan", "steps"), "--nan")
    assert (found["first"]["step"], found["origin"]) == (FAULT_STEP, "step")
    assert show(long_runs("good", "steps"), "--nan")["first"] is None


def test_repeat_refuses_to_leave_ops_out():
    assert "needs every op" in opsum("repeat", "--keep-steps", 5, "true", status=2).stderr


def test_the_file_grows_by_a_few_hundred_bytes_a_step(long_runs):
    short, long = (long_runs(steps, "kept").stat().st_size for steps in (300, 900))
    assert (long - short) / 600 < 600


def test_no_row_that_is_kept_has_lost_what_defines_it(long_runs):
    trace = long_runs(900, "kept")
    assert column(trace, "select count(*) from ops where name is null or attrs is null") == [0]
    assert column(trace, "select count(*) from tensors where dtype is null") == [0]
    named = "select count(parameter) from tensors t join ops o on o.id = op_id where step = ?"
    assert column(trace, named, 898) == column(long_runs("good", "full"), named, 58)


@pytest.mark.parametrize("mode", ["kept", "steps"])
def test_the_job_computes_what_it_does_under_a_full_trace(long_runs, mode):
    assert np.array_equal(*(long_runs.results("good", each)["weight"] for each in (mode, "full")))


def test_detail_steps_hashes_parameters_gradients_buffers_and_host_reads(long_runs):
    trace, results = long_runs("good", "steps"), long_runs.results("good", "steps")
    sql = "select parameter, md5 from tensors t join ops o on o.id = op_id where step = 59"
    digests = dict(query(trace, sql))
    weights = ["1.weight", "1.bias", "3.weight", "3.bias", "optimizer.0"]
    assert set(digests) == {"0.mask", "0.total", *weights, *(f"{name}.grad" for name in weights)}
    assert digests["1.weight"] == digest(results["weight"])
    assert digests["1.bias.grad"] == digest(results["bias_gradients"][59])
    loss = results["losses"][59]
    reads = column(trace, "select mean from host_reads where step = 59 order by op_id")
    assert reads == [loss, np.float32(loss) * np.float32(3)]
    assert column(trace, "select distinct name from ops") == ["step"]


@pytest.mark.parametrize("a, b", PAIRS)
@pytest.mark.parametrize("other", ["good", "logging"])
def test_equal_training_is_the_same(long_runs, a, b, other):
    report = diff(long_runs("good", a), long_runs(other, b))
    assert (report["verdict"], report["first_step"]) == ("same", None)
    assert report["steps"]["compared"] >= 54


@pytest.mark.parametrize("a, b", PAIRS)
@pytest.mark.parametrize("fault", ["spike", "nudge", "metric"])
def test_the_first_step_that_differs_is_found_without_its_ops(long_runs, a, b, fault):
    report = diff(long_runs("good", a), long_runs(fault, b))
    assert (report["verdict"], report["first_step"]) == ("diverged", FAULT_STEP)


@pytest.mark.parametrize("mode", ["kept", "steps"])
def test_a_buffer_that_differs_is_found(long_runs, mode):
    report = diff(long_runs("good", mode), long_runs("buffer", mode))
    assert (report["first_step"], report["steps"]["first"]["in"]) == (40, "buffers or other state")


def test_the_report_names_the_gradients_and_their_distance(long_runs):
    first = diff(long_runs("good", "steps"), long_runs("spike", "steps"))["steps"]["first"]
    a, b = (long_runs.results(name, "steps")["bias_gradients"][40] for name in ("good", "spike"))
    distances = {tensor["parameter"]: tensor["distance"] for tensor in first["tensors"]}
    true_distance = np.linalg.norm(a - b) / np.linalg.norm(a)
    assert distances["1.bias.grad"] == pytest.approx(true_distance, rel=0.5)


@pytest.mark.parametrize("mode", ["kept", "steps"])
@pytest.mark.parametrize(
    "fault, tolerance, verdict",
    [
        ("nudge", "auto", "close"),
        ("nudge", "1e-4", "close"),
        ("spike", "auto", "diverged"),
        ("spike", "1e-4", "diverged"),
        ("nan", "1e6", "diverged"),
        ("buffer", "auto", "incomplete"),
        ("buffer", "1", "diverged"),
    ],
)
def test_tolerances_apply_to_summaries(long_runs, mode, fault, tolerance, verdict):
    report = diff(long_runs("good", mode), long_runs(fault, mode), "--tolerance", tolerance)
    assert report["verdict"] == verdict


@pytest.mark.parametrize("a, b", PAIRS)
def test_a_shorter_run_is_incomplete(long_runs, a, b):
    report = diff(long_runs("good", a), long_runs("shorter", b))
    assert report["verdict"] == "incomplete"
    assert "B (main) lacks 30 of the other run's steps" in report["incomplete"]


@pytest.mark.parametrize("a, b", PAIRS)
def test_a_resumed_run_is_found_in_steps_without_ops(long_runs, a, b):
    report = diff(long_runs("good", a), long_runs("resumed", b))
    assert (report["verdict"], report["offset"]) == ("same", 30)


@pytest.mark.parametrize("mode", ["kept", "steps"])
def test_a_resumed_run_that_reports_another_number_is_not_the_same(long_runs, mode):
    report = diff(long_runs("good", mode), long_runs("resumed_metric", mode))
    assert (report["verdict"], report["offset"]) == ("incomplete", 30)


@pytest.mark.parametrize("mode", ["kept", "steps"])
def test_a_running_total_that_a_log_restarts_is_no_divergence(long_runs, mode):
    assert diff(long_runs("good", mode), long_runs("totals", mode))["verdict"] == "same"
    report = diff(long_runs("totals", mode), long_runs("other_totals", mode))
    assert report["verdict"] == "incomplete"
    nudged = long_runs("nudged_totals", mode)
    assert diff(long_runs("totals", mode), nudged, "--tolerance", "1e-4")["verdict"] == "incomplete"


def test_a_number_that_nothing_reads_counts_in_a_step_without_ops(long_runs):
    report = diff(long_runs("good", "full"), long_runs("unread", "kept"))
    assert (report["verdict"], report["first_step"]) == ("diverged", FAULT_STEP)


def test_ignore_is_not_applied_to_what_has_no_ops(long_runs):
    report = diff(long_runs("good", "kept"), long_runs("spike", "kept"), "--ignore", "aten::mse*")
    assert report["verdict"] == "incomplete"


@pytest.mark.parametrize("mode", ["kept", "steps"])
def test_the_one_bad_rank_is_named_with_its_step(long_runs, mode):
    report = json.loads(
        opsum("diff", "--ranks", long_runs("one_rank", mode), "--json", status=1).stdout
    )
    assert (report["first"]["rank"], report["first"]["step"]) == (1, FAULT_STEP)
    assert (
        "rank 1 differs" in opsum("diff", "--ranks", long_runs("one_rank", mode), status=1).stdout
    )
    opsum("diff", "--ranks", long_runs("ranks", mode))
    first = diff(long_runs("ranks", mode), long_runs("one_rank", mode))["steps"]["first"]
    assert (first["rank"], first["step"]) == (1, FAULT_STEP)


def test_work_that_is_split_otherwise_is_not_called_close_unseen(long_runs):
    report = diff(long_runs("good", "kept"), long_runs("one_rank", "kept"), "--tolerance", "auto")
    assert report["verdict"] == "incomplete"


@pytest.mark.parametrize("mode", ["full", "kept", "steps"])
def test_show_finds_the_spike_and_its_first_module(long_runs, mode):
    (spike,) = show(long_runs("spike", mode))["spikes"]
    assert (spike["step"], spike["in"], spike["module"]) == (FAULT_STEP, "loss", "3")
    assert spike["value"] == long_runs.results("spike", mode)["losses"][FAULT_STEP]
    assert mode == "steps" or spike["op"]["uid"] == "40/mse_loss#0"
    assert "A spike in step 40" in opsum("show", long_runs("spike", mode)).stdout
    assert show(long_runs("good", mode))["spikes"] == []


def test_a_long_healthy_run_has_no_spike(long_runs):
    assert show(long_runs(900, "kept"))["spike_count"] == 0


def test_the_advice_records_the_step_and_leads_to_the_op(long_runs, tmp_path):
    advice = diff(long_runs("good", "steps"), long_runs("spike", "steps"))["next"][0]["commands"]
    words = shlex.split(advice[1])
    assert words[:7] == ["opsum", "record", "-o", "b-step.db", "--steps", "40", "--"]
    trace = tmp_path / "b.db"
    record(trace, TORCH2, LONG_RUN, "spike", flags=["--steps", "58-,3,40,7-9,8"], env=SETTINGS)
    assert column(trace, STEPS) == [3, 7, 8, 9, 40, 58, 59, 60]
    assert column(trace, "select value from meta where key = 'steps'") == ["3-3,7-9,40-40,58-"]
    assert (
        diff(long_runs("good", "full"), trace, "--offset", "0")["first"]["b"]["uid"]
        == "40/mse_loss#0"
    )


def test_workers_keep_only_their_last_ops(tmp_path):
    trace = tmp_path / "a.db"
    arguments = ("good", "--steps", 400, "--workers", 1)
    record(trace, TORCH2, LONG_RUN, *arguments, flags=["--keep-steps", 2], env=SETTINGS)
    sql = """select count(*) from ops o join processes p on p.id = process_id
        where origin = 'fork' and name = 'aten::mul'"""
    assert 0 < column(trace, sql)[0] < 200


def test_the_last_steps_are_whole_after_sigkill(long_runs, tmp_path):
    moments = random.Random(0)
    sql = "select step, count(*) from ops where finished and step > 0 and step % 50 != 7 group by 1"
    ops_a_step = dict(query(long_runs("good", "full"), sql))[10]
    for index in range(2):
        trace = tmp_path / f"{index}.db"
        job = [TORCH2, LONG_RUN, "good", "--steps", "100000", "--progress"]
        command = [OPSUM, "record", "-o", trace, "--keep-steps", "5", "--", *job]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, env=ENVIRONMENT, start_new_session=True
        ) as recorder:
            for _ in range(moments.randrange(20, 300)):
                last = int(recorder.stdout.readline())
            time.sleep(moments.random() / 200)
            os.killpg(recorder.pid, signal.SIGKILL)
            last = max([last, *map(int, recorder.stdout.read().split())])
        opsum("show", trace)
        counts = dict(query(trace, sql))
        whole = [step for step in range(last - 3, last + 1) if step % 50 != 7]
        assert [counts.get(step) for step in whole] == [ops_a_step] * len(whole)
        assert column(trace, "select count(*) from step_summaries")[0] >= last
        report = diff(long_runs(900, "kept"), trace)
        assert (report["verdict"], report["steps"]["differing"]) == ("incomplete", 0)


def test_detail_steps_on_an_old_pytorch(tmp_path):
    job = script(
        tmp_path / "job.py",
        """
        import torch
        model = torch.nn.Linear(2, 1, bias=False)
        optimizer = torch.optim.SGD(model.parameters(), 1)
        for step in range(3):
            model(torch.ones(2)).sum().backward()
            optimizer.step()
        print(torch.full((), 7.0).item(), torch.full((2,), 8.0).numpy())
        """,
    )
    record(tmp_path / "a.db", TORCH1, job, flags=["--detail", "steps"])
    assert column(
        tmp_path / "a.db", "select mean from tensors where parameter = 'weight.grad'"
    ) == [1, 2, 3]
    assert column(tmp_path / "a.db", "select mean from host_reads") == [7, 8]


def test_detail_steps_on_paddle(tmp_path):
    job = script(
        tmp_path / "job.py",
        """
        import paddle
        zeros = paddle.ParamAttr(initializer=paddle.nn.initializer.Constant(0))
        model = paddle.nn.Linear(2, 1, weight_attr=zeros, bias_attr=False)
        optimizer = paddle.optimizer.SGD(1.0, parameters=model.parameters())
        for step in range(1, 4):
            loss = model(paddle.full([1, 2], float(step))).sum()
            loss.backward()
            optimizer.step()
            optimizer.clear_grad()
            loss.item()
        """,
    )
    record(tmp_path / "a.db", PADDLE, job, flags=["--detail", "steps"])
    means = "select mean from tensors where parameter = ?"
    assert column(tmp_path / "a.db", means, "weight.grad") == [1, 2, 3]
    assert column(tmp_path / "a.db", means, "weight") == [-1, -3, -6]
    assert column(tmp_path / "a.db", "select mean from host_reads") == [0, -4, -18]


@pytest.mark.parametrize(
    "flags, hint",
    [
        ("--steps 3,", "as in 3 or 3,7-9,100-"),
        ("--steps 9-7", "rising"),
        ("--keep-steps 0", "1 or more"),
        ("--detail all", "ops or steps"),
        ("--stop", "add --against RUN"),
        ("--detail steps --capture-nan", "records no ops"),
        ("--against missing.db", "missing.db"),
    ],
)
def test_bad_options_are_refused_before_the_job_runs(tmp_path, flags, hint):
    result = record("a.db", "touch", "ran", flags=flags.split(), status=125, cwd=tmp_path)
    assert hint in result.stderr
    assert list(tmp_path.iterdir()) == []
