"""Uses many corners of Paddle, and prints the MD5 of every result."""

import hashlib

import numpy as np
import paddle
from paddle import nn
from paddle.distributed.fleet.utils import recompute
from paddle.nn import functional

paddle.seed(0)
digest = hashlib.md5()


def keep(*results):
    for result in results:
        if isinstance(result, list | tuple):
            keep(*result)
        else:
            digest.update(result.numpy().tobytes())


def first(result):
    return first(result[0]) if isinstance(result, list | tuple) else result


def train(layer, *shape, inputs=None, optimizer=paddle.optimizer.SGD, **options):
    x = paddle.randn(shape) if inputs is None else inputs
    x.stop_gradient = inputs is not None
    stepper = optimizer(learning_rate=0.1, parameters=layer.parameters() or [x], **options)
    for _ in range(2):
        first(layer(x)).square().mean().backward()
        stepper.step()
        stepper.clear_grad()
    layer.eval()
    keep(layer(x), layer.parameters())


for layer in nn.LSTM(4, 5, 2, "bidirect", dropout=0.2), nn.GRU(4, 5), nn.SimpleRNN(4, 5):
    train(layer, 2, 3, 4)
train(nn.TransformerEncoderLayer(8, 2, 16), 2, 3, 8)
for layer in [
    nn.BatchNorm2D(4),
    nn.BatchNorm2D(4, use_global_stats=True),
    nn.InstanceNorm2D(4),
    nn.Conv2DTranspose(4, 2, 3),
    nn.Conv2D(4, 4, 3, groups=4),
    nn.MaxPool2D(2, return_mask=True),
    nn.AdaptiveAvgPool2D(2),
    nn.Upsample(scale_factor=2, mode="bilinear"),
    nn.PReLU(),
    nn.RReLU(),
    nn.Dropout(0.0),
    nn.Dropout2D(),
    nn.Pad2D(1, "reflect"),
    nn.PixelShuffle(2),
    nn.LocalResponseNorm(3),
    nn.Unfold(2),
]:
    train(layer, 2, 4, 6, 6)
train(nn.Embedding(9, 4, sparse=True), inputs=paddle.to_tensor([[1, 5, 1]]))
optimizers = "Adadelta Adagrad Adam Adamax ASGD Lamb Momentum NAdam RAdam RMSProp Rprop"
for name in optimizers.split():
    train(nn.Linear(3, 2), 4, 3, optimizer=getattr(paddle.optimizer, name))
train(nn.Linear(3, 2), 4, 3, optimizer=paddle.optimizer.Adam, use_multi_tensor=True)
train(nn.Linear(3, 2), 4, 3, grad_clip=nn.ClipGradByGlobalNorm(0.1))
with paddle.amp.auto_cast(dtype="bfloat16"):
    train(nn.Linear(3, 2), 4, 3)

x = paddle.randn([4, 4])
x.stop_gradient = False
recompute(nn.Linear(4, 4), x, preserve_rng_state=False).sum().backward()
keep(x.grad, x.topk(2), x.sort(), x.cumsum(1), x.unbind(), x.unfold(0, 2, 1), x.diagonal())
keep(paddle.linalg.svd(x), paddle.linalg.qr(x), paddle.linalg.eigh(x + x.T), paddle.linalg.lu(x))
keep(paddle.fft.fft(x), paddle.einsum("ij,jk->ik", x, x), paddle.meshgrid(x[0], x[1]))
keep(paddle.unique(x.round()), paddle.unique(x.round(), True, True, True), x.nonzero(), x[x > 0])
keep(paddle.unique_consecutive(x.round()), x.median(0), x.nanmedian(), x.mode(), x.kthvalue(2))
keep(paddle.randperm(5), paddle.multinomial(x.abs(), 2), paddle.bernoulli(x.sigmoid()))
labels, lengths = paddle.to_tensor([[1, 2]], "int32"), paddle.to_tensor([2])
functional.ctc_loss(x.unsqueeze(1), labels, 2 * lengths, lengths).backward()
functional.smooth_l1_loss(x, x.T.detach()).backward()
functional.nll_loss(x, paddle.arange(4)).backward()

filled = paddle.empty([3, 4])
for row in range(3):
    filled[row] = x[row].detach()
filled[:, 1] = 7
filled[paddle.to_tensor([0, 2])] = 1.5
keep(filled + 1, paddle.empty_like(x).zero_(), paddle.empty([3]).uniform_())
keep(paddle.add(x.detach(), filled[0], out=paddle.empty([4, 4])))
sparse = x.detach().to_sparse_coo(2)
keep(paddle.sparse.nn.functional.relu(sparse).to_dense(), sparse.to_sparse_csr().values())

samples = [(row,) for row in np.arange(8.0).reshape(4, 2)]
for (batch,) in paddle.io.DataLoader(samples, batch_size=2, num_workers=1):
    keep(batch * 2)
print(digest.hexdigest())
