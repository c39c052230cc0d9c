"""The runs of jobs/pairs/long_run.py that the tests of long recordings share."""

import numpy as np
import pytest
from forked_runs import Run
from harness import JOBS
from pair_checks import recorded

LONG_RUN = JOBS / "pairs/long_run.py"
FAULT_STEP = 40
FLAGS = {"full": "", "kept": "--keep-steps 5", "steps": "--detail steps"}
COMMANDS = {
    "good": "good",
    "logging": "good --logging",
    "shorter": "good --steps 30 --save thirty.pt",
    "resumed": "good --resume thirty.pt",
    **{fault: fault for fault in ("nan", "spike", "buffer", "metric", "nudge")},
}
RUNS = {
    f"{name}-{mode}": Run(f"long_run {command}", flags)
    for mode, flags in FLAGS.items()
    for name, command in COMMANDS.items()
}
for mode in "kept", "steps":
    RUNS[f"totals-{mode}"] = Run("long_run good --total-every 7", FLAGS[mode])
    RUNS[f"other_totals-{mode}"] = Run("long_run good --total-every 14", FLAGS[mode])
    RUNS[f"nudged_totals-{mode}"] = Run("long_run nudge --total-every 14", FLAGS[mode])
    RUNS[f"resumed_metric-{mode}"] = Run("long_run metric --resume thirty.pt", FLAGS[mode])
    RUNS[f"ranks-{mode}"] = Run("long_run good", FLAGS[mode], ranks=3)
    RUNS[f"one_rank-{mode}"] = Run("long_run one_rank", FLAGS[mode], ranks=3)
RUNS["unread-kept"] = Run("long_run unread", FLAGS["kept"])
for steps in 300, 900:
    RUNS[f"{steps}-kept"] = Run(f"long_run good --steps {steps}", FLAGS["kept"])


class LongRuns:
    def __init__(self, folder):
        self.folder = folder

    def __call__(self, name, mode):
        return self.folder / f"{name}-{mode}.db"

    def results(self, name, mode):
        return np.load(self.folder / f"{name}-{mode}.npz")


@pytest.fixture(scope="session")
def long_runs(recordings):
    return LongRuns(recorded(recordings, "long-runs", RUNS))
