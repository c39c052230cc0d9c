"""A small training job in which something goes wrong late. It returns what it saw of each step."""

import argparse
import os
import sys

import numpy as np
import torch
from torch import nn

FAULTS = ["good", "nan", "spike", "bad_data", "in_place", "buffer", "metric", "one_rank", "nudge"]
FAULTS += ["unread"]


def parse(arguments):
    parser = argparse.ArgumentParser()
    parser.add_argument("fault", choices=FAULTS)
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--at", type=int, default=40)
    parser.add_argument("--logging", action="store_true")
    parser.add_argument("--total-every", type=int, default=0, help="log a running total so often")
    parser.add_argument("--harmless-nan", action="store_true")
    parser.add_argument("--workers", type=int, default=0)
    parser.add_argument("--save", help="write a checkpoint here after the last step")
    parser.add_argument("--resume", help="go on from this checkpoint")
    parser.add_argument("--progress", action="store_true", help="print each step as it ends")
    return parser.parse_args(arguments)


class Standardise(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mask", torch.tensor([0.0] * 15 + [-torch.inf]))
        self.register_buffer("total", torch.zeros(16))

    def forward(self, x):
        mean = x.mean(-1, keepdim=True)
        self.total += x.sum(0)
        x = (x - mean) / x.std(-1, keepdim=True)
        return x + (x + self.mask).softmax(-1)


class Batches(torch.utils.data.Dataset):
    def __init__(self, options):
        self.options = options

    def __getitem__(self, step):
        fault = self.options.fault if step == self.options.at else "good"
        x = np.random.default_rng(step).standard_normal((8, 16)).astype("float32")
        y = x[:, :1].copy()
        if fault == "nan":
            x[5] = 1
        elif fault == "spike":
            y[5] *= 1000
        elif fault == "bad_data":
            x[5, 2] = np.inf
        x = torch.from_numpy(x)
        return x * 1 if self.options.workers else x, torch.from_numpy(y)


def plant(fault, model, y):
    if fault == "in_place":
        y.sub_(100).sqrt_()
    elif fault == "buffer":
        model[0].total[3] += 1
    elif fault == "one_rank" and os.environ["RANK"] == "1":
        model[1].bias.detach().numpy()[0] += 1
    elif fault == "nudge":
        y.numpy().view("int32")[:] += 1


def main(arguments):
    options = parse(arguments)
    torch.manual_seed(0)
    model = nn.Sequential(Standardise(), nn.Linear(16, 32), nn.GELU(), nn.Linear(32, 1))
    scale = nn.Parameter(torch.ones(1))  # of no model
    optimizer = torch.optim.AdamW([*model.parameters(), scale], foreach=True)
    old, total, start = torch.zeros(1), torch.zeros(()), 0
    if options.resume:
        weights, state, scale.data, old, total, start = torch.load(options.resume)
        model.load_state_dict(weights)
        optimizer.load_state_dict(state)
    steps = range(start, options.steps)
    loader = torch.utils.data.DataLoader(
        Batches(options), None, sampler=steps, num_workers=options.workers
    )
    losses, biases = [], []
    for step, (x, y) in zip(steps, loader, strict=True):
        fault = options.fault if step == options.at else "good"
        if step == 5:
            old = torch.full((1,), 0.01)  # which waits many steps for its next reader
        if step == 20 and options.harmless_nan:
            torch.zeros(3).reciprocal()
        plant(fault, model, y)
        output = model(x) * scale
        loss = nn.functional.mse_loss(output + old if step % 50 == 7 else output, y)
        loss.backward()
        losses.append(loss.item())
        total += loss.detach()
        if options.total_every and step % options.total_every == 0:
            total.item()
            total.zero_()
        if options.logging:
            output.detach().mean().item()
        (loss.detach() * (2 if fault == "metric" else 3)).tolist()
        loss.detach() * (2 if fault == "unread" else 3)
        biases.append(np.from_dlpack(model[1].bias.grad).copy())
        optimizer.step()
        optimizer.zero_grad()
        if options.progress:
            print(step, flush=True)
    if options.save:
        state = model.state_dict(), optimizer.state_dict(), scale.data, old, total, options.steps
        torch.save(state, options.save)
    return {"losses": losses, "bias_gradients": biases, "weight": model[1].weight.detach().numpy()}


if __name__ == "__main__":
    main(sys.argv[1:])
