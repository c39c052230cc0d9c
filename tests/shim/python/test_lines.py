"""What the Python stack tells of an op: the user's own line, and whether it moves a pickle."""

import json

from harness import TORCH1, column, diff, opsum, query, record, script

PICKLES = """
    import os, tempfile, torch, torch.distributed as dist
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    def noise():
        return os.urandom(40 + os.getpid() % 1000)
    dist.broadcast_object_list([noise()])
    dist.all_gather_object([None], noise())
    dist.gather_object(noise(), [None])
    dist.scatter_object_list([None], [noise()])
    if torch.__version__ >= "2":
        import torch.distributed.checkpoint as checkpoint
        with tempfile.TemporaryDirectory() as folder:
            checkpoint.save({"weight": torch.ones(4)}, checkpoint_id=folder)
    total = torch.ones(4)
    dist.all_reduce(total)
    print(total.sum().item())
    dist.destroy_process_group()
"""


def test_a_line_in_an_installed_library_comes_with_the_users_own(python, tmp_path):
    library = tmp_path / "site-packages"
    library.mkdir()
    script(library / "inner.py", "def scale(x):\n    return x.exp()")
    script(library / "outer.py", "import inner\ndef run(x):\n    return inner.scale(x)")
    job = script(
        tmp_path / "jöb.py",
        """
        import torch, outer
        def step(x):
            return outer.run(x)
        step(torch.ones(2)).neg()
        """,
    )
    trace = tmp_path / "run.db"
    record(trace, python, job, env={"PYTHONPATH": library})
    places = "select file, line, user_file, user_line from ops where uid = ?"
    assert query(trace, places, "0/exp#0") == [(str(library / "inner.py"), 2, str(job), 3)]
    assert query(trace, places, "0/neg#0") == [(str(job), 4, None, None)]
    op = json.loads(opsum("show", trace, "0/exp#0", "--json").stdout)
    assert (op["user_file"], op["user_line"]) == (str(job), 3)
    assert "jöb.py:3" in opsum("show", trace, "0/exp#0").stdout


def test_a_module_that_joins_a_model_late_has_its_path_and_one_made_for_a_call_has_none(tmp_path):
    job = script(
        tmp_path / "job.py",
        """
        import torch
        from torch import nn
        class Growing(nn.Module):
            def __init__(self):
                super().__init__()
                self.layers = nn.ModuleList()
            def forward(self, x):
                self.layers.append(nn.Tanh())
                for layer in nn.Sigmoid(), self.layers[-1]:
                    x = layer(x)
                return nn.Tanh()(x)
        model = nn.Sequential(Growing())
        for _ in range(3):
            model(torch.ones(2))
        """,
    )
    record(tmp_path / "run.db", TORCH1, job)
    modules = column(tmp_path / "run.db", "select module from ops where module is not null")
    assert modules == [path for call in range(3) for path in ("0", f"0.layers.{call}", "0")]


def test_pickled_objects_in_collectives_raise_no_alarm(python, tmp_path):
    job = script(tmp_path / "job.py", PICKLES)
    for side in "ab":
        record(tmp_path / f"{side}.db", python, job, env={"GLOO_SOCKET_IFNAME": "lo"})
    assert diff(tmp_path / "a.db", tmp_path / "b.db")["verdict"] == "same"
    hashed = "select name from ops where name like 'c10d::%' and traits & 256 = 0"
    assert column(tmp_path / "a.db", hashed) == ["c10d::allreduce_"]
    assert column(tmp_path / "a.db", "select count(*) from ops where name = 'c10d::broadcast_'")[0]
