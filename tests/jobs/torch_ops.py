"""PyTorch's rarer ops, with their gradients. In float64 they are the reference's oracle."""

from itertools import product

import torch
from torch import linalg, special
from torch.nn import functional as F
from torch_parts_ops import quantized_products, sparse

aten = torch.ops.aten


class Values:
    def __init__(self, dtype):
        self.dtype = dtype

    def __call__(self, *shape):
        return torch.randn(shape, dtype=self.dtype).requires_grad_()

    def between(self, low, high, *shape):
        return torch.empty(shape, dtype=self.dtype).uniform_(low, high).requires_grad_()

    def ties(self, *shape):
        return torch.randint(-2, 3, shape).to(self.dtype)

    def regular(self, *shape):
        return self(*shape).detach() + 4 * torch.eye(*shape[-2:], dtype=self.dtype)


def elementwise(v):
    x, y = v(3, 5).detach(), v(5).detach()
    yield x.deg2rad(), x.rad2deg(), v.ties(9).heaviside(y[0]), x.ldexp(v.ties(5)), (x * 99).frexp()
    edges = torch.tensor([0, 1, -1, 2, 0.3, torch.inf], dtype=v.dtype)
    yield edges.nextafter(edges[:, None]), edges.frexp(), torch.logaddexp2(x, y)
    yield v.between(0.1, 0.9, 7).logit(), v.between(0, 1, 9).logit(0.2), F.rrelu(v(9))
    yield torch.logspace(-1, 2, 7, base=3, dtype=v.dtype), v(2, 11, 3).logcumsumexp(1)
    yield torch.hann_window(9, dtype=v.dtype), torch.hamming_window(8, False, dtype=v.dtype)
    whole, places = torch.arange(-9, 9, dtype=torch.int32), torch.arange(18, dtype=torch.int32)
    yield (
        whole << 3,
        whole >> 2,
        whole.bitwise_left_shift(places),
        whole.bitwise_right_shift(places),
    )


def sorting(v):
    x = v.ties(4, 19)
    with_nan = x.masked_fill(torch.rand(4, 19) < 0.1, torch.nan)
    for each in x, with_nan, v(4, 19).detach():
        yield each.sort(), each.sort(dim=0, descending=True, stable=True), each.kthvalue(3)
        yield each.topk(5), each.topk(3, 0, largest=False), each.topk(9, sorted=False)
        yield each.median(1), each.nanmedian(0, True), each.nanmedian(), each.cummax(1)
    yield v(1, 1).mode(), v(3, 4).cummin(1)
    yield x.median(), x.mode(), x.mode(0, True), x.cummin(0), x.nonzero()
    yield x[0].nonzero_static(size=20), x.nonzero_static(size=3)
    yield torch.searchsorted(x.sort().values, v.ties(4, 3), right=True, out_int32=True)
    yield torch.searchsorted(x[0], 1.0, sorter=x[0].argsort()), torch.bucketize(x, x[0].sort()[0])
    yield torch.isin(x, v.ties(2)), torch.isin(x, 1, invert=True), aten._unique(x, False, True)
    yield x.unique(return_inverse=True, return_counts=True), x.unique_consecutive(True, True)
    yield (x > 0).to(v.dtype)[:2].unique(True, True, True, dim=1)
    yield aten.unique_dim_consecutive((x > 0).to(v.dtype)[:1], 1, True, True)
    y, weights = v(40).detach(), v.between(1, 2, 40).detach()
    yield y.histc(5), x.histc(4, -2, 2), y.histogram(4, weight=weights, density=True)
    yield y.histogram(torch.tensor([-1, 0, 0.5, 2], dtype=v.dtype)), y.histogram(3, range=(-1, 1))
    yield y[:0].histogram(2), y.histogram(2, range=(1, 1))
    points, edges = v(40, 2).detach(), torch.tensor([-1, 0, 0.5, 2], dtype=v.dtype)
    yield torch.histogramdd(points, [3, 2], weight=weights, density=True)
    yield (
        torch.histogramdd(points, [2, 2], range=[-1, 1, 0, 2]),
        torch.histogramdd(points, [edges] * 2),
    )
    yield torch.randint(5, (40,)).bincount(weights, 7), torch.randint(5, (40,)).bincount()


def rearranging(v):
    yield v(2, 3, 4).diag_embed(1, 0, 2), v(3, 2, 5).diagonal(-1, 2, 0), v(2, 7).unfold(1, 3, 2)
    yield torch.diagonal_copy(v(3, 5), 1), v(4, 3).diagonal_scatter(v(3), -1)
    yield torch.unfold_copy(v(7, 2), 0, 3, 2), v(2, 3, 4).rot90(3, (2, 0))
    yield F.unfold(v(2, 2, 5, 6), (2, 3), (2, 1), (1, 0), (1, 2)), F.pixel_shuffle(v(2, 8, 2, 3), 2)
    yield F.channel_shuffle(v(2, 6, 2, 2), 3), torch.block_diag(v(2, 3), v(2), v(1, 1))
    yield aten._chunk_cat([v(2, 5).detach(), v(2, 3, 2).detach()], 1, 2)
    yield v(3).repeat_interleave(torch.tensor([2, 0, 3])), v(2, 3).masked_scatter(v(3) > -9, v(8))
    yield torch.tril_indices(3, 4, 1), torch.triu_indices(4, 3, -1)
    for x in v(4, 6).detach(), v(6, 6).detach()[2:].T:
        yield torch.as_strided_copy(x, (3, 2), (5, 2)), torch.as_strided_copy(x, (4,), (3,), 13)
        yield x.as_strided_scatter(v(2, 2).detach(), (2, 2), (1, 7), 14)
    mask, index = torch.tensor([True, False, True]), torch.tensor([3, 9, 0])
    yield aten._unsafe_masked_index(v(2, 4), mask, [None, index], 0.5)


