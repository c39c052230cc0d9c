"""Each export is read back by a tool that is not opsum's."""

import csv
import hashlib
import io
import json
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest
from harness import TORCH2, column, opsum, query, record, run, script

HOSTILE = '=SUM(A1) "quoted" <b>&lt;</b> \\N \x1b[31m é'
SHOWN = HOSTILE.replace("\x1b", "\\x1b")


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    job = script(
        folder / "job é.py",
        f"""
        import threading
        import torch
        model = torch.nn.Sequential()
        model.add_module({HOSTILE!r}, torch.nn.Linear(3, 4))
        model.add_module("act", torch.nn.Tanh())
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for step in range(2):
            model(torch.arange(6.0).reshape(2, 3)).sum().backward()
            optimizer.step()
        thread = threading.Thread(target=lambda: torch.ones(2).bfloat16().neg())
        thread.start()
        thread.join()
        """,
    )
    flags = ["--hash", "md5", "--capture", "aten::addmm", "--capture", "aten::neg"]
    record(folder / "run.db", TORCH2, job, flags=flags, env={"RANK": 3})
    return folder / "run.db"


def export(trace, to, *flags):
    text = opsum("export", trace, "--to", to, *flags).stdout
    assert "\x1b" not in text
    return text


def test_perfetto_has_every_op_on_its_rank_and_thread(trace):
    events = json.loads(export(trace, "perfetto"))["traceEvents"]
    assert {event["ph"] for event in events} == {"M", "X"}
    tracks = {(e["name"], e["tid"]): e["args"]["name"] for e in events if e["ph"] == "M"}
    slices = {event["args"]["uid"]: event for event in events if event["ph"] == "X"}
    ops = query(trace, "SELECT uid, name, thread, start_ns, duration_ns FROM ops")
    assert len(slices) == len(ops)
    for uid, name, thread, start, duration in ops:
        event = slices[uid]
        assert (event["name"], event["ts"], event["dur"]) == (name, start / 1000, duration / 1000)
        assert tracks["thread_name", event["tid"]] == ("thread 1" if thread else "main thread")
        assert tracks["process_name", event["pid"]].startswith("rank 3: ")
    assert slices["1/addmm#0"]["args"]["module"] == HOSTILE


def test_graphviz_draws_a_steps_forward_and_backward_graph(trace):
    text = export(trace, "dot", "--step", 1)
    graph = json.loads(run("dot", "-Tjson0", input=text).stdout)
    uids = [node["label"].split("\\n")[0] for node in graph["objects"]]
    edges = {(uids[e["tail"]], uids[e["head"]], e.get("style")) for e in graph["edges"]}
    assert ("1/addmm#0", "1/tanh#0", None) in edges
    assert ("1/tanh#0", "1/tanh_backward#0", "dashed") in edges
    picture = ElementTree.fromstring(run("dot", "-Tsvg", input=text).stdout)
    assert SHOWN in {element.text for element in picture.iter()}


def test_csv_has_each_output_and_no_formula(trace):
    rows = list(csv.DictReader(io.StringIO(export(trace, "csv"))))
    outputs = query(trace, "SELECT uid, md5, mean FROM tensors WHERE op_id AND md5 IS NOT NULL")
    assert sorted(outputs) == sorted(
        (f"{row['uid']}.{row['output']}", row["md5"], float(row["mean"]))
        for row in rows
        if row["md5"]
    )
    assert {row["uid"] for row in rows} == set(column(trace, "SELECT uid FROM ops"))
    assert "'" + SHOWN in {row["module"] for row in rows}


def test_numpy_reads_the_captured_tensors(trace, tmp_path):
    folder = tmp_path / "new/tensors"
    export(trace, "npy", "-o", folder)
    bias, x, weights, y = (
        np.load(folder / f"1_addmm#0.{part}.npy") for part in ["in0", "in1", "in2", "0"]
    )
    np.testing.assert_array_equal(x, np.arange(6).reshape(2, 3))
    np.testing.assert_allclose(y, bias + x @ weights, atol=1e-5)
    digests = column(trace, "SELECT md5 FROM tensors WHERE uid = '1/addmm#0.0'")
    assert digests == [hashlib.md5(y.tobytes()).hexdigest()]
    [negated] = folder.glob("*neg*.0.npy")
    assert np.load(negated).tolist() == [-1, -1]


def test_a_bug_report_holds_nothing_of_the_jobs_command_line(trace, tmp_path):
    opsum("repro", trace, "0/addmm#0", "-o", tmp_path / "bug")
    text = (tmp_path / "bug/op.json").read_text()
    assert json.loads(text)["environment"]["torch"] and trace.parent.name not in text


def test_a_file_equals_standard_output(trace, tmp_path):
    export(trace, "csv", "-o", tmp_path / "ops.csv")
    assert (tmp_path / "ops.csv").read_text() == export(trace, "csv")
    assert [path.name for path in tmp_path.iterdir()] == ["ops.csv"]


@pytest.mark.parametrize(
    "flags, cause",
    [
        ([], "a format"),
        (["--to", "svg"], "no format 'svg'"),
        (["--to", "npy"], "-o"),
        (["--to", "dot", "--step", "9"], "no ops"),
        (["--to", "dot", "--step", "-2"], "whole number"),
        (["--to", "csv", "--rank", "0"], "no ops"),
        (["--to", "csv", "-o", "/no/such/folder/ops.csv"], "cannot write"),
        (["--to", "csv", "-o", "/dev/full"], "cannot write"),
        (["--to", "paddle-md5"], "--capture"),
    ],
)
def test_a_bad_request_gets_one_line(trace, flags, cause):
    result = opsum("export", trace, *flags, status=2)
    assert cause in result.stderr
    assert result.stderr.count("\n") == 1


def test_a_trace_is_never_overwritten(trace):
    before = trace.read_bytes()
    opsum("export", trace, "--to", "csv", "-o", trace, status=2)
    assert trace.read_bytes() == before
