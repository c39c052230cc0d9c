"""The C digest, called through ctypes, and random tensors to try it on."""

import ctypes as c
import functools
from dataclasses import dataclass
from itertools import count, takewhile

import digest_oracle
import ml_dtypes
import numpy as np
from harness import BUILD

SMALL_FLOATS = ["bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2"]
SMALL_FLOATS += ["float8_e5m2fnuz", "float8_e8m0fnu"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = {name: np.dtype(getattr(ml_dtypes, name)) for name in SMALL_FLOATS}
DTYPES |= {name: np.dtype(name) for name in ["bool", *INTEGERS, "float16", "float32", "float64"]}
DTYPES |= {name: np.dtype(name) for name in ["complex64", "complex128"]}
DTYPES["complex32"] = np.dtype("V4")
COMPONENTS = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}


class Blocks(c.Structure):
    _fields_ = (("count", c.c_int), ("sizes", c.c_int64 * 12), ("dims", c.c_int * 12))


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("dtype", c.c_int),
        ("ndim", c.c_int),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("blocks", c.POINTER(Blocks)),
        ("conjugated", c.c_bool),
        ("negated", c.c_bool),
        ("device", c.c_int),
        ("device_index", c.c_int),
    )


class Summary(c.Structure):
    _fields_ = (
        ("md5", c.c_uint8 * 16),
        ("nan_count", c.c_int64),
        ("inf_count", c.c_int64),
        *((name, c.c_double) for name in ("min", "max", "mean", "l2")),
        ("sketch", c.c_float * 32),
    )


@functools.cache
def library():
    probe = c.CDLL(str(BUILD / "tests/digest_probe.so"))
    probe.probe_digest.restype = probe.probe_stream.restype = c.c_bool
    probe.probe_alone.restype = probe.probe_kept_tiles.restype = c.c_bool
    probe.probe_path.restype = c.POINTER(c.c_char_p)
    probe.probe_distance.restype = c.c_double
    return probe


def path_names():
    """Of the instruction sets that the digest can use here, the fastest first."""
    paths = takewhile(bool, map(library().probe_path, count()))
    return [path[0].decode() for path in paths]


def int64s(values):
    return (c.c_int64 * len(values))(*values)


