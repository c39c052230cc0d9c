"""Paddle's layers, optimizers, losses and indexing, each with its gradients. In float64 they are
the reference's oracle. Paddle computes many factors in float32, so the arguments make those exact.
"""

from functools import partial
from itertools import product

import numpy as np
import paddle
import paddle_ops
from paddle import nn
from paddle.nn import functional as F

random = np.random.default_rng(0)


class Values:
    def __init__(self, dtype):
        self.dtype = dtype

    def between(self, low, high, *shape):
        return paddle.to_tensor(random.uniform(low, high, shape), self.dtype, stop_gradient=False)

    def __call__(self, *shape):
        return self.between(-2, 2, *shape)

    def fixed(self, *shape):
        return self(*shape).detach()

    def ties(self, *shape):
        return paddle.to_tensor(random.integers(-2, 3, shape), self.dtype, stop_gradient=False)


def whole(*items):
    return paddle.to_tensor(items, "int64")


def elementwise(v):
    names = "tan asin acos atan sinh cosh asinh atanh expm1 log1p i0 i0e i1 i1e"
    for name in names.split():
        yield getattr(paddle, name)(v.between(-0.9, 0.9, 9))
    yield paddle.erfinv(v.between(0.1, 0.9, 9))  # Near 0 it has a known fault.
    names = "acosh log2 log10 lgamma digamma"
    for name in names.split():
        yield getattr(paddle, name)(v.between(1.1, 5, 9))
    names = "floor ceil round trunc sign isnan isinf isfinite logical_not"
    for name in names.split():
        yield getattr(paddle, name)(v.ties(9).detach() * 0.8)
    names = (
        "equal not_equal less_than less_equal greater_than greater_equal logical_and logical_or "
        "logical_xor fmax fmin heaviside copysign"
    )
    for name in names.split():
        yield getattr(paddle, name)(v.ties(3, 4).detach(), v.ties(4).detach())
    a, b = whole(*range(-4, 5)), whole(3, -2, 5, 1, 7, -3, 2, 2, 4)
    yield a & b, a | b, a ^ b, ~a, a // b, a % b, v.fixed(9) % v.fixed(9), paddle.atan2(v(9), v(9))
    yield (
        v(9).clip(-0.5, 1),
        v(9).lerp(v(9), v(9).detach()),
        v(9) / 3,
        v.between(0, 1, 9).logit(0.1),
    )
    yield paddle.where(v(3, 4) > 0, v(3, 4), v(3, 4)), v(3, 4).masked_fill(v(4) > 0, 0.5)
    z = paddle.complex(v(5), v(5))
    yield z.real(), z.imag(), z.conj(), z.angle()


def activations(v):
    names = (
        "relu6 leaky_relu elu celu hardtanh hardsigmoid hardswish hardshrink softshrink "
        "softplus softsign mish swish log_sigmoid tanhshrink thresholded_relu"
    )
    for name in names.split():
        yield getattr(F, name)(v.between(-7, 7, 23))
    yield F.prelu(v(2, 3, 4), v(3)), F.prelu(v(2, 3), v(1)), F.dropout(v(3, 9), 0.25)
    yield F.selu(v(9), 1.25, 1.5)
    yield F.dropout(v(3, 9), 0.3, mode="downscale_in_infer")


def reductions(v):
    names = "max min amax amin"
    for name in names.split():
        yield getattr(paddle, name)(v.ties(3, 4, 5), [0, 2]), getattr(paddle, name)(v(3, 4))
    yield v(3, 4).prod(1), (v(3, 4) > 1).any(0), (v(3, 4) > -1).all(1), v(3, 4).cumprod(1)
    yield v(3, 4).cumsum(0), v(3, 4).cumsum(), v(3, 4).logcumsumexp(1)
    yield v.ties(6, 5).cumprod(1), v(2, 3).logcumsumexp() * v.fixed(6)
    yield paddle._C_ops.cumprod(v.ties(5, 6), 0, False, True)
    for p in 1, 2, 4, np.inf:
        yield paddle.linalg.vector_norm(v(3, 4), p, 1), paddle.dist(v(3, 4), v(3, 4), p)
    yield paddle.linalg.norm(v(3, 4, 2), "fro", [0, 1]), paddle._C_ops.squared_l2_norm(v(3, 4))
    for x in v(3, 9), v.ties(3, 9):
        yield x.topk(3), x.topk(2, 0, largest=False), x.sort(stable=True), x.argsort(0, True)
        yield x.kthvalue(2), x.mode(), paddle.cummax(x, 1), paddle.cummin(x, 0), x.nonzero()
    yield paddle.searchsorted(x.sort(), v.ties(3, 2), right=True), x.unique(True, True, True)


