"""`opsum show` and `opsum repeat`."""

import json
import re
import shlex
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, TORCH1, TORCH2, column, opsum, query, record, script
from traces import editing


def show(trace, *arguments):
    opsum("show", trace, *arguments)
    return json.loads(opsum("show", trace, *arguments, "--json").stdout)


def test_the_summary_agrees_with_the_views(recordings):
    trace = recordings.train("gpt")
    summary = show(trace)
    assert [summary["ops"]] == column(trace, "select count(*) from ops")
    assert [summary["tensors"]] == column(trace, "select count(*) from tensors")
    counts = {name["name"]: name["count"] for name in summary["names"]}
    assert counts == dict(query(trace, "select name, count(*) from ops group by 1"))
    assert summary["with_nan"] == 0 < summary["with_inf"]


def test_the_summary_prints_the_version_of_a_layer(tmp_path):
    record(tmp_path / "run.db", BUILD / "examples/onednn/train", env={"OMP_NUM_THREADS": 1})
    header = Path("/usr/include/oneapi/dnnl/dnnl_version.h")
    version = ".".join(re.findall(r"#define DNNL_VERSION_[A-Z]{5} +(\d+)", header.read_text()))
    lines = opsum("show", tmp_path / "run.db").stdout.splitlines()
    assert ["onednn", version] in [line.split() for line in lines]


def test_the_summary_points_at_the_costliest_tensors(recordings):
    costs = show(recordings.train("gpt"))["costliest"]
    assert [cost["bytes"] for cost in costs] == sorted((c["bytes"] for c in costs), reverse=True)
    rows, columns = costs[0]["shape"]
    assert costs[0]["bytes"] == 4 * rows * columns * costs[0]["count"]


def test_each_kind_of_uid_leads_to_the_others(recordings):
    trace = recordings.train("gpt")
    op = show(trace, "1/gelu#2")
    assert (op["kind"], op["module"], op["outputs"][0]["shape"]) == (
        "op",
        "blocks.2",
        [8, 128, 1536],
    )
    assert op["source"].startswith("hidden = F.gelu(")
    tensor = show(trace, op["inputs"][0]["tensor"]["uid"])
    assert (tensor["kind"], tensor["producer"]["module"]) == ("tensor", "blocks.2.up")
    assert [reader["name"] for reader in tensor["readers"]] == ["aten::gelu", "aten::gelu_backward"]
    assert show(trace, "1/gelu#2.in0") == tensor
    assert [inner["uid"] for inner in show(trace, op["api"])["ops"]] == ["1/gelu#2"]
    node = show(trace, op["grad_nodes"][0])
    assert (node["name"], node["forward_op"]["uid"]) == ("GeluBackward0", "1/gelu#2")
    assert [inner["name"] for inner in node["ops"]] == ["aten::gelu_backward"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["9/gelu#2"],
        ["1/gelu#2.7"],
        ["gelu"],
        ["1/#"],
        ["--rank", "3"],
        ["--process", "x"],
        ["1/gelu#2", "--nan"],
    ],
)
def test_what_is_not_there_gets_one_line(recordings, arguments):
    result = opsum("show", recordings.train("gpt"), *arguments, status=2)
    assert (len(result.stderr.splitlines()), result.stdout) == (1, "")


def names(ops):
    return [op["name"].removeprefix("aten::") for op in ops]


def test_a_nan_is_followed_from_its_maker_to_the_loss(recordings):
    found = show(recordings.train("mlp", "nan", 3), "--nan")
    assert (found["first"]["uid"], found["origin"], found["reaches"]) == ("2/log#0", "op", "loss")
    assert names(found["path"]) == ["log", "_log_softmax", "nll_loss_forward"]


def test_a_deliberate_mask_is_not_the_answer(recordings):
    for trace in recordings.train("gpt"), recordings.variant("masks")[0]:
        found = show(trace, "--nan")
        assert found["first"] is None and found["masks"] > 0


def test_finding_no_nan_comes_with_what_was_not_searched(recordings, tmp_path):
    with editing(recordings.train("mlp", "nan", 3), tmp_path / "run.db") as trace:
        blinded = trace.execute(
            "update tensor_rows set md5 = null where kind = 0 and nan_count + inf_count > 0"
        ).rowcount
        trace.execute("insert into notice_rows values (null, 'lost', 3, 'the disk was full')")
    text = opsum("show", tmp_path / "run.db", "--nan").stdout
    assert f"(no digest): {blinded} outputs" in text and "the disk was full" in text


def test_a_wholly_masked_row_is_blamed_where_it_turns_into_nan(recordings):
    found = show(recordings.variant("masks")[1], "--nan")
    assert (found["first"]["name"], found["origin"]) == ("aten::_softmax", "mask")


def test_the_nan_that_reaches_the_loss_comes_before_harmless_ones(recordings):
    found = show(recordings.variant("nan_after_harmless_ones")[1], "--nan")
    assert (names(found["path"]), found["earlier_harmless"]) == (["sqrt", "mul", "sum"], 2)


