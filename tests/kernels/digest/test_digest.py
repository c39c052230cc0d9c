"""Every path of the digest against NumPy and hashlib."""

import ctypes
import math

import digest_oracle
import numpy as np
import pytest
from digest_probe import (
    DTYPES,
    Summary,
    as_float64,
    c_options,
    describe,
    library,
    path_names,
    random_case,
    summarise,
)
from harness import CPU_FLAGS

PI_WORDS = [0x243F6A8885A308D3, 0x13198A2E03707344, 0xA4093822299F31D0, 0x082EFA98EC4E6C89]


def documented_sketch(values):
    """The definition in docs/digest.md."""
    signs = np.array([1 - 2 * (word >> bit & 1) for word in PI_WORDS for bit in range(64)])
    signs = np.concatenate([signs, -signs])
    index = np.arange(values.size, dtype=np.uint64)
    mixed = index // 32 * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> 32) * np.uint64(0xD6E8FEB86659FD93)
    bucket = index % 32 ^ (mixed >> 61) * 4
    sign = signs[((mixed >> 52 & 508) + bucket) % 512]
    return np.bincount(bucket.astype(int), sign * np.where(np.isfinite(values), values, 0), 32)


def check_statistics(summary, values, label):
    assert summary.nan_count == np.isnan(values).sum(), label
    assert summary.inf_count == np.isinf(values).sum(), label
    finite = values[np.isfinite(values)]
    if not finite.size:
        assert all(map(math.isnan, (summary.min, summary.max, summary.mean, summary.l2))), label
        assert not any(summary.sketch), label
        return
    assert (summary.min, summary.max) == (finite.min(), finite.max()), label
    largest = float(np.abs(finite).max()) or 1.0
    l2 = largest * math.sqrt(np.square(finite / largest).sum())
    assert summary.l2 == pytest.approx(l2, rel=1e-12, abs=0), label
    if largest < 1e300:
        assert summary.mean == pytest.approx(finite.mean(), rel=0, abs=1e-13 * largest), label
    if l2 < 1e36:
        assert list(summary.sketch) == pytest.approx(
            documented_sketch(values), rel=1e-7, abs=1e-13 * l2 + 1e-45
        ), label


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_path_agrees_with_numpy_and_hashlib(dtype):
    for seed in range(100):
        case = random_case(seed, dtype)
        options = (case.precision, case.hash_name)
        summary = summarise(case.tensor, *options)
        assert bytes(summary.md5).hex() == case.expected_md5(), case.label
        check_statistics(summary, as_float64(case.scalars), case.label)
        for path in range(1, len(path_names())):
            assert bytes(summarise(case.tensor, *options, path)) == bytes(summary), case.label
        alone = ctypes.create_string_buffer(16)
        assert library().probe_alone(ctypes.byref(case.tensor), c_options(*options), alone)
        assert alone.raw == bytes(summary.md5), case.label
        assert bytes(summarise(case.tensor, *options, threads=3)) == bytes(summary), case.label
        streamed = ctypes.create_string_buffer(case.scalars.nbytes)
        assert library().probe_stream(ctypes.byref(case.tensor), streamed)
        assert streamed.raw == case.scalars.tobytes(), case.label


def test_each_instruction_set_of_the_cpu_has_its_path():
    needs = {"AVX-512": {"avx512f", "avx512bw", "avx512dq", "avx512vl"}, "AVX2": {"avx2", "fma"}}
    expected = [name for name, flags in needs.items() if flags <= CPU_FLAGS]
    assert path_names() == [*expected, "portable"]


