"""What a check may and may not conclude, and how `verify` and `repro` answer bad input."""

import json
import resource
import sqlite3
from contextlib import closing
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
from call_trace import Call, spoilt_calls, verify, write_calls
from harness import opsum
from oracles import FAMILIES, calls_of

X = np.array([0.5, -1.25, 3.0], "float32")
RANDOM_TRAIT = 4


def negation(x=X, **changes):
    return replace(Call("aten::neg", {"self": x}, {"result": -x}), **changes)


@pytest.fixture
def check(tmp_path):
    numbers = iter(range(99))
    return lambda *calls: verify(write_calls(tmp_path / f"{next(numbers)}.db", calls))


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (negation(name="aten::hash_tensor"), "lacks this op"),
        (negation(name="mine::neg"), "lacks this op"),
        (negation(attrs={"twice": True}), "argument 'twice'"),
        (negation(inputs={"self": X, "extra": X}), "input 'extra'"),
        (negation(inputs={}, outputs={"result": X[0]}), "argument 'self'"),
        (negation(outputs={"result": -X, "more": X}), "output 'more'"),
        (Call("aten::add", {"self": X, "other": X[:2]}, {"result": X}), "shapes"),
        (negation(attrs={"halved": True}, outputs={"result": -X[:1]}), "argument 'halved'"),
        (negation(name="aten::gelu", attrs={"approximate": "cubic"}), "approximate=cubic"),
        (negation(np.array([2**53 + 1])), "too large"),
        (negation(X.reshape([1] * 8 + [3])), "8 dims"),
        (
            Call(
                "aten::_to_copy",
                {"self": X * np.nan},
                {"result": np.zeros(3, "int32")},
                {"dtype": "int32"},
            ),
            "no one right",
        ),
        (
            Call("aten::take", {"self": X, "index": np.array([7])}, {"result": X[:1]}),
            "no one right",
        ),
        (
            Call("aten::eq", {"self": np.uint8([255])}, {"result": [True]}, {"other": -1}),
            "no one right",
        ),
        (
            Call("aten::mul", {"self": np.int64([2**60]), "other": np.int64([1])}, {"result": [0]}),
            "too large",
        ),
        (
            Call("aten::view_copy", {"self": X}, {"result": X.view("int32")}, {"dtype": "int32"}),
            "dtype=int32",
        ),
        (
            Call("pow", {"x": np.int32([4])}, {"out": np.int32([1])}, {"y": 0.5}, "paddle"),
            "no one right",
        ),
        (Call("sum", {"src[0]": X}, {"dst": X}, layer="onednn"), "scales"),
        (Call("reorder", {"src": X}, {"dst": X}, {"partial": True}, "onednn"), "'partial'"),
    ],
)
def test_what_was_not_computed_is_never_passed(call, reason, check):
    report = check(call)
    assert report["verdict"] == "unsupported"
    assert reason in report["unsupported_ops"][0]["reason"]


@pytest.mark.parametrize(
    ("given", "got"), [(1, np.nan), (np.nan, 1), (np.inf, np.inf), (1, -np.inf)]
)
def test_a_nan_or_infinity_on_one_side_fails(given, got, check):
    call = Call("aten::neg", {"self": np.float32([given])}, {"result": np.float32([got])})
    assert check(call)["failures"][0]["error"] == "inf"


def cast_to_integers(got):
    x = np.float32([-np.inf, 2.5, np.nan, 7])
    return Call("aten::_to_copy", {"self": x}, {"result": np.int64(got)}, {"dtype": "int64"})


def test_integers_without_a_right_value_are_left_out_and_counted(tmp_path):
    sums = {"self": np.int64([-(2**63), 4])}, {"result": np.int64([0, 5])}, {"other": 1}
    calls = [cast_to_integers([9, 2, -9, 7]), Call("aten::add", *sums), negation()]
    trace = write_calls(tmp_path / "run.db", calls)
    report = verify(trace)
    assert (report["passed"], report["partial"], report["unsupported"]) == (3, 2, 0)
    assert [each["reason"].split(",")[0] for each in report["partial_ops"]] == [
        "2 of 4 values were not checked",
        "1 of 2 values were not checked",
    ]
    assert "3 passed (2 only in part)" in opsum("verify", trace, "--strict", status=1).stdout