def test_nans_in_the_data_and_in_a_gradient_are_told_apart(recordings):
    data, gradient = (show(trace, "--nan") for trace in recordings.variant("nan_in_gradient"))
    assert (data["origin"], data["tensor"]["nan_count"], data["reaches"]) == ("outside", 1, "loss")
    assert "SqrtBackward" in gradient["first"]["grad_node"]
    assert gradient["reaches"] == "weights"


def repeat(*arguments, status, **options):
    return json.loads(opsum("repeat", "--json", *arguments, status=status, **options).stdout)


def test_repeat_finds_a_race(tmp_path):
    """Threads collide only if both have a core, so a busy machine may need another try."""
    command = (
        "-o",
        tmp_path,
        "--force",
        "--",
        TORCH2,
        SOURCE / "tests/cases/index_grad_race.py",
    )
    report = next(r for _ in range(10) if (r := repeat(*command, status=None))["ops"])
    ((cause, op),) = [(origin["cause"], origin["a"]) for origin in report["ops"]]
    assert (cause, op["phase"]) == ("op", "backward") and "index_put" in op["name"]
    text = opsum("diff", tmp_path / "run-1.db", tmp_path / "run-2.db", status=1).stdout
    assert "opsum repeat" in text and "variables are equal" in text


def test_repeat_names_each_varying_op_once_and_passes_options_on(tmp_path):
    job = script(
        tmp_path / "job.py",
        """
        import os, torch
        for _ in range(3):
            torch.rand(4).exp().sum()
        torch.tensor([float(os.getpid())]).sqrt().sum()
        print("done")
        """,
    )
    report = repeat("-n", 3, "-o", tmp_path / "runs", "--hash", "md5", "--", TORCH2, job, status=1)
    found = [(item["cause"], item["a"]["name"], item["times"]) for item in report["ops"]]
    assert found == [("random", "aten::rand", 6), ("outside", "aten::sqrt", 2)]
    assert column(tmp_path / "runs/run-3.db", "select value from meta where key = 'hash'") == [
        "md5"
    ]
    assert "--force" in opsum("repeat", "-o", tmp_path / "runs", "--", "true", status=2).stderr


def test_repeat_leaves_nothing_behind_when_all_is_the_same(tmp_path):
    job = "import torch; print(torch.ones(3).sum().item())"
    result = opsum("repeat", "--precision", 3, "--", TORCH2, "-c", job, env={"TMPDIR": tmp_path})
    assert result.stdout.startswith("3.0\n3.0\nsame") and "rounded values" in result.stdout
    assert not list(tmp_path.glob("opsum-repeat*"))


@pytest.mark.parametrize(
    "arguments",
    [[], ["-n", "1", "true"], ["--hash", "crc", "true"], ["--", "no-such-program"], ["true"]],
)
def test_repeat_without_ops_to_compare_is_an_error(tmp_path, arguments):
    assert opsum("repeat", *arguments, status=2, env={"TMPDIR": tmp_path}).stdout == ""


def test_ops_that_touch_a_few_rows_of_a_large_tensor_get_an_option_that_spares_it(tmp_path):
    job = script(
        tmp_path / "job.py",
        """
        import torch
        cache, weight = torch.zeros(2048, 1024), torch.nn.Parameter(torch.ones(1024))
        optimizer = torch.optim.SGD([weight], 0.1)
        for step in range(12):
            cache.index_copy_(0, torch.tensor([step]), torch.ones(1, 1024))
            optimizer.step()
            (cache[torch.arange(8) + step] @ weight).sum().backward()
        """,
    )
    record(tmp_path / "a.db", TORCH1, job)
    before = show(tmp_path / "a.db")
    words = shlex.split(before["next"][0]["commands"][0])
    assert words[2:5] == ["--inputs", "touched", "--"]
    opsum(*words[1:], cwd=tmp_path)
    after = show(tmp_path / "run.db")
    assert after["next"] == [] and after["hashed_bytes"] < before["hashed_bytes"] / 5


@pytest.mark.parametrize("call", ["put_(index, row[:, 0])", "index_copy(0, index, row)"])
def test_such_an_op_that_the_option_does_not_know_is_to_be_skipped(call, tmp_path):
    job = script(
        tmp_path / "job.py",
        f"""
        import torch
        cache, row, index = torch.zeros(2048, 1024), torch.ones(1, 1024), torch.tensor([3])
        for step in range(12):
            cache.{call}
        """,
    )
    record(tmp_path / "a.db", TORCH1, job)
    words = shlex.split(show(tmp_path / "a.db")["next"][0]["commands"][0])
    assert words[2:5] == ["--skip", f"aten::{call.partition('(')[0]}", "--"]
    opsum(*words[1:], cwd=tmp_path)
    assert show(tmp_path / "run.db")["next"] == []
