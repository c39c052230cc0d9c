"""The reference against independent oracles, on traces that are written here."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from call_trace import copied_outputs, problems, verify, write_calls
from harness import BUILD, SOURCE, run
from oracles import FAMILIES, calls_of

cached_calls = cache(calls_of)


def supported_table():
    return run(BUILD / "tests/list_ops").stdout


def name_in_table(call):
    if call.layer == "onnxruntime":
        return f"{call.impl.split(':')[0]}.{call.name}".removeprefix("ai.onnx.")
    return re.sub(r"^aten::(_foreach_)?|(?<!_)_$", "", call.name)


def with_small_error(array):
    """One element is off by a thousandth of the largest, or by the least that its type can be."""
    wrong = array.copy().reshape(-1)
    if array.dtype.kind in "biu":
        wrong[-1] ^= True
        return wrong.reshape(array.shape)
    sizes = np.nan_to_num(abs(wrong.astype("complex128")), nan=0, posinf=0)
    place = sizes.argmax()
    if not sizes[place]:
        wrong[place] = 1e-3
    elif array.itemsize <= 2:
        wrong.view(f"u{array.itemsize}")[place] -= 1
    else:
        wrong[place] *= 1.001
    return wrong.reshape(array.shape)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_reference_agrees_with_its_oracle(family, tmp_path):
    calls = cached_calls(family)
    report = verify(write_calls(tmp_path / "right.db", calls))
    assert not problems(report), "\n".join(problems(report))
    assert report["passed"] == len(calls)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_small_error_in_any_output_is_caught(family, tmp_path):
    calls = [
        replace(call, outputs=call.outputs | {name: with_small_error(output)})
        for call in cached_calls(family)
        for name, output in copied_outputs(call).items()
    ]
    report = verify(write_calls(tmp_path / "wrong.db", calls))
    caught = {failure["op"]["uid"] for failure in report["failures"]}
    missed = [(call.name, call.attrs) for i, call in enumerate(calls) if f"0/op#{i}" not in caught]
    assert missed == []


def test_every_op_of_the_table_has_an_oracle():
    """test_real_kernels.py has those of PyTorch and Paddle."""
    tried = {
        (call.layer, name_in_table(call)) for family in FAMILIES for call in cached_calls(family)
    }
    listed = {
        (line.split()[1], name)
        for line in supported_table().splitlines()
        for name in re.findall("`(.*?)`", line)
        if line.split()[1] in ("onednn", "onnxruntime", "tensorflow")
    }
    assert len(listed) > 300
    assert listed - tried == set()


def test_the_docs_list_the_ops_of_the_table():
    page = (SOURCE / "docs/supported-ops.md").read_text()
    assert f"\n\n{supported_table()}\n" in page, "paste in what build/tests/list_ops prints"
