"""Faults of Paddle 3.3 on a CPU, each beside its right value."""

import numpy as np
import paddle
from paddle.nn import functional as F


def leaf(values):
    return paddle.to_tensor(values, "float32", stop_gradient=False)


def confirm(got, right):
    assert got.shape != list(np.shape(right)) or not np.allclose(got.numpy(), right, atol=0.01)


addend = leaf(np.ones((4, 3)))
paddle.baddbmm(addend, paddle.ones([4, 2, 5]), paddle.ones([4, 5, 3])).sum().backward()
confirm(addend.grad, np.full((4, 3), 2))

confirm(F.cross_entropy(leaf([[100, 0]]), paddle.to_tensor([1])), 100)

x = leaf([[0, 2]])
x.put_along_axis(paddle.to_tensor([[0]]), paddle.to_tensor([[3.0]]), 1, "mul").sum().backward()
confirm(x.grad, [[3, 1]])

x = leaf([0, 0])
F.binary_cross_entropy_with_logits(x, paddle.to_tensor([0.0, 1.0]), reduction="sum").backward()
confirm(x.grad, [0.5, -0.5])

x = leaf([-90, 0])
F.silu(x).sum().backward()
confirm(x.grad, [0, 0.5])

x = paddle.create_parameter([2], "float32", default_initializer=paddle.nn.initializer.Constant(0))
x.sum().backward()
paddle.optimizer.Momentum(1.0, parameters=[x], rescale_grad=0.5).step()
confirm(x, [-0.5, -0.5])

x = leaf(np.zeros((3, 3)))
view = (x * 1).T
view[paddle.to_tensor([0, 1])] = 1
view.sum().backward()
confirm(view, [[1, 1, 1], [1, 1, 1], [0, 0, 0]])
confirm(x.grad, [[0, 0, 1]] * 3)

x, value = paddle.zeros([3], "float64"), paddle.to_tensor([1, 1], "float64", stop_gradient=False)
x[paddle.to_tensor([2, 0])] = value
x.sum().backward()
confirm(value.grad, [1, 1])

x, value = paddle.zeros([2, 3]), leaf(np.ones((2, 1, 1)))
x[:, None, 1:] = value
x.sum().backward()
confirm(value.grad, np.full((2, 1, 1), 2))

sums = paddle.sparse.sum(paddle.ones([2, 3, 4]).to_sparse_csr(), -1)
assert len(sums.crows()) != sums.shape[0] + 1

confirm(paddle.erfinv(paddle.to_tensor([1e-6])) * 1e6, [np.pi**0.5 / 2])