def creation(v):
    yield paddle.arange(1, 4, 0.5, v.dtype), paddle.linspace(-1, 2, 5, v.dtype), paddle.arange(5)
    yield paddle.eye(3, 4, v.dtype), v(2, 3, 4).tril(1), v(4, 3).triu(-1), F.one_hot(whole(2, 0), 3)
    yield v.fixed(3).fill_(0.5), paddle.assign(np.array([1.5, 2], v.dtype)), v(2, 3).numel()


def copies(v):
    yield (
        paddle.add_n([v(2, 3), v(2, 3)]),
        paddle.assign(v(2, 3)),
        paddle.assign(v.fixed(3), v.fixed(3)),
    )
    yield v(2, 3, 4).flatten(1), v(2, 1, 3).squeeze(1).unsqueeze(0), v(4, 5)[1:, ::2]
    yield v(3, 4).T.contiguous(), paddle.full_like(v(2), 3), v(3).mean()


def indexing(v):
    rows, pairs = whole(2, 0, 2), whole([1, 2], [0, 3], [2, 1])
    yield paddle.gather(v(3, 4), rows, 1), v(3, 4).index_select(rows), v(3, 4, 2).gather_nd(pairs)
    yield (
        v(3, 4).take_along_axis(pairs, 1),
        v(3, 4).index_sample(pairs),
        F.embedding(pairs, v(4, 3), 1),
    )
    yield v(3, 4).masked_select(v(3, 4) > 0), v(3, 4).index_add(rows, 0, v(3, 4))
    yield v(3, 4).scatter(rows[:2], v(2, 4)), v(3, 4).scatter(rows, v(3, 4), overwrite=False)
    yield v(3, 4).scatter_nd_add(pairs, v(3)), v(3, 4).index_put((rows, pairs[:, 1]), v(3), True)
    for reduce in "assign", "add", "mul":
        yield v(3, 4).put_along_axis(pairs, v(3, 2), 1, reduce)
    yield (
        v(2, 3).tile([2, 1, 2]),
        v(3, 4).flip([0, 1]),
        v(3, 4).roll([1, -2], [0, 1]),
        v(3, 4).roll(5),
    )
    yield (
        paddle.stack([v(2, 3), v(2, 3)], 1),
        v(2, 3).unbind(1),
        v(2, 3).unstack(),
        v(3, 4).diagonal(1),
    )
    yield (
        v(2, 3).repeat_interleave(2, 1),
        v(3, 4, 2).trace(1),
        F.pad(v(2, 3), [1, 0, 2, 1], value=2),
    )
    for mode in "constant", "reflect", "replicate", "circular":
        yield F.pad(v(1, 2, 3, 4), [1, 2, 0, 1], mode, 0.5)
    yield F.pixel_shuffle(v(1, 8, 2, 3), 2), F.pixel_unshuffle(v(1, 2, 4, 2), 2)
    yield F.channel_shuffle(v(1, 6, 2, 2), 3), F.unfold(v(1, 2, 5, 4), [2, 3], 1, [1, 0], [2, 1])
    yield F.fold(v(1, 8, 6), [3, 4], 2)


def subscripts(v):
    rows, s = whole(2, -3), np.s_
    x = partial(v.between, -2, 2)  # Never a view, which Paddle indexes wrongly with a tensor.
    for key in rows, s[:, rows], s[rows, :, rows], s[1:, rows, ::2], s[rows[:, None], rows]:
        yield x(3, 4, 5)[key], written(x(3, 4, 5), key, 0.5)
    yield x(3, 4)[whole(2, 0, 2)], x(3, 4)[whole(1, 0, 1) > 0], x(4, 3)[1:][1:, rows]
    value = v if v.dtype == "float32" else v.fixed  # In float64 its gradient is a known fault.
    yield written(x(3, 4), rows, value(2, 4)), written(x(3, 4, 5), s[1:, rows], value(5))
    for key in 0, -1, s[::-1, None, 1], s[2:0:-2, -9:9]:
        yield v(3, 4)[key], written(v(3, 4), key, 0.1)
    yield written(v(3, 4), s[1:, ::2], v(2, 2)), written(v(3, 4), s[:, None, 1:], v.fixed(3, 1, 1))
    yield written(whole(1, 2, 3), s[1:], 7), written(paddle.complex(v(3), v(3)).detach(), 1, 2 - 1j)


