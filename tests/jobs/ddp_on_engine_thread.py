"""One DDP step, whose backward pass is nested argv[1] deep. Past a depth of 60 the engine moves it
to a thread of its own, as it always does on a GPU."""

import sys
import threading

import torch
import torch.distributed as dist


class Nest(torch.autograd.Function):
    @staticmethod
    def forward(context, x, depth):
        context.depth = depth
        return x.view_as(x)

    @staticmethod
    def backward(context, gradient):
        with torch.enable_grad():
            descend(context.depth - 1)
        return None, None


def descend(depth):
    if depth == 0:
        loss.backward()
    else:
        Nest.apply(torch.zeros((), requires_grad=True), depth).backward()


def note_thread(gradient):
    print("on the main thread:", threading.current_thread() is threading.main_thread())


torch.set_num_threads(1)
torch.manual_seed(0)
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 4, bias=False))
optimizer = torch.optim.SGD(model.parameters(), 0.1)
loss = model(torch.ones(2, 4)).sum()
loss.register_hook(note_thread)
descend(int(sys.argv[1]))
optimizer.step()