def test_a_wrong_integer_beside_those_that_are_left_out_fails(check):
    assert check(cast_to_integers([9, 3, -9, 7]))["failures"][0]["element"] == "result[1]"


def test_an_output_of_which_nothing_is_left_is_unsupported(check):
    lists = {"self[0]": np.int64([4]), "self[1]": np.int64([2**60])}
    negated = Call("aten::_foreach_neg_", lists, {name: -x for name, x in lists.items()})
    to_floats = {"self": np.int64([4, 2**60])}, {"result": np.float32([4, 0])}, {"dtype": "float32"}
    assert check(negated, Call("aten::_to_copy", *to_floats))["unsupported"] == 2


def test_a_garbage_index_is_not_left_out(check):
    outputs = {"values": np.float32([0.5, 0.5, 3]), "indices": np.int64([0, 0, 2**60])}
    assert check(Call("aten::cummax", {"self": X}, outputs, {"dim": 0}))["passed"] == 0


def test_a_result_too_large_for_its_type_must_be_infinite(check):
    x = np.float16([300])
    calls = [
        Call("aten::mul", {"self": x, "other": x}, {"result": np.float16([y])})
        for y in (np.inf, 65504)
    ]
    assert [failure["got"] for failure in check(*calls)["failures"]] == [65504]


def test_a_cast_that_truncates_instead_of_rounding_fails(check):
    x = np.float32([1.007])
    truncated = (x.view("uint32") >> 16).astype("uint16").view(ml_dtypes.bfloat16)
    call = Call("aten::_to_copy", {"self": x}, {"result": truncated}, {"dtype": "bfloat16"})
    assert check(call)["failures"][0]["got"] == 1


def test_a_nan_at_a_gate_may_take_either_branch(check):
    inputs = {"grad_output": np.float32([5, 5, 5]), "self": np.float32([np.nan, np.nan, 9])}
    limits = {"min_val": 0, "max_val": 6}
    results = [{"result": np.float32([0, 5, last])} for last in (0, 5)]
    report = check(*(Call("aten::hardtanh_backward", inputs, each, limits) for each in results))
    assert [failure["element"] for failure in report["failures"]] == ["result[2]"]
    assert report["passed"] == 1


def test_of_equal_maxima_the_first_is_right(check):
    ties = {"self": np.float32([1, 7, 7])}
    report = check(*(Call("aten::argmax", ties, {"result": np.int64(i)}) for i in (1, 2)))
    assert [failure["got"] for failure in report["failures"]] == [2]


def test_any_of_the_values_written_to_one_place_is_right(check):
    inputs = {"self": X, "indices[0]": np.array([0, 0]), "values": np.float32([7, 9])}
    results = [{"result": np.float32([first, *X[1:]])} for first in (7, 8, 9)]
    report = check(
        *(Call("aten::index_put", inputs, each, {"accumulate": False}) for each in results)
    )
    assert [failure["got"] for failure in report["failures"]] == [8]


def test_sums_pass_in_any_order_but_not_in_a_narrower_type(check):
    random = np.random.RandomState(1)
    calls, wrong = [], []
    for count in (3, 100, 3000, 100_000):
        for x in (random.randn(count), random.rand(count), np.sort(random.randn(count))):
            x = x.astype("float32")
            for total in (x.sum(), x.cumsum()[-1], x[::-1].cumsum()[-1]):
                calls.append(Call("aten::sum", {"self": x}, {"result": total}))
        x = random.rand(count).astype("float32")
        wrong.append(
            Call("aten::sum", {"self": x}, {"result": np.float32(np.float16(x).cumsum()[-1])})
        )
    assert check(*calls)["passed"] == len(calls)
    assert check(*wrong)["failed"] == len(wrong)