def images(v):
    paddings = "zeros", "border", "reflection"
    for mode, padding, corners in product(("bilinear", "nearest", "bicubic"), paddings, (0, 1)):
        grid = v.between(-2.3, 2.3, 2, 3, 4, 2)
        yield F.grid_sample(v(2, 2, 4, 5), grid, mode, padding, bool(corners))
    yield F.grid_sample(v(1, 2, 3, 4, 2), v.between(-1.2, 1.2, 1, 2, 2, 3, 3), align_corners=False)
    yield (
        F.affine_grid(v(2, 2, 3), (2, 1, 3, 4), True),
        F.affine_grid(v(1, 3, 4), (1, 1, 2, 1, 3), False),
    )
    for mode, corners in product(("bilinear", "bicubic"), (False, True)):
        yield F.interpolate(
            v(1, 2, 11, 4), (3, 7), mode=mode, align_corners=corners, antialias=True
        )
    yield F.max_unpool2d(*F.max_pool2d(v(2, 2, 4, 6), 2, return_indices=True), 2)
    yield F.max_unpool3d(*F.max_pool3d(v(1, 2, 2, 4, 4), 2, return_indices=True), 2)
    yield F.fractional_max_pool2d(v(2, 2, 9, 8), (2, 3), (4, 3))
    yield F.fractional_max_pool3d(v(1, 2, 7, 8, 6), 2, (3, 4, 2))
    state = [v(3), v(3), v(3).detach(), v.between(1, 2, 3).detach()]
    yield aten._batch_norm_with_update(v(4, 3, 2), *state, 0.1, 1e-5)[0]


def losses(v):
    labels = torch.tensor([[1, 3, -1, 2], [0, -1, 0, 0], [2, 1, 0, -1]])
    for reduction in "none", "mean":
        weight = v.between(1, 2, 4).detach()
        yield F.multi_margin_loss(v(3, 4), labels[:, 0], 2, 0.7, weight, reduction=reduction)
        yield F.multi_margin_loss(v(4) / 9, labels[0, 0], reduction=reduction)
        yield F.multilabel_margin_loss(v(3, 4), labels, reduction=reduction)
    targets = torch.tensor([[1, 1, 2], [3, 2, 0], [2, 2, 2]])
    yield F.ctc_loss(v(7, 3, 4).log_softmax(2), targets, [7, 5, 4], [3, 2, 3], zero_infinity=True)
    lengths = torch.tensor([6, 4]), torch.tensor([3, 0])
    yield F.ctc_loss(v(6, 2, 4).log_softmax(2), targets[0], *lengths, blank=3)
    indices, offsets = torch.tensor([1, 4, 2, 2, 0, 4, 3]), torch.tensor([0, 3, 3, 5])
    for mode in "sum", "mean", "max":
        yield F.embedding_bag(indices, v(5, 3), offsets, mode=mode, padding_idx=2)
    yield F.embedding_bag(indices, v(5, 3), offsets, mode="sum", per_sample_weights=v(7))
    yield F.embedding_bag(indices[:5], v(5, 3).detach(), offsets, include_last_offset=True)


def distances(v):
    for p in 0.5, 1, 2, 3, torch.inf:
        yield torch.cdist(v(2, 3, 4), v(5, 4), p), F.pdist(v(4, 3), p), v(3, 4).dist(v(4), p)
    yield torch.cdist(v(3, 4), v(5, 4), compute_mode="use_mm_for_euclid_dist")
    yield v(3, 4, 2).renorm(2, 1, 2.0), linalg.cross(v(2, 3, 4), v(1, 3, 4), dim=1)
    yield torch._weight_norm(v(3, 4, 2), v(3, 1, 1), 0), F.bilinear(v(3, 4), v(3, 2), v(5, 4, 2))
    yield torch._addmm_activation(v(3).detach(), v(2, 4).detach(), v(4, 3).detach())


def segments(v):
    x, lengths = v(2, 6, 3).detach(), torch.tensor([[2, 0, 4], [1, 3, 2]])
    for how in "sum", "mean", "prod", "max", "min":
        yield torch.segment_reduce(x, how, lengths=lengths, axis=1)
        yield torch.segment_reduce(x[0], how, offsets=torch.tensor([0, 1, 1, 6]), initial=0.5)


