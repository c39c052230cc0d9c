"""diff raises no false alarm, and its distances are near the truth."""

import json
import os
import re
from collections import defaultdict

import numpy as np
from harness import SOURCE, TORCH2, diff, opsum, query, record, script
from traces import JOBS, ONE_THREAD

# OPSUM_TEST_FULL=1 runs every OpInfo, and ResNet-18 at the size of examples/train.py.
FULL = bool(os.environ.get("OPSUM_TEST_FULL"))


def compare_under_other_garbage(folder, *command):
    for name, garbage in ("a.db", 85), ("b.db", 170):
        env = {**ONE_THREAD, "MALLOC_PERTURB_": garbage, "PYTHONHASHSEED": 0}
        record(folder / name, *command, env=env)
    report = diff(folder / "a.db", folder / "b.db", "--all")
    assert [(birth["cause"], (birth["a"] or birth["b"])["uid"]) for birth in report["all"]] == []
    assert (report["verdict"], report["only_in_a"], report["only_in_b"]) == ("same", 0, 0)
    return report["compared"]


def test_recurrent_dropout_attention_and_norm_models_do_not_diverge(tmp_path, python):
    assert compare_under_other_garbage(tmp_path, python, JOBS / "sweep.py", "models") > 3000


def test_opinfo_samples_do_not_diverge(tmp_path):
    share = (1, 10) if FULL else (2, 2)
    assert compare_under_other_garbage(tmp_path, TORCH2, JOBS / "sweep.py", "opinfo", *share) > 3000


def captured_outputs(trace, uid):
    pieces = defaultdict(bytes)
    for position, data in query(
        trace,
        """select position, data from operand_rows o join piece_rows p on p.operand_id = o.id
           where is_output and dtype = 'float32' and op_id = (select id from ops where uid = ?)
           order by position, start""",
        uid,
    ):
        pieces[position] += data
    return {
        position: np.frombuffer(data, np.float32).astype(float) for position, data in pieces.items()
    }


def test_distances_between_instruction_sets_are_near_the_truth(tmp_path):
    batch, side = (16, 128) if FULL else (8, 64)
    job = script(
        tmp_path / "job.py",
        f"""
        import torch, train
        torch.manual_seed(0)
        model = train.resnet18()
        images, labels = torch.randn({batch}, 3, {side}, {side}), torch.randint(10, ({batch},))
        torch.nn.functional.cross_entropy(model(images), labels).backward()
        """,
    )
    a, b = tmp_path / "a.db", tmp_path / "b.db"
    for trace, isa in (a, "AVX2"), (b, "SSE41"):
        env = {
            **ONE_THREAD,
            "ONEDNN_MAX_CPU_ISA": isa,
            "PYTHONPATH": SOURCE / "examples",
            "PYTHONDONTWRITEBYTECODE": 1,
        }
        record(trace, TORCH2, job, flags=["--capture", "aten::*", "--capture-limit", "4G"], env=env)
    text = opsum("diff", a, b, "--html", tmp_path / "report.html", status=1).stdout
    page = json.loads(
        re.search(r'application/json">(.*?)</script>', (tmp_path / "report.html").read_text())[1]
    )
    ratios, truths = [], {}
    for row in page["chart"]["rows"]:
        of_a, of_b = captured_outputs(a, row["uid"]), captured_outputs(b, row["uid"])
        for position, values in of_a.items():
            truth = np.linalg.norm(values - of_b[position]) / (np.linalg.norm(values) or 1)
            truths[row["uid"]] = max(truth, truths.get(row["uid"], 0))
            if row["outputs"][position][2] > 2**-24 * 1.001:
                ratios.append(row["outputs"][position][2] / truth)
    a.unlink()
    b.unlink()
    print(len(ratios), "estimates over the truth:", np.percentile(ratios, [0, 1, 50, 99, 100]))
    assert len(ratios) > 200
    assert np.mean(np.abs(np.log(ratios)) < np.log(2.5)) >= 0.98
    first = page["diff"]["first"]
    assert (first["a"]["uid"], first["inner"]["a"]["name"]) == ("0/convolution#0", "convolution")
    assert "rounding-sized" in text
    if max(truths.values()) > 1e-3:  # whether a ReLU gate flips depends on the CPU
        flipped = next(uid for uid, truth in truths.items() if truth > 3e-4)
        assert flipped in [amplifier["a"]["uid"] for amplifier in page["diff"]["amplifiers"]]
