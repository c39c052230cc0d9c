"""Faults of PyTorch 2.13 on a CPU, each confirmed with NumPy, and a call that is none."""

import itertools

import numpy as np
import torch
from torch.nn import functional as F

torch.manual_seed(0)

scores = F.logsigmoid(torch.randn(4, 1, 3)).requires_grad_()
F.ctc_loss(scores, torch.tensor([[2, 1]]), [4], [2], reduction="sum").backward()
wide, shares = scores.detach().double().numpy()[:, 0], np.zeros((4, 3))
for path in itertools.product(range(3), repeat=4):
    if [label for label, _ in itertools.groupby(path) if label] == [2, 1]:
        shares[range(4), path] += np.exp(wide[range(4), path].sum())
assert np.allclose(scores.grad[:, 0].numpy() + shares / shares[0].sum(), np.exp(wide), atol=1e-5)

weights = torch.nn.Parameter(torch.ones(999, dtype=torch.bfloat16))
weights.grad = torch.ones_like(weights)
torch.optim.SGD([weights], 0.1, 0.9, fused=True).step()
assert (weights.detach().float().numpy() == 1).sum() > 900

norm, slopes = torch.nn.LayerNorm(64).bfloat16(), torch.rand(2048, 64).bfloat16()
norm(torch.randn(2048, 64).bfloat16()).backward(slopes)
assert abs(norm.bias.grad.float().numpy() - slopes.float().numpy().sum(0)).max() > 100

left, right = (
    np.float32([[1, 0, 2], [0, 0, 3], [0, 4, 0]]),
    np.float32([[0, 5, 0], [0] * 3, [6, 7, 0]]),
)
columns = [torch.from_numpy(x).to_sparse_csc() for x in (left, right)]
product = columns[0].addmm(*columns, beta=0)
assert product.ccol_indices().numpy()[-1] != np.count_nonzero(left @ right) == len(product.values())

lowest = torch._make_per_tensor_quantized_tensor(torch.tensor([-(2**31)], dtype=torch.int32), 1, 7)
assert lowest.dequantize().numpy() > 0

torch.backends.quantized.engine = "qnnpack"
one, weight = (
    torch.quantize_per_tensor(torch.ones(1, 1), 0.1, 0, t) for t in (torch.quint8, torch.qint8)
)
packed = torch.ops.quantized.linear_prepack(weight)
ones = [
    torch.ops.quantized.linear(one, packed, scale, 0).dequantize().item() for scale in (0.1, 0.05)
]
assert np.allclose(ones, [1, 0.5])

# The kernel's short exp shows in `logsumexp`, which is float32.
for dtype in torch.bfloat16, torch.float16:
    q, k, v = ((torch.randn(2, 2, 128, 32) * 0.2).to(dtype) for _ in range(3))
    F.scaled_dot_product_attention(q, k, v, is_causal=True)