def test_logaddexp_may_round_one_plus_its_exponential(check):
    x, y = np.random.RandomState(4).normal(0, 4, (2, 2000)).astype("float32")
    largest = np.maximum(x, y)
    result = largest + np.log(np.exp(x - largest) + np.exp(y - largest))
    assert check(Call("aten::logaddexp", {"self": x, "other": y}, {"result": result}))["passed"]


def in_bfloat16(x):
    return np.asarray(x, "float32").astype(ml_dtypes.bfloat16)


def test_running_statistics_may_be_updated_in_the_narrow_type(check):
    x, old = np.split(in_bfloat16(np.random.RandomState(5).rand(3, 2000)), [2])
    old, momentum = old[0], in_bfloat16(0.37)
    wide = x.astype("float32")
    batch = {"running_mean": wide.mean(0), "running_var": wide.var(0, ddof=1)}
    after = {
        name: in_bfloat16(1 - momentum) * old + momentum * in_bfloat16(value)
        for name, value in batch.items()
    }
    inputs = {"input": x, "running_mean": old, "running_var": old}
    attrs = {"training": True, "momentum": 0.37, "eps": 1e-5}
    scale = 1 / np.sqrt(wide.var(0) + 1e-5)
    outputs = {"result0": in_bfloat16((wide - wide.mean(0)) * scale)}
    outputs |= {"result1": wide.mean(0), "result2": scale}
    assert check(Call("aten::native_batch_norm", inputs, outputs | after, attrs))["passed"]


def test_a_norm_may_store_its_squares_and_their_sum_in_the_narrow_type_but_not_add_in_it(check):
    x = in_bfloat16(np.random.RandomState(6).rand(200, 300))
    sums = in_bfloat16((x * x).astype("float32").sum(0)), (x * x).cumsum(0)[-1]
    attrs = {"ord": 2, "dim": [0]}
    calls = [
        Call("aten::linalg_vector_norm", {"self": x}, {"result": np.sqrt(total)}, attrs)
        for total in sums
    ]
    assert [failure["op"]["uid"] for failure in check(*calls)["failures"]] == ["0/op#1"]


def test_a_float32_constant_in_a_float64_kernel_fails(check):
    inputs = {"grad_output": np.float64([1]), "self": np.float64([0])}
    sixths = [{"result": np.float64([sixth])} for sixth in (1 / 6, np.float32(1 / 6))]
    report = check(*(Call("aten::hardsigmoid_backward", inputs, each) for each in sixths))
    assert [failure["op"]["uid"] for failure in report["failures"]] == ["0/op#1"]


def test_bounds_allow_for_conditioning(check):
    x = (np.random.RandomState(2).randn(1, 1024) * 0.05 + 300).astype("float32")
    mean = x.cumsum()[-1] / np.float32(1024)
    variances = np.square(x - mean).mean(), abs(np.square(x).mean() - mean * mean)
    attrs = {"normalized_shape": [1024], "eps": 1e-5}
    scales = [1 / np.sqrt(np.float32([[v]]) + np.float32(1e-5)) for v in variances]
    outputs = [
        {"result0": (x - mean) * scale, "result1": np.float32([[mean]]), "result2": scale}
        for scale in scales
    ]
    report = check(*(Call("aten::native_layer_norm", {"input": x}, y, attrs) for y in outputs))
    assert [failure["op"]["uid"] for failure in report["failures"]] == ["0/op#1"]


def layer_norm(x, result):
    wide = x.astype("float64")
    statistics = wide.mean(1, keepdims=True), wide.std(1, keepdims=True) ** -1
    outputs = {f"result{i}": np.float32(each) for i, each in enumerate((result, *statistics))}
    attrs = {"normalized_shape": [x.shape[1]], "eps": 0.0}
    return Call("aten::native_layer_norm", {"input": x}, outputs, attrs)


