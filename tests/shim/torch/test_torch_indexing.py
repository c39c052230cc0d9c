"""Ops that touch a few slices of a tensor: what is hashed for them, and what they initialise."""

import digest_oracle
import numpy as np
import pytest
from harness import JOBS, column, diff, query, record

JOB = JOBS / "indexed_writes.py"
HASHED_BY_TILE = 1 << 22
WRITES = """FROM ops o JOIN op_rows r USING (id) JOIN tensors t ON t.op_id = o.id
            JOIN tensor_rows s ON s.id = t.id
            WHERE t.shape = '[3,1000,100]' AND o.name GLOB '*_' ORDER BY o.id"""


def lines_with(comment):
    lines = enumerate(JOB.read_text().splitlines(), 1)
    return [number for number, text in lines if text.endswith(f"  # {comment}")]


@pytest.fixture(scope="module")
def runs(python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("indexing")
    return {
        inputs: (path, record(path, python, JOB, flags=["--inputs", inputs]).stdout.split()[1::2])
        for inputs in ("new", "touched")
        for path in [folder / f"{inputs}.db"]
    }


@pytest.mark.parametrize(("inputs", "by_tile"), [("new", []), ("touched", [*range(1, 8)])])
def test_a_write_to_slices_has_the_digest_of_the_whole_tensor(runs, inputs, by_tile):
    trace, expected = runs[inputs]
    writes = query(trace, f"SELECT t.md5, r.traits {WRITES}")
    assert len(expected) == 20 and [md5 for md5, _ in writes] == expected
    found = [index for index, (_, traits) in enumerate(writes) if traits & HASHED_BY_TILE]
    assert found == by_tile + [10 + index for index in by_tile]


def test_kept_tiles_change_no_statistic_and_a_diff_says_what_they_hide(runs):
    statistics = f"SELECT t.nan_count, t.min, t.mean, t.l2, s.sketch {WRITES}"
    assert query(runs["new"][0], statistics) == query(runs["touched"][0], statistics)
    result = diff(runs["touched"][0], runs["touched"][0])
    assert any("--inputs touched" in caveat for caveat in result["caveats"])


@pytest.mark.parametrize(("comment", "has_digest"), [("filled", True), ("unfilled", False)])
def test_an_empty_tensor_is_initialised_once_all_its_slices_are_overwritten(
    runs, comment, has_digest
):
    sql = """SELECT t.md5 IS NOT NULL FROM ops o JOIN tensors t ON t.op_id = o.id
             WHERE o.line = ? AND o.name GLOB '*_'"""
    for line in lines_with(comment):
        assert column(runs["new"][0], sql, line) == [has_digest], line


def digests_read(trace, comment):
    sql = """SELECT t.md5 FROM ops o JOIN inputs i ON i.op_id = o.id
             JOIN tensors t ON t.id = i.tensor_id WHERE o.line = ?
             AND i.position = 0 ORDER BY o.id"""
    return column(trace, sql, *lines_with(comment))


def test_overlapping_windows_keep_their_digest_and_a_stray_write_to_them_is_found(runs):
    before = np.arange(200_000)
    after = np.where(before == 100_000, 0, before)
    windows = [np.lib.stride_tricks.sliding_window_view(each, 8) for each in (before, after)]
    old, new = map(digest_oracle.digest, windows)
    assert digests_read(runs["new"][0], "windows") == [old, old, new, new]
    assert digests_read(runs["touched"][0], "windows") == [digest_oracle.digest(before)] * 4
    assert digests_read(runs["touched"][0], "summed") == [digest_oracle.digest(after)]
