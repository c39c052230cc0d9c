"""GPT-2 small and ResNet-50 in plain PyTorch. Each builder returns an optimizer, and a
function that computes the loss of one batch. `toy` shrinks them for a CPU."""

import torch
from torch import nn
from torch.nn import functional


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.projection = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width),
            nn.GELU("tanh"),
            nn.Linear(4 * width, width),
        )

    def forward(self, x):
        parts = self.qkv(self.norm(x)).chunk(3, -1)
        heads = [part.unflatten(-1, (-1, 64)).transpose(1, 2) for part in parts]
        mixed = functional.scaled_dot_product_attention(*heads, is_causal=True)
        x = x + self.projection(mixed.transpose(1, 2).flatten(2))
        return x + self.mlp(x)


class Gpt(nn.Module):
    def __init__(self, words, length, width, depth):
        super().__init__()
        self.words = nn.Embedding(words, width)
        self.positions = nn.Parameter(torch.zeros(length, width))
        self.blocks = nn.Sequential(*(Block(width) for _ in range(depth)), nn.LayerNorm(width))
        nn.init.normal_(self.words.weight, std=0.02)

    def forward(self, tokens):
        return functional.linear(
            self.blocks(self.words(tokens) + self.positions), self.words.weight
        )


def gpt2(batch, device, toy):
    words, length, width, depth = (100, 8, 64, 1) if toy else (50304, 1024, 768, 12)
    with torch.device(device):
        model = Gpt(words, length, width, depth)
        tokens, targets = torch.randint(words, (2, batch, length))
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
    return optimizer, lambda: functional.cross_entropy(
        model(tokens).flatten(0, 1), targets.flatten()
    )


def convolution(inputs, outputs, size, stride=1):
    return [
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False),
        nn.BatchNorm2d(outputs),
    ]


class Bottleneck(nn.Module):
    def __init__(self, inputs, width, stride):
        super().__init__()
        self.branch = nn.Sequential(
            *convolution(inputs, width, 1),
            nn.ReLU(inplace=True),
            *convolution(width, width, 3, stride),
            nn.ReLU(inplace=True),
            *convolution(width, 4 * width, 1),
        )
        resizes = inputs != 4 * width
        self.shortcut = nn.Sequential(
            *(convolution(inputs, 4 * width, 1, stride) if resizes else [])
        )

    def forward(self, x):
        return self.branch(x).add_(self.shortcut(x)).relu_()


def resnet50(batch, device, toy, layout=torch.contiguous_format):
    side, depths = (16, [1]) if toy else (224, [3, 4, 6, 3])
    with torch.device(device):
        layers = [*convolution(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
        channels = 64
        for stage, depth in enumerate(depths):
            for block in range(depth):
                layers.append(Bottleneck(channels, 64 << stage, 2 if stage and not block else 1))
                channels = 256 << stage
        layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000)]
        images = torch.randn(batch, 3, side, side).contiguous(memory_format=layout)
        labels = torch.randint(1000, (batch,))
    model = nn.Sequential(*layers).to(memory_format=layout)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9, weight_decay=1e-4)
    return optimizer, lambda: functional.cross_entropy(model(images), labels)


def resnet50_channels_last(batch, device, toy):
    return resnet50(batch, device, toy, torch.channels_last)