def test_a_bound_that_cannot_tell_a_result_from_zero_is_unsupported(check):
    random = np.random.RandomState(7)
    far_from_zero = np.float32(random.randn(2, 4096) * 0.05 + 3000)
    rows = np.tile(np.float32([1, -1]), (40, 5000))
    rows[:, 0] += 0.01
    one_large_row = np.concatenate([rows, abs(rows[:1])])
    sums = np.float32([0] * 40 + [10_000])
    calls = [
        layer_norm(far_from_zero, np.zeros((2, 4096))),
        Call("aten::mean", {"self": rows[0]}, {"result": np.float32(0)}),
        Call("aten::sum", {"self": one_large_row}, {"result": sums}, {"dim": [1]}),
    ]
    report = check(*calls)
    assert report["unsupported"] == len(calls)
    assert all("too wide" in each["reason"] for each in report["unsupported_ops"])


def test_zeros_and_cancellation_in_a_part_of_the_result_still_pass(check):
    x = np.random.RandomState(8).randn(4, 64)
    centred = np.float32((x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True))
    mixed = np.concatenate([centred[:1], np.float32(x)])
    calls = [
        layer_norm(centred, centred),
        Call("aten::sum", {"self": mixed}, {"result": mixed.sum(1)}, {"dim": [1]}),
        Call("aten::sum", {"self": np.float32([1, -1])}, {"result": np.float32(0)}),
    ]
    assert check(*calls)["passed"] == len(calls)


@pytest.mark.parametrize(("dtype", "large"), [("float32", 3e38), ("float64", 1.5e308)])
def test_a_sum_that_may_overflow_its_accumulator_is_unsupported(dtype, large, check):
    x = np.array([large, large, -large], dtype)
    calls = [
        Call(name, inputs, {"result": np.array(result, dtype)})
        for result in (np.inf, large)
        for name, inputs in [
            ("aten::sum", {"self": x}),
            ("aten::mean", {"self": x[:2]}),
            ("aten::dot", {"self": x, "tensor": np.ones(3, dtype)}),
        ]
    ]
    report = check(*calls)
    assert report["unsupported"] == len(calls)
    assert all("overflow" in each["reason"] for each in report["unsupported_ops"])


def test_strict_exits_1_for_what_is_unsupported(tmp_path):
    unknown = negation(name="aten::hash_tensor")
    for name, calls, plain, strict in [
        ("good", [negation()], 0, 0),
        ("mixed", [negation(), unknown], 0, 1),
        ("unknown", [unknown], 2, 1),
    ]:
        trace = write_calls(tmp_path / f"{name}.db", calls)
        opsum("verify", trace, status=plain)
        opsum("verify", trace, "--strict", status=strict)


def test_a_failure_names_its_worst_element_and_maps_the_wrong_ones(check):
    x = np.ones((2, 3, 64), "float32")
    y = -x
    y[1, 0, 62:] = -1.5, -3
    (failure,) = check(negation(x, outputs={"result": y}))["failures"]
    facts = [failure[key] for key in ("element", "got", "expected", "error", "outside", "compared")]
    assert facts == ["result[1,0,63]", -3, -1, 2, 2, 384]
    grid = np.reshape(failure["map"]["outside"], (failure["map"]["rows"], -1))
    assert (grid.shape, grid[3, 31], grid.sum()) == ((6, 32), 2, 2)


def test_random_ops_are_counted_and_not_checked(check):
    report = check(negation(), negation(name="aten::bernoulli", traits=RANDOM_TRAIT))
    assert (report["passed"], report["unsupported"], report["random"]) == (1, 0, 1)


def test_no_nonsense_in_a_call_crashes_the_reference(check):
    calls = spoilt_calls([call for family in FAMILIES for call in calls_of(family)], 6)
    report = check(*calls)
    assert report["passed"] + report["failed"] + report["unsupported"] == len(calls)
    assert not any("bug in opsum" in each["reason"] for each in report["unsupported_ops"])


def complaint(*arguments):
    lines = opsum(*arguments, status=2).stderr.splitlines()
    assert len(lines) == 1
    return lines[0]


