"""Two ranks, one after the other, of which rank 1 takes another last step.

    python last_update.py STEPS other|averaged|sharded

With `averaged`, both ranks then copy the same weights in, as local SGD would. With `sharded`, each
rank also has its own rows of a second layer, whose bias starts as zeros, and the step is the same.
"""

import os
import sys

import torch

steps, ending = int(sys.argv[1]), sys.argv[2]


def train(rank):
    os.environ["RANK"] = str(rank)
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(4, 4))
    if ending == "sharded":
        torch.manual_seed(rank)
        model.append(torch.nn.Linear(4, 2))
        torch.nn.init.zeros_(model[1].bias)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for step in range(steps):
        differs = rank == 1 and step == steps - 1
        optimizer.zero_grad()
        if ending == "sharded":
            x = torch.ones(1, 4)
            (model[0](x).sum() + model[1](x).square().sum()).backward()
        else:
            model(torch.full((4,), 2.0 if differs else 1.0)).sum().backward()
        optimizer.step()
    if ending == "averaged":
        model[0].weight.data.copy_(torch.ones(4, 4))


torch.optim.SGD([torch.nn.Parameter(torch.empty(0))], lr=1)  # imports much of torch, once
for rank in 0, 1:
    if os.fork() == 0:
        train(rank)
        os._exit(0)
    os.wait()