def transforms(v):
    yield torch.fft.fft(v(2, 70)), torch.fft.ifftn(v(3, 4, 5), dim=(0, 2), norm="ortho")
    yield torch.fft.rfft2(v(2, 3, 7), norm="forward"), torch.fft.irfft2(v(3, 5), (3, 8))
    yield torch.fft.irfft(v(2, 4), 7), torch.fft.rfft(v(67))


def matrices(v):
    a, b = v.regular(2, 4, 4).flip(1), v(2, 4, 3).detach()
    positive = a @ a.mH
    for upper in False, True:
        factor = linalg.cholesky(positive, upper=upper)
        yield torch.cholesky(positive, upper), factor.cholesky_inverse(upper)
        yield b[0].cholesky_solve(factor, upper), linalg.eigh(a, "U" if upper else "L")
        yield linalg.solve_triangular(factor, b.mT, upper=upper, left=False)
        yield b.triangular_solve(factor[0], upper, transpose=upper, unitriangular=not upper)
    packed, pivots = linalg.lu_factor(a)
    yield (
        linalg.lu_solve(packed, pivots, b),
        linalg.lu_solve(packed, pivots, b.mT, left=False, adjoint=True),
    )
    yield linalg.solve(a, b), linalg.solve(a.mT, b[..., 0]), linalg.inv(a), linalg.eig(a)
    yield linalg.eigvalsh(a), linalg.matrix_exp(a / 2)
    if not v.dtype.is_complex:
        yield linalg.det(a), linalg.slogdet(a.mT)
    for x in b, b.mT:
        yield linalg.lu(x), torch.lu_unpack(*linalg.lu_factor(x)), linalg.pinv(x)
        yield [linalg.qr(x, mode) for mode in ("reduced", "complete", "r")]
        yield linalg.svd(x), linalg.svd(x, full_matrices=False), linalg.svdvals(x)
    for driver, x in product(("gels", "gelsy", "gelsd", "gelss"), (b, b.mT, a)):
        yield linalg.lstsq(x, v(2, x.shape[1], 2).detach(), driver=driver)
    yield linalg.lstsq(b, v(2, 4).detach(), driver="gelsd"), linalg.lstsq(b[0], b[1])
    hollow = v(2, 6, 6).detach() * (1 - torch.eye(6))
    for is_hermitian, x in product((False, True), (hollow, positive)):
        packed, pivots = linalg.ldl_factor(x, hermitian=is_hermitian)
        yield linalg.ldl_solve(packed, pivots, v(x.shape[1], 2).detach(), hermitian=is_hermitian)
    vectors, factors = b.geqrf()
    yield linalg.householder_product(vectors, factors), vectors.ormqr(factors, a)
    yield vectors.ormqr(factors, a, left=False, transpose=True)


def narrow_products():
    """These have no float64 kernel: their other oracle is NumPy."""
    v, ends = Values(torch.float32), torch.tensor([4, 4, 12], dtype=torch.int32)
    yield (
        torch._grouped_mm(v(12, 8), v(3, 8, 4), ends),
        torch._grouped_mm(v(3, 4, 8), v(8, 12), ends),
    )
    a, b = (v(16, 32).detach().to(torch.float8_e4m3fn) for _ in range(2))
    yield torch._scaled_mm(a, b.T, torch.tensor(0.5), torch.tensor(3.0), out_dtype=torch.float32)
    weights = torch.randint(-99, 99, (8, 32), dtype=torch.int8)
    yield torch._weight_int8pack_mm(v(3, 32).detach(), weights, v(8).detach())


def special_functions(v):
    """SciPy is their oracle. PyTorch's Bessel functions of the first two kinds fail in float64."""
    x, positive = v.between(-4, 4, 9).detach(), v.between(0.1, 9, 9).detach()
    names = "erfcx log_ndtr sinc i0 i0e i1 i1e gammaln psi spherical_bessel_j0"
    for name in names.split():
        yield getattr(special, name)(x)
    for name in "entr", "modified_bessel_k0", "scaled_modified_bessel_k1":
        yield getattr(special, name)(positive)
    yield (x / 4).erfinv(), special.ndtri(positive / 9), special.zeta(positive + 1, positive)
    yield positive.polygamma(2), positive.igamma(x.abs()), positive.igammac(x.abs())


def tensors_in(value):
    if isinstance(value, torch.Tensor):
        return [value]
    return [tensor for item in value for tensor in tensors_in(item)]


def differentiate(results):
    for result in results:
        for tensor in tensors_in(result):
            if tensor.requires_grad:
                tensor.backward(torch.randn_like(tensor), retain_graph=True)


def main():
    torch.manual_seed(0)
    real = (
        elementwise,
        sorting,
        rearranging,
        images,
        losses,
        distances,
        transforms,
        segments,
        sparse,
    )
    for dtype in torch.float64, torch.float32:
        for family in *real, matrices, special_functions:
            differentiate(family(Values(dtype)))
    differentiate(matrices(Values(torch.complex128)))
    differentiate(narrow_products())
    differentiate(quantized_products())


if __name__ == "__main__":
    main()