def test_a_run_without_checks_is_an_error(tmp_path):
    trace = write_calls(tmp_path / "run.db", [])
    assert "record with --verify" in complaint("verify", trace)
    assert "cpu or cuda" in complaint("verify", trace, "--on", "tpu")
    assert "one run" in complaint("verify")


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM piece_rows",
        "UPDATE piece_rows SET start = 4",
        "UPDATE operand_rows SET shape = '[9999999999, 9999999999]'",
        "UPDATE operand_rows SET shape = 'three'",
        "UPDATE operand_rows SET dtype = 'float64'",
    ],
)
def test_damaged_data_is_reported(damage, tmp_path):
    trace = write_calls(tmp_path / "run.db", [negation()])
    with closing(sqlite3.connect(trace)) as file:
        file.executescript(damage)
    assert "damaged" in complaint("verify", trace)


def test_repro_writes_arrays_that_numpy_reads_back_and_only_inside_its_folder(tmp_path):
    types = [
        "bool",
        "int8",
        "uint32",
        "float16",
        "complex128",
        ml_dtypes.bfloat16,
        ml_dtypes.float8_e5m2,
    ]
    inputs = {
        f"../x[{i}]": np.arange(6).reshape(2, 3).astype(dtype) for i, dtype in enumerate(types)
    }
    inputs |= {"scalar": np.float64(1.5), "empty": np.zeros((0, 2))}
    trace = write_calls(tmp_path / "run.db", [negation(inputs=inputs)])
    folder = tmp_path / "new/bug"
    opsum("repro", trace, "0/op#0", "-o", folder)
    described = json.loads((folder / "op.json").read_text())["inputs"]
    for each, array in zip(described, inputs.values(), strict=True):
        assert each["dtype"] == array.dtype.name
        assert np.array_equal(np.load(folder / each["file"]), array)
    assert list(folder.parent.iterdir()) == [folder]


def test_repro_overwrites_nothing_and_names_what_is_wrong(tmp_path):
    trace = write_calls(tmp_path / "run.db", [negation()])
    assert "not empty" in complaint("repro", trace, "0/op#0", "-o", tmp_path)
    assert "Not a directory" in complaint("repro", trace, "0/op#0", "-o", trace / "bug")
    assert "has no op 0/op#7" in complaint("repro", trace, "0/op#7", "-o", tmp_path / "bug")
    assert "no such process" in complaint(
        "repro", trace, "0/op#0", "--rank", 3, "-o", tmp_path / "bug"
    )
    assert "-o FOLDER" in complaint("repro", trace, "0/op#0")
    assert list(tmp_path.iterdir()) == [trace]


def long_list_calls(length):
    x = np.random.RandomState(9).rand(length, 2).astype("float32")

    def listed(name, rows):
        return {f"{name}[{i}]": row for i, row in enumerate(rows)}

    return [
        Call("aten::_foreach_add_", listed("self", x), listed("self", x + 1), {"scalar": 1}),
        Call("aten::stack", listed("tensors", x), {"result": x}, {"dim": 0}),
        Call("aten::unbind_copy", {"self": x}, listed("result", x), {"dim": 0}),
    ]


def test_the_cost_of_a_list_follows_its_length(tmp_path):
    seconds = []
    for length in 1000, 8000:
        trace = write_calls(tmp_path / f"{length}.db", long_list_calls(length))
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        assert verify(trace)["passed"] == 3
        seconds.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    assert seconds[1] < 20 * seconds[0]


def test_a_failure_in_a_long_list_names_its_item(check):
    adding, _, unbinding = long_list_calls(40)
    adding.outputs["self[31]"] = unbinding.outputs["result[27]"] = np.float32([1.5, 7])
    report = check(adding, unbinding)
    assert [each["element"][:-3] for each in report["failures"]] == ["self[31]", "result[27]"]


def test_an_empty_item_of_a_list_excuses_no_unknown_argument(check):
    inputs = {"self[0]": X, "self[1]": X[:0]}
    outputs = {"self[0]": -X, "self[1]": X[:0]}
    report = check(Call("aten::_foreach_neg_", inputs, outputs, {"twice": True}))
    assert "argument 'twice'" in report["unsupported_ops"][0]["reason"]
