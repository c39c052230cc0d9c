"""Runs a few ops of the framework that is named, for `opsum doctor` to find in a trace."""

import sys

# A file of the user's in the current folder must not be taken for a framework.
sys.path = [folder for folder in sys.path if folder]

import importlib.util  # noqa: E402

NOT_INSTALLED = 3


def probe_torch() -> None:
    import torch

    print(torch.__version__)
    torch.nn.functional.conv2d(torch.ones(2, 8, 64, 64), torch.ones(8, 8, 3, 3))
    if torch.cuda.is_available():
        (torch.ones(8, device="cuda") * 2).cpu()


def probe_paddle() -> None:
    import paddle

    print(paddle.__version__)
    paddle.matmul(paddle.ones([2, 2]), paddle.ones([2, 2]))


# By the python_module of core/layer.c. A framework without a layer is only looked for.
PROBES = {"torch": probe_torch, "paddle": probe_paddle}

if importlib.util.find_spec(sys.argv[1]) is None:
    sys.exit(NOT_INSTALLED)
if sys.argv[1] in PROBES:
    PROBES[sys.argv[1]]()
