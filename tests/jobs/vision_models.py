"""One training step of a torchvision model: vision_models.py mobilenet|vit float32|bfloat16 [full]

Without `full`, the model and its input are cut down to what a test can afford."""

import sys

import torch
from torchvision import models

name, precision, *full = sys.argv[1:]
torch.manual_seed(0)
size = 224 if full else 64
if name == "mobilenet":
    model = models.mobilenet_v3_large() if full else models.mobilenet_v3_small(num_classes=10)
else:
    model = models.vit_b_16() if full else models.VisionTransformer(size, 16, 2, 4, 64, 128)
    # It starts as zeros, which would leave every other gradient zero too.
    torch.nn.init.normal_(model.heads.head.weight, std=0.02)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16"):
    logits = model(torch.randn(2, 3, size, size))
    loss = torch.nn.functional.cross_entropy(logits, torch.randint(10, (2,)))
loss.backward()
optimizer.step()