def written(x, key, value):
    x = x.clone()
    x[key] = value
    return x


def sparse(v):
    def coo(low=-0.9, high=0.9, shape=(4, 6), dims=2):
        kept = random.permuted(np.indices(shape[:dims]).sum(0) % 2)
        kept = paddle.to_tensor(kept.reshape(kept.shape + (1,) * (len(shape) - dims)), v.dtype)
        return (v.between(low, high, *shape) * kept).to_sparse_coo(dims)

    def csr(*shape):
        return ops.sparse_to_sparse_csr(coo(shape=shape, dims=len(shape)).detach())

    S, ops = paddle.sparse, paddle._C_ops
    names = "abs asin asinh atan atanh expm1 log1p relu sin sinh square tan tanh"
    results = [getattr(ops, f"sparse_{name}")(coo()) for name in names.split()]
    results += S.sqrt(coo(0.1, 3)), S.pow(coo(), 2), S.neg(coo())
    results += (
        ops.sparse_relu6(coo(-3, 9)),
        ops.sparse_leaky_relu(coo(), 0.25),
        S.divide(coo(), 4.0),
    )
    results += S.cast(coo(), "int32", "float64"), S.mask_as(v(4, 6), coo().detach())
    results += S.transpose(coo(shape=(2, 3, 4), dims=3), [2, 0, 1]), S.reshape(coo(), [2, -1])
    results += S.slice(coo(), [1], [1], [-1]), S.sum(coo(), 1), S.sum(coo(), 0, keepdim=True)
    results += S.nn.functional.softmax(coo()), S.sin(coo(shape=(4, 2, 3), dims=1))
    for function in S.add, S.subtract, S.multiply, S.divide:
        x = coo()
        results.append(function(x, S.mask_as(v(4, 6), x.detach())))
        yield function(csr(4, 6), csr(4, 6)).values(), function(x.detach(), coo().detach()).values()
    yield [result.to_dense() for result in results], coo().values()
    yield S.sum(coo().detach()).to_dense(), S.sum(csr(4, 6)).to_dense()
    yield S.sparse_coo_tensor([[0, 2], [3, 1]], v(2), [3, 4], stop_gradient=False).to_dense()
    repeated = S.sparse_coo_tensor([[2, 0, 2], [1, 3, 1]], v.fixed(3), [3, 4])
    yield (
        S.coalesce(repeated).to_dense(),
        S.isnan(coo()).values(),
        csr(4, 6).to_sparse_coo(2).values(),
    )
    for x in csr(4, 6), csr(2, 3, 4):
        yield x.to_dense(), S.tanh(x).values(), S.nn.functional.softmax(x).values()
        yield (
            S.sum(x, -1, keepdim=True).values(),
            S.reshape(x, [6, 4]).values(),
            S.slice(x, [-1], [1], [3]).values(),
        )