def describe(array, dtype=None):
    """The `struct tensor` of a NumPy array, which it keeps alive."""
    tensor = Tensor(
        array.ctypes.data,
        library().probe_dtype((dtype or array.dtype.name).encode()),
        array.ndim,
        int64s(array.shape),
        int64s([stride // array.itemsize for stride in array.strides]),
    )
    tensor.array = array
    return tensor


def c_options(precision, hash_name):
    mode, _, digits = precision.partition("=")
    rounding = ["exact", "decimals", "bits"].index(mode)
    return (c.c_int * 3)(hash_name == "md5", rounding, int(digits or 0))


def summarise(tensor, precision="exact", hash_name="md5-tree", path=0, threads=1):
    tensor = tensor if isinstance(tensor, Tensor) else describe(tensor)
    summary = Summary()
    options = c_options(precision, hash_name)
    assert library().probe_digest(c.byref(tensor), options, path, threads, c.byref(summary))
    return summary


@dataclass
class Case:
    """A tensor as C sees it, with the scalars that it stands for, in row-major order."""

    label: str
    tensor: Tensor
    scalars: np.ndarray
    precision: str
    hash_name: str

    def expected_md5(self):
        scalars = self.scalars
        if self.precision != "exact" and scalars.dtype.name in SMALL_FLOATS:
            scalars = as_float64(scalars)
        return digest_oracle.digest(scalars, self.precision, self.hash_name)


def as_float64(scalars):
    with np.errstate(all="ignore"):
        return scalars.astype(np.float64)


def random_elements(rng, dtype, count):
    """Any bits at all, or ordinary numbers, or numbers with special ones among them."""
    scalar = DTYPES[COMPONENTS.get(dtype, dtype)]
    size = count * DTYPES[dtype].itemsize
    style = rng.integers(4)
    if dtype == "bool":
        return rng.integers(2, size=count).astype(bool)
    if style == 0 or dtype in INTEGERS:
        return rng.integers(256, size=size, dtype=np.uint8).view(DTYPES[dtype])
    values = rng.standard_normal(size // scalar.itemsize)
    if style == 1:
        values *= rng.choice([1e-300, 1e-41, 1e-25, 1e-3, 1e4, 1e30, 1e200])
    if style == 2 and count:
        special = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 0.5, -0.5, 2.5, 0.0625, -1e-9]
        places = rng.integers(values.size, size=rng.choice([1, 3, values.size]))
        values[places] = rng.choice(special, places.size)
    with np.errstate(all="ignore"):
        return values.astype(scalar).view(DTYPES[dtype])


def random_shape(rng, itemsize):
    if rng.random() < 0.3:
        edge = rng.choice([1024, 1664, 1792, 1920, 2048, 65536, 2 * 65536, 4 * 65536])
        return [int(edge // rng.choice([itemsize, 8]) + rng.integers(-1, 2))]
    while True:
        sizes = [0, 1, 1, 2, 3, 7, 8, 9, 16, 17, 31, 32, 49, 64, 100, 257, 300, 1031]
        shape = [int(size) for size in rng.choice(sizes, rng.integers(6))]
        if np.prod([max(size, 1) for size in shape]) < 150_000:
            return shape


def strided(rng, dtype, shape):
    """Permuted, sliced, reversed, expanded or misaligned, in any mixture."""
    steps = [int(rng.choice([1, 1, 1, 1, 1, 1, 2, -1, 0])) for _ in shape]
    order = rng.permutation(len(shape)) if rng.random() < 0.6 else np.arange(len(shape))
    stored = [
        shape[dim] * abs(steps[dim]) + (rng.random() < 0.2 or not steps[dim]) for dim in order
    ]
    elements = random_elements(rng, dtype, int(np.prod(stored)))
    if rng.random() < 0.1:
        elements = np.concatenate([np.zeros(1, np.uint8), elements.view(np.uint8)])[1:]
    array = elements.view(DTYPES[dtype]).reshape(stored).transpose(np.argsort(order))
    array = array[(*(slice(None, None, step or 1) for step in steps), ...)]
    array = np.broadcast_to(array[(*(slice(size) for size in shape), ...)], shape)
    return describe(array, dtype), array


def blocked(rng, dtype, shape):
    """As oneDNN lays tensors out, with junk in the padding."""
    blocks = [
        (int(rng.integers(len(shape))), int(rng.choice([1, 2, 4, 8, 16] if level < 2 else [2])))
        for level in range(rng.integers(1, 4))
    ]
    splits = [[size for at, size in blocks if at == dim] for dim in range(len(shape))]
    outer = [-(-size // int(np.prod(split))) for size, split in zip(shape, splits, strict=True)]
    order = list(rng.permutation(len(shape)))
    stored = [outer[dim] for dim in order] + [size for _, size in blocks]
    memory = random_elements(rng, dtype, int(np.prod(stored))).reshape(stored)
    owners = order + [dim for dim, _ in blocks]
    padded = [count * int(np.prod(split)) for count, split in zip(outer, splits, strict=True)]
    logical = memory.transpose(np.argsort(owners, kind="stable")).reshape(padded)
    tensor = describe(memory, dtype)
    tensor.ndim, tensor.shape = len(shape), int64s(shape)
    tensor.strides = int64s([tensor.strides[order.index(dim)] for dim in range(len(shape))])
    dims, sizes = zip(*blocks, strict=True)
    tensor.blocks = c.pointer(Blocks(len(blocks), sizes, dims))
    return tensor, logical[tuple(slice(size) for size in shape)]


def random_case(seed, dtype):
    rng = np.random.default_rng([seed, list(DTYPES).index(dtype)])
    shape = random_shape(rng, DTYPES[dtype].itemsize)
    layout = blocked if shape and rng.random() < 0.25 else strided
    tensor, logical = layout(rng, dtype, shape)
    scalars = logical.copy(order="C").reshape(-1).view(DTYPES[COMPONENTS.get(dtype, dtype)])
    with np.errstate(all="ignore"):
        if dtype not in ("bool", "float8_e8m0fnu") and rng.random() < 0.15:
            tensor.negated, scalars = True, np.negative(scalars)
        if dtype in COMPONENTS and rng.random() < 0.3:
            tensor.conjugated, scalars[1::2] = True, np.negative(scalars[1::2])
    precisions = ["exact", "exact", f"decimals={rng.integers(16)}", f"bits={rng.integers(1, 52)}"]
    precision, hash_name = rng.choice(precisions), rng.choice(["md5-tree"] * 4 + ["md5"])
    label = f"seed {seed}: {layout.__name__} {dtype}{shape} {precision} {hash_name}"
    return Case(label, tensor, scalars, str(precision), str(hash_name))
