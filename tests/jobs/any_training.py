"""Stands for the reader's own train.py in the manual, and has every op and step that it names."""

import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Conv2d(1, 1, 3), nn.Flatten(), *(nn.Linear(4, 4) for _ in range(13)))
optimizer = torch.optim.SGD(model.parameters(), 0.1)
for _ in range(13):
    optimizer.zero_grad()
    model(torch.rand(2, 1, 4, 4)).square().sum().backward()
    optimizer.step()
