"""What PyTorch does only on a GPU, brought about on a CPU."""

import pytest
from harness import JOBS, TORCH2, TRAIN, column, diff, query, record, script

LATE = {"OPSUM_TEST_LATE_DIGESTS": 1}
# Everything that a diff reads, without ids.
CONTENTS = [
    "select uid, dtype, shape, md5, l2, unhashed from tensors order by uid",
    """select o.uid, i.position, t.uid, i.offset, i.whole, i.rehashed, i.md5
       from inputs i join ops o on o.id = i.op_id join tensors t on t.id = i.tensor_id
       order by o.id, i.position""",
    """select new.uid, old.uid, region.uid from tensor_rows r join tensors new on new.id = r.id
       left join tensors old on old.id = r.replaces_id
       left join ops region on region.id = r.region_id
       where r.kind = 1 order by new.uid""",
]


def assert_late_digests_change_nothing(folder, *job, flags=()):
    record(folder / "now.db", *job, flags=flags)
    record(folder / "late.db", *job, flags=flags, env=LATE)
    for sql in CONTENTS:
        assert query(folder / "late.db", sql) == query(folder / "now.db", sql)


def test_late_digests_give_a_training_job_the_same_trace(tmp_path):
    assert_late_digests_change_nothing(tmp_path, TORCH2, TRAIN, "gpt", "--steps", 2)


@pytest.mark.parametrize("flags", [[], ["--inputs", "all"]])
def test_late_digests_find_each_untraced_write_and_its_readers(tmp_path, flags):
    job = script(
        tmp_path / "job.py",
        """
        import time, torch
        torch.manual_seed(0)
        model = torch.nn.Linear(4, 4, bias=False)
        optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 0.1)
        for step in range(8):
            if step % 4 > 1:
                model.weight.detach().numpy()[0, 0] += 1
            model(model(torch.ones(2, 4)))
            optimizer.step()
            time.sleep(0.1 * (step > 4))  # so that some digests come before the next read
        """,
    )
    assert_late_digests_change_nothing(tmp_path, TORCH2, job, flags=flags)
    replaced = [row[0] for row in query(tmp_path / "late.db", CONTENTS[2]) if row[1]]
    assert replaced == [f"{step}/mm#0.in1" for step in (2, 3, 6, 7)]


def test_ddp_is_traced_alike_when_backward_runs_on_the_engines_thread(tmp_path):
    sql = """select o.name, t.md5 from ops o join tensors t on t.op_id = o.id
             where o.id >= (select min(id) from ops where name = 'c10d::allreduce_')
             order by t.id"""
    found = []
    for depth in 0, 61:
        result = record(tmp_path / f"{depth}.db", TORCH2, JOBS / "ddp_on_engine_thread.py", depth)
        assert result.stdout == f"on the main thread: {depth == 0}\n"
        found.append(query(tmp_path / f"{depth}.db", sql))
    assert [name for name, md5 in found[1] if md5] == [
        "c10d::allreduce_",
        "aten::copy_",
        "aten::add_",
    ]
    assert found[1] == found[0]


def test_an_op_that_drops_out_with_the_default_generator_is_random(tmp_path):
    job = script(
        tmp_path / "job.py",
        """
        import sys, numpy, torch
        library = torch.library.Library("fused", "DEF")
        tags = [torch.Tag.nondeterministic_seeded]
        library.define("drop(Tensor x, float dropout_p, bool train) -> Tensor", tags=tags)
        values = numpy.random.default_rng(int(sys.argv[1])).random(9)
        library.impl("drop", lambda *arguments: torch.from_numpy(values.copy()), "CPU")
        for probability, train in (0.5, True), (0.0, True), (0.5, False):
            torch.ops.fused.drop(torch.ones(9), probability, train)
        """,
    )
    for seed in 1, 2:
        record(tmp_path / f"{seed}.db", TORCH2, job, seed)
    found = diff(tmp_path / "1.db", tmp_path / "2.db", "--all")["all"]
    assert [difference["cause"] for difference in found] == ["random", "op", "op"]


def test_the_uninitialised_results_of_gpu_kernels_are_not_hashed(tmp_path):
    record(tmp_path / "a.db", TORCH2, JOBS / "gpu_only_ops.py")
    sql = """select t.name from ops o join tensors t on t.op_id = o.id
             where o.name = ? and t.md5 is not null order by t.position"""
    hashed = {
        "_flash_attention_forward": ["output", "softmax_logsumexp"],
        "_efficient_attention_forward": ["output"],
        "_cudnn_attention_forward": ["output", "logsumexp"],
        "_cudnn_rnn": ["result0", "result1", "result2", "result4"],
    }
    assert {name: column(tmp_path / "a.db", sql, f"aten::{name}") for name in hashed} == hashed
    read = column(tmp_path / "a.db", "select name from inputs")
    assert "hx" in read and "dropout_state" not in read
