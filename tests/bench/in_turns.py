"""Runs an unmodified training script a few steps at a time, when it is told to.

python in_turns.py STEPS_A_TURN JOB.py ARGS...

After each turn it prints its pid and the median seconds a step, and waits for a line of input.
"""

import os
import runpy
import statistics
import sys
import time

from torch.optim.optimizer import register_optimizer_step_post_hook

steps_a_turn = int(sys.argv[1])
seconds = []
began = time.perf_counter()


def after_step(*_):
    global began
    seconds.append(time.perf_counter() - began)
    if len(seconds) == steps_a_turn:
        print(os.getpid(), statistics.median(seconds), flush=True)
        seconds.clear()
        if not sys.stdin.readline():
            os._exit(0)
    began = time.perf_counter()


register_optimizer_step_post_hook(after_step)
sys.argv = sys.argv[2:]
runpy.run_path(sys.argv[0], run_name="__main__")
