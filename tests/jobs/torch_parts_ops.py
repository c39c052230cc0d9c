"""More families of torch_ops.py: sparse tensors, and real quantized kernels of every engine."""

import torch

aten, quantized = torch.ops.aten, torch.ops.quantized


def thinned(v, *shape):
    """Every matrix of a batch has its zeros in the same places."""
    return v(*shape).detach() * (torch.arange(shape[-2] * shape[-1]).view(shape[-2:]) % 5 < 2)


def in_each_layout(x, block=(2, 2)):
    yield from (x.to_sparse(), x.to_sparse_csr(), x.to_sparse_csc())
    yield from (x.to_sparse_bsr(block), x.to_sparse_bsc(block))


def sparse(v):
    x, y, z = thinned(v, 4, 6), v(6, 3).detach(), v(4, 3).detach()
    coo, csr, csc, bsr, _ = layouts = list(in_each_layout(x))
    yield [(each.to_dense(), each.clone(), -each, each * 1.5) for each in layouts]
    yield [each.to_dense() for each in in_each_layout(thinned(v, 2, 4, 6), (2, 3))]
    yield [(each @ y, z.addmm(each, y, beta=0.5, alpha=2)) for each in (coo, csr, csc, bsr)]
    yield z.T @ coo, z.T @ csr, csr @ y[:, 0], z[:, 0].addmv(csr, y[:, 0], alpha=3)
    yield torch.sparse.mm(coo, v(6, 3)), aten._sparse_sparse_matmul(coo, coo.t()), csr @ csr.t()
    yield torch.hspmm(coo, y), z.to_sparse().sspaddmm(coo, y)
    yield thinned(v, 2, 4, 6).to_sparse().bmm(v(2, 6, 3).detach())
    yield torch.sparse.sampled_addmm(csr, z, y.T, beta=0.5, alpha=2), (x + 1).sparse_mask(csr)
    repeats = torch.sparse_coo_tensor([[3, 0, 3, 1]], v(4, 6).detach(), (4, 6))
    yield (
        repeats.coalesce(),
        repeats.to_dense(),
        repeats + repeats,
        x.clone().add_(repeats, alpha=2),
    )
    yield (
        coo - x.flip(0).to_sparse(),
        coo * coo,
        csr.add(csr, alpha=2),
        x.to_sparse(1).to(x.dtype, copy=True),
    )
    yield torch.sparse_coo_tensor([[1, 0, 1], [2, 2, 2]], v(3).detach(), (4, 6)) @ y


def quantized_products():
    """Inputs take 7 bits: without VNNI, FBGEMM and oneDNN saturate sums of two products."""

    def levels(*shape):
        return torch.quantize_per_tensor(torch.randn(shape).clamp(-3, 3), 0.05, 64, torch.quint8)

    def weights(*shape):
        w, scales = torch.randn(shape), torch.rand(shape[0]).double() / 99 + 0.02
        yield torch.quantize_per_tensor(w, 0.03, 0, torch.qint8)
        yield torch.quantize_per_channel(w, scales, torch.zeros(shape[0]).long(), 0, torch.qint8)

    for engine in "qnnpack", "onednn", "fbgemm":
        torch.backends.quantized.engine = engine
        # Engines keep what they set up for a packed weight's first call, so each has only one.
        for w in weights(5, 40):
            packs = [quantized.linear_prepack(w, bias) for bias in (None, *torch.randn(3, 5))]
            yield quantized.linear_relu(levels(3, 40), packs[0], 0.1, 9), w.dequantize()
            yield quantized.linear(levels(2, 3, 40), packs[1], 0.1, 120).dequantize()
            yield quantized.linear_dynamic(torch.randn(3, 40), packs[2], True)
            yield quantized.linear_relu_dynamic(torch.rand(2, 3, 40), packs[3], True)
        for w, op in zip(
            weights(6, 2, 3, 2), (quantized.conv2d, quantized.conv2d_relu), strict=True
        ):
            packed = quantized.conv2d_prepack(w, torch.randn(6), [2, 1], [1, 0], [1, 2], 2)
            yield op(levels(2, 4, 7, 6), packed, 0.1, 120)
    packed = quantized.conv3d_prepack(
        next(weights(4, 3, 2, 2, 2)), None, [1] * 3, [1] * 3, [1] * 3, 1
    )
    yield quantized.conv3d(levels(1, 3, 3, 4, 3), packed, 0.1, 120)
    packed = quantized.linear_prepack_fp16(torch.randn(5, 40), torch.randn(5))
    yield quantized.linear_dynamic_fp16(torch.randn(3, 40), packed)