def layers(v):
    yield paddle.addmm(v(3), v(2, 4), v(4, 3), 0.5, 2), v(2, 3, 4).bmm(v(2, 4, 2)), v(3).dot(v(3))
    yield paddle.baddbmm(v(2, 3, 2), v(2, 3, 4), v(2, 4, 2), 0.5, 2), v(3, 4).mv(v(4))
    yield F.linear(v(2, 3, 4), v(4, 5), v(5)), F.conv3d(v(1, 2, 3, 3, 4), v(2, 2, 2, 1, 2))
    yield F.conv2d_transpose(v(1, 4, 3, 3), v(4, 1, 2, 3), stride=2, padding=[0, 1], groups=2)
    yield F.conv2d(v(1, 2, 4, 4), v(2, 1, 2, 2), groups=2)
    for layout in "NCHW", "NHWC":
        x = v(2, 5, 6, 5)
        yield (
            F.max_pool2d(x, 3, 2, 1, data_format=layout),
            F.adaptive_avg_pool2d(x[:, :4, :4, :4], 2, layout),
        )
        yield F.avg_pool2d(x, 2, 1, 1, data_format=layout)
        yield F.avg_pool2d(x, 2, 2, 1, exclusive=False, data_format=layout)
        for training in True, False:
            state = v.fixed(5), v.between(1, 2, 5).detach(), v(5), v(5)
            yield F.batch_norm(x, *state, training, data_format=layout)
    yield F.avg_pool3d(v(1, 2, 4, 4, 3), 2), F.max_pool2d(v(1, 2, 5, 4), 2, return_mask=True)
    yield F.instance_norm(v(2, 3, 4, 2), weight=v(3), bias=v(3))
    for mode, corners in (
        ("nearest", False),
        ("bilinear", False),
        ("bilinear", True),
        ("bicubic", False),
    ):
        yield F.interpolate(
            v(1, 2, 4, 5), [7, 3] if corners else [16, 4], mode=mode, align_corners=corners
        )
    for mode, padding in product(("bilinear", "nearest"), ("zeros", "border", "reflection")):
        yield F.grid_sample(v(1, 2, 4, 5), v(1, 3, 4, 2), mode, padding)
    yield (
        paddle.fft.fft(paddle.complex(v(2, 6), v(2, 6))),
        paddle.fft.irfft(paddle.fft.rfft2(v(3, 6))),
    )
    for norm in "ortho", "forward":
        z = paddle.complex(v(3, 4), v(3, 4))
        yield paddle.fft.ifft2(z, norm=norm), paddle.fft.fft(v(2, 5), norm=norm)
        yield paddle.fft.ihfft(v(7), norm=norm), paddle.fft.hfft(z, 7, norm=norm)
        yield paddle.fft.irfft2(z, norm=norm)


def losses(v):
    labels, chances = whole(1, 3, 0), v.between(0.1, 0.9, 3, 4).detach()
    yield (
        F.cross_entropy(v(3, 4), labels, ignore_index=3),
        F.cross_entropy(v(3, 4), F.softmax(chances), soft_label=True),
    )
    yield F.cross_entropy(v(2, 4, 3), whole([1, 3, 0], [2, 2, 1]), axis=1)
    for reduction in "none", "mean":
        weight = v.between(1, 2, 4).detach()
        yield (
            F.nll_loss(v(3, 4), labels, weight, 3, reduction),
            F.kl_div(v(3, 4), chances, reduction),
        )
    yield F.binary_cross_entropy(v.between(0.1, 0.9, 3, 4), chances), F.mse_loss(v(3), v(3))
    yield (
        F.binary_cross_entropy_with_logits(v(3, 4), chances),
        F.smooth_l1_loss(v(9), v(9), delta=0.7),
    )
    yield F.label_smooth(v.between(0, 1, 3, 4), epsilon=0.125)


def optimizers(v):
    o = paddle.optimizer
    for kind, settings in (
        (o.SGD, {}),
        (o.Momentum, {"weight_decay": 0.1}),
        (o.Momentum, {"use_nesterov": True}),
        (o.Adam, {}),
        (o.Adam, {"amsgrad": True}),
        (o.AdamW, {"weight_decay": 0.1}),
        (o.Adagrad, {}),
        (o.Adadelta, {}),
        (o.Adamax, {}),
        (o.RMSProp, {"momentum": 0.5}),
        (o.RMSProp, {"centered": True}),
    ):
        start = nn.initializer.Uniform()
        weight = paddle.create_parameter([7], v.dtype, default_initializer=start)
        optimizer = kind(learning_rate=0.125, parameters=[weight], **settings)
        for _ in range(2):
            (weight * v.fixed(7)).sum().backward()
            optimizer.step()
    yield ()


def tensors_in(value):
    if isinstance(value, paddle.Tensor):
        return [value]
    return [tensor for item in value for tensor in tensors_in(item)]


def differentiate(results):
    for result in results:
        inexact = [t for t in tensors_in(result) if t.is_floating_point() or t.is_complex()]
        if tensors := [tensor for tensor in inexact if not tensor.stop_gradient]:
            slopes = [paddle.to_tensor(random.uniform(0.5, 2, t.shape), t.dtype) for t in tensors]
            paddle.autograd.backward(tensors, slopes, retain_graph=True)


FAMILIES = (
    elementwise,
    activations,
    reductions,
    creation,
    copies,
    indexing,
    subscripts,
    sparse,
    layers,
    losses,
    optimizers,
)

if __name__ == "__main__":
    paddle.seed(0)
    for dtype, family in product(("float64", "float32"), FAMILIES):
        differentiate(family(Values(dtype)))
    for result in paddle_ops.ordinary("float64"):
        paddle_ops.differentiate(result)
