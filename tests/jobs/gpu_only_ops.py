"""Calls ops that have only CUDA kernels, by their real schemas, with a stand-in for the CPU."""

import torch

library = torch.library.Library("aten", "IMPL")
SAMPLES = {
    "Tensor": torch.ones(2),
    "List[Tensor]": [],
    "float": 0.0,
    "bool": False,
    "List[int]": [],
}


def sample(kind):
    text = str(kind).removeprefix("Optional[").removesuffix("]" if "Optional" in str(kind) else "")
    return torch.ones(2) if text == "Tensor" else SAMPLES.get(text, 1)


for name in (
    "_flash_attention_forward",
    "_efficient_attention_forward",
    "_cudnn_attention_forward",
    "_cudnn_rnn",
):
    op = getattr(torch.ops.aten, name).default
    results = op._schema.returns
    library.impl(name, lambda *_, results=results: tuple(sample(r.type) for r in results), "CPU")
    op(*(sample(a.type) for a in op._schema.arguments if not a.has_default_value()))
