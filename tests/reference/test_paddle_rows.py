"""What Paddle's rows read beside the tensors: a sparse tensor's parts, and which kernel ran."""

import numpy as np
from call_trace import Call, uncopied, verify, write_calls
from scipy import sparse


def verdicts(calls, folder):
    report = verify(write_calls(folder / "run.db", calls))
    failed = {each["op"]["uid"] for each in report["failures"]}
    assert report["unsupported_ops"] == []
    return ["fail" if f"0/op#{i}" in failed else "pass" for i in range(len(calls))]


def coo(name, rows, columns, values, shape=(2, 3)):
    parts = {"values": np.array(values, "float32"), "indices": np.array([rows, columns])}
    form = {name: uncopied(np.zeros(shape, "float32"))}
    return form | {f"{name}.{part}()": array for part, array in parts.items()}


def csr(name, matrix):
    parts = {"values": matrix.data, "crow_indices": matrix.indptr, "col_indices": matrix.indices}
    form = {name: uncopied(matrix.toarray())}
    return form | {f"{name}.{part}()": array for part, array in parts.items()}


def test_a_sparse_result_may_store_zeros_and_be_in_any_order_only_where_the_op_allows(tmp_path):
    x = coo("x", [0, 1], [2, 0], [-1, 4])
    cases = [
        ("relu", coo("out", [1, 0], [0, 2], [4, 0]), "pass"),
        ("relu", coo("out", [1], [0], [4]), "fail"),
        ("relu", coo("out", [0, 1], [3, 0], [0, 4]), "fail"),
        ("relu", coo("out", [0, 1], [2, 0], [0, 4], shape=(3, 3)), "fail"),
        ("coalesce", coo("out", [0, 1], [2, 0], [-1, 4]), "pass"),
        ("coalesce", coo("out", [1, 0], [0, 2], [4, -1]), "fail"),
        ("to_sparse_coo", coo("out", [0, 1, 1, 1], [2, 0, 0, 1], [-1, 1, 3, 0]), "pass"),
        ("to_sparse_coo", coo("out", [0], [2], [-1]), "fail"),
    ]
    calls = [Call(f"sparse::{name}", x, out, layer="paddle") for name, out, _ in cases]
    assert verdicts(calls, tmp_path) == [verdict for *_, verdict in cases]


def test_sparse_arithmetic_agrees_with_scipy(tmp_path):
    x, y = (sparse.random(9, 7, 0.4, "csr", "float32", seed) for seed in (0, 1))
    results = {"add": x + y, "subtract": x - y, "multiply": x.multiply(y).tocsr()}
    calls = [
        Call(f"sparse::{name}", csr("x", x) | csr("y", y), csr("out", out), layer="paddle")
        for name in results
        for out in results.values()
    ]
    right = ["pass" if name == other else "fail" for name in results for other in results]
    assert verdicts(calls, tmp_path) == right


def test_batch_norm_must_save_what_the_kernel_that_ran_saves(tmp_path):
    x, ones = np.array([[1.0], [2.0], [6.0]]), np.ones(1)
    attrs = {"is_test": False, "use_global_stats": False, "trainable_statistics": False}
    attrs |= {"momentum": 0.5, "epsilon": 0.125}
    root = (x.var(0) + 0.125) ** -0.5
    calls = [
        Call(
            "batch_norm",
            {"x": x, "mean": ones, "variance": ones},
            {"out": (x - 3) * root, "saved_variance": saved, "unread ran_on_onednn": ones == flag},
            attrs,
            "paddle",
        )
        for flag in (True, False)
        for saved in (x.var(0), root)
    ]
    assert verdicts(calls, tmp_path) == ["pass", "fail", "fail", "pass"]