@pytest.mark.parametrize("precision", ["exact", "decimals=3"])
@pytest.mark.parametrize("dtype", ["float32", "float16", "float64", "uint8", "float8_e8m0fnu"])
def test_tiles_that_repeat_one_value_are_summed_up_as_any_others(dtype, precision):
    tile = 65536 // DTYPES[dtype].itemsize
    fills = [0, 0, 3, 3, -0.0, 1e-5, 0, 0, 0, 0, 2.0**-127]
    with np.errstate(all="ignore"):
        data = np.repeat(fills, tile).astype(DTYPES[dtype])
    data[7 * tile + tile // 2] = data[9 * tile - 1] = data[9 * tile] = 1
    values = as_float64(data)
    hashed = values if precision != "exact" and dtype == "float8_e8m0fnu" else data
    summary = summarise(data, precision)
    assert bytes(summary.md5).hex() == digest_oracle.digest(hashed, precision)
    check_statistics(summary, values, dtype)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_the_extremes_are_found_where_all_values_have_one_sign(dtype, sign):
    data = (sign * np.random.default_rng(5).uniform(2, 3, 50_000)).astype(DTYPES[dtype])
    data[[777, 20_001]] = sign * 0.5, sign * 9
    check_statistics(summarise(data), as_float64(data), dtype)


@pytest.mark.parametrize("precision", ["exact", "bits=10"])
@pytest.mark.parametrize("rows", [3, 128, 256, 259])
def test_kept_tiles_give_the_summary_of_the_whole_and_read_only_what_was_touched(rows, precision):
    rng = np.random.default_rng(rows)
    before = rng.standard_normal((rows, 16384), np.float32)
    for first, end in [(0, 1), (8191, 8193), (before.size - 5, before.size), (9, before.size // 2)]:
        after = before.copy(order="F" if first else "C")
        after.flat[first:end] += 1
        expected = summarise(after, precision)
        after.flat[-1 if end < before.size else 0] = np.nan
        found = Summary()
        tensors = [ctypes.byref(describe(array)) for array in (before, after)]
        touched = [ctypes.c_int64(first), ctypes.c_int64(end)]
        options = c_options(precision, "md5-tree")
        assert library().probe_kept_tiles(*tensors, options, *touched, ctypes.byref(found))
        assert bytes(found) == bytes(expected), (first, end)


@pytest.mark.parametrize("tiles", [127, 128, 129, 256, 259])
def test_the_upper_levels_of_the_tree_have_their_edges_right(tiles):
    data = np.random.default_rng(tiles).integers(256, size=tiles * 65536, dtype=np.uint8)
    assert bytes(summarise(data).md5).hex() == digest_oracle.digest(data)


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "float64"])
@pytest.mark.parametrize("shape", [(1500, 1600), (5, 600_001), (40, 70_001), (300_001, 9)])
def test_strides_and_workers_change_no_bit_of_a_large_summary(dtype, shape):
    rows = (np.random.default_rng(1).random(shape, np.float32) * 200).astype(dtype)
    expected = bytes(summarise(rows))
    columns = np.asfortranarray(rows)
    assert bytes(summarise(rows, threads=4)) == expected
    assert bytes(summarise(columns)) == expected
    assert bytes(summarise(columns, threads=3)) == expected


def distance(a, b):
    return library().probe_distance(ctypes.byref(summarise(a)), ctypes.byref(summarise(b)))


def everywhere(shape, rng):
    return ...


def one_column(shape, rng):
    return np.s_[:, rng.integers(shape[1])]


def one_row(shape, rng):
    return rng.integers(shape[0])


def one_element(shape, rng):
    return tuple(rng.integers(shape))


@pytest.mark.parametrize("where", [everywhere, one_column, one_row, one_element])
@pytest.mark.parametrize("constant", [False, True], ids=["noise", "offset"])
def test_98_percent_of_distances_are_within_a_factor_of_two_and_a_half(where, constant):
    rng = np.random.default_rng(7)
    pool = rng.standard_normal(1 << 20, np.float32)
    ratios = []
    for _ in range(400):
        shape = (rng.integers(3, 200), rng.choice([3, 10, 32, 64, 100, 128, 256, 768, 1024]))
        a = pool[rng.integers(1 << 19) :][: np.prod(shape)].reshape(shape)
        b, place = a.copy(), where(shape, rng)
        size = 10 ** rng.uniform(-3, 0)
        b[place] += size * (1 if constant else rng.standard_normal(np.shape(b[place])))
        ratios.append(distance(a, b) / math.sqrt(np.square(a - b).sum() / np.square(a).sum()))
    assert np.mean(np.abs(np.log(np.maximum(ratios, 1e-9))) < math.log(2.5)) >= 0.98


def test_the_sketch_sees_a_change_of_one_unit_in_the_last_place():
    rng = np.random.default_rng(3)
    a = rng.standard_normal(1 << 20, np.float32)
    b = np.nextafter(a, rng.choice(np.float32([-np.inf, np.inf]), a.size))
    truth = math.sqrt(np.square(a - b).sum() / np.square(a).sum())
    assert truth / 2 < distance(a, b) < truth * 2


def test_sketches_compare_across_dtypes():
    a = np.random.default_rng(4).standard_normal(100_000)
    b = a.astype(DTYPES["bfloat16"])
    truth = math.sqrt(np.square(a - as_float64(b)).sum() / np.square(a).sum())
    assert truth / 2 < distance(a, b) < truth * 2


def test_a_distance_that_the_sketch_cannot_see_is_unknown():
    assert math.isnan(distance(np.array([1.0, np.nan]), np.array([1.0, 0.0])))
    assert math.isnan(distance(np.array([1e200, -1e200]), np.array([-1e200, 1e200])))
    assert math.isnan(distance(np.array([1e-200, -1e-200]), np.array([-1e-200, 1e-200])))
    assert distance(np.zeros(3), np.ones(3)) == math.inf
    assert distance(np.zeros(3), -np.zeros(3)) == 0
