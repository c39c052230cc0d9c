"""Deterministic work that passes much uninitialised memory around.

python sweep.py models
python sweep.py opinfo EVERY SAMPLES   # each EVERY-th of PyTorch's OpInfos; 1 is all of them
"""

import contextlib
import itertools
import sys
import warnings

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence


def tensors_in(value):
    if isinstance(value, torch.Tensor):
        return [value]
    return (
        [t for item in value for t in tensors_in(item)] if isinstance(value, (tuple, list)) else []
    )


def train(model, call):
    optimizer = torch.optim.Adam(
        model.parameters() if list(model.parameters()) else [nn.Parameter(torch.ones(1))]
    )
    for _ in range(2):
        optimizer.zero_grad()
        outputs = tensors_in(call(model, torch.randn(4, 6, 8, requires_grad=True)))
        sum(output.square().mean() for output in outputs if output.requires_grad).backward()
        optimizer.step()
    with torch.no_grad():
        call(model.eval(), torch.randn(4, 6, 8))


def models():
    for model in (
        nn.LSTM(8, 8, 2, dropout=0.2, bidirectional=True),
        nn.LSTM(8, 8, proj_size=4),
        nn.GRU(8, 8, 2),
        nn.RNN(8, 8),
        nn.Dropout(),
        nn.Dropout1d(),
        nn.AlphaDropout(),
        nn.RReLU(),
        nn.TransformerEncoderLayer(8, 2, 16, batch_first=True),
        nn.BatchNorm1d(6),
        nn.InstanceNorm1d(6, affine=True, track_running_stats=True),
        nn.GroupNorm(2, 6),
        nn.LayerNorm(8),
        nn.LocalResponseNorm(2),
        nn.utils.spectral_norm(nn.Conv1d(6, 6, 3)),
    ):
        train(model, lambda model, x: model(x))
    train(nn.LSTM(8, 8), lambda model, x: model(pack_padded_sequence(x, [4, 4, 3, 2, 2, 1])))
    causal = torch.ones(4, 4, dtype=torch.bool).triu(1)
    train(
        nn.MultiheadAttention(8, 2, dropout=0.1), lambda model, x: model(x, x, x, attn_mask=causal)
    )
    targets = torch.ones(6, 2, dtype=torch.long)
    train(
        nn.Linear(8, 5),
        lambda model, x: F.ctc_loss(
            model(x).log_softmax(2), targets, [4, 4, 3, 3, 4, 3], [1, 2, 1, 1, 2, 1]
        ),
    )


def run_sample(op, sample):
    outputs = tensors_in(op(sample.input, *sample.args, **sample.kwargs))
    outputs = [
        output for output in outputs if output.requires_grad and output.layout == torch.strided
    ]
    if outputs:
        torch.autograd.backward(outputs, [torch.ones_like(output) for output in outputs])


def opinfo(every, samples):
    from torch.testing._internal.common_methods_invocations import op_db

    ran = 0
    for op in op_db[::every]:
        if torch.float32 not in op.supported_dtypes("cpu") or op.has_nondeterministic_output:
            continue
        torch.manual_seed(0)
        inputs = op.sample_inputs("cpu", torch.float32, requires_grad=op.supports_autograd)
        for sample in itertools.islice(inputs, samples):
            # Some have no backward, or no CPU kernel.
            with contextlib.suppress(RuntimeError, AssertionError):
                run_sample(op, sample)
                ran += 1
    print(ran)


warnings.simplefilter("ignore")
torch.manual_seed(0)
{"models": models, "opinfo": opinfo}[sys.argv[1]](*map(int, sys.argv[2:]))
