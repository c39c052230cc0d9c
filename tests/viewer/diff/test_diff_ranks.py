"""diff on distributed jobs: between two runs, and between the ranks of one."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import TORCH2, diff, opsum, record
from many_ranks import distributed
from traces import JOBS, editing


@pytest.fixture
def sound(recordings):
    return distributed(recordings, "sound", 2)


def replicas(run, status):
    opsum("diff", "--ranks", run, status=status)
    return json.loads(opsum("diff", "--ranks", run, "--json", status=status).stdout)


def test_a_distributed_job_is_the_same_as_itself_and_its_replicas_agree(recordings, sound):
    report = diff(sound, distributed(recordings, "again", 2))
    assert (report["verdict"], report["only_in_a"], report["only_in_b"]) == ("same", 0, 0)
    report = replicas(sound, 0)
    assert (report["verdict"], report["ranks"], report["parameters"]) == ("same", 2, 6)


def test_a_flipped_bit_is_found_with_and_without_a_second_run(recordings, sound):
    flipped = distributed(recordings, "flip", 2, "flip", 1, 2)
    for first in diff(sound, flipped)["first"], replicas(flipped, 1)["first"]:
        op = first["a"]
        assert (first["cause"], op["rank"], op["step"], op["name"]) == (
            "outside",
            1,
            2,
            "aten::addmm",
        )
        assert first["tensor"]["a"]["shape"] == [4, 32]
    text = opsum("diff", "--ranks", flipped, status=1).stdout
    assert "rank 1 differs from the others in step 2" in text


def test_a_difference_is_followed_through_collectives_to_its_rank(recordings, sound):
    spoilt = distributed(recordings, "nan", 2, "nan", 1, 1)
    report = diff(sound, spoilt, "--all")
    op = report["first"]["b"]
    assert (op["rank"], op["step"], op["name"]) == (1, 1, "aten::mul")
    assert {(birth["a"] or birth["b"])["rank"] for birth in report["all"]} == {1}
    first = json.loads(opsum("show", spoilt, "--nan", "--json").stdout)["first"]
    assert (first["rank"], first["step"], first["name"]) == (1, 1, "aten::mul")
    alone = diff(sound / "host-sound-2.db", spoilt / "host-nan-2.db")["first"]
    assert alone["a"]["name"].startswith("c10d::") and "not in these traces" in alone["explanation"]


def test_the_minority_is_blamed_and_an_even_split_is_admitted(recordings, tmp_path):
    run = distributed(recordings, "rate", 3, "rate", 0, 1)
    first = replicas(run, 1)["first"]
    assert (first["rank"], first["step"], first["ranks_b"]) == (0, 2, [2, 1])
    shutil.copytree(run, tmp_path / "two", ignore=shutil.ignore_patterns("*-1.db"))
    assert replicas(tmp_path / "two", 1)["first"]["rank"] is None


def last_update(recordings, steps, ending):
    return recordings.job(
        f"last-update-{steps}-{ending}", TORCH2, JOBS / "last_update.py", steps, ending
    )


@pytest.mark.parametrize("steps", [1, 3])
def test_the_last_update_is_compared_too(recordings, steps):
    run = last_update(recordings, steps, "other")
    first = replicas(run, 1)["first"]
    assert (first["step"], first["written"], first["a"]["phase"]) == (steps - 1, True, "optimizer")
    assert (
        "0.weight, float32[4, 4], written as self" in opsum("diff", "--ranks", run, status=1).stdout
    )


def test_replicas_that_are_made_equal_after_the_last_update_agree(recordings):
    assert replicas(last_update(recordings, 3, "averaged"), 0)["parameters"] == 2


def test_the_shards_of_a_bias_of_zeros_are_no_replicas(recordings):
    assert replicas(last_update(recordings, 3, "sharded"), 0)["parameters"] == 2


def tensor_parallel(folder, variant):
    def record_rank(rank):
        command = (TORCH2, JOBS / "tensor_parallel.py", folder / "store", variant)
        record(folder / f"run/{rank}.db", *command, env={"OMP_NUM_THREADS": 1, "RANK": rank})

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(record_rank, range(2)))
    return folder / "run"


@pytest.mark.parametrize("variant", ["sound", "autocast"])
def test_nor_are_those_of_a_bias_that_its_own_op_adds(variant, tmp_path):
    assert replicas(tensor_parallel(tmp_path, variant), 0)["verdict"] == "same"


@pytest.mark.parametrize("name", ["row_bias", "norm", "shift"])
def test_a_replicated_constant_beside_a_shard_is_still_compared(name, tmp_path):
    text = opsum("diff", "--ranks", tensor_parallel(tmp_path, name), status=1).stdout
    assert f"parameter    {name}, " in text


def test_a_missing_rank_makes_a_run_incomplete(sound):
    report = diff(sound, sound / "host-sound-2.db")
    assert report["verdict"] == "incomplete" and "rank 1" in report["incomplete"][0]


def test_replicas_that_were_left_out_are_named(recordings, sound, tmp_path):
    shutil.copy(sound / "host-sound-2.db", tmp_path)
    with editing(sound / "host-sound-1.db", tmp_path / "other.db") as trace:
        trace.execute("update process_rows set rank = 3")
    assert replicas(tmp_path, 0)["caveats"] == ["Of the ranks 0 to 3, only 2 are in these traces."]
    flipped = distributed(recordings, "flip", 2, "flip", 1, 2)
    shutil.copytree(sound, tmp_path / "restarted")
    shutil.copy(flipped / "host-flip-1.db", tmp_path / "restarted/later.db")
    assert '"rank 1 #2" trains too' in replicas(tmp_path / "restarted", 1)["incomplete"][0]


def test_without_shared_parameters_there_is_nothing_to_compare(sound, tmp_path):
    assert (
        "fewer than two ranks"
        in opsum("diff", "--ranks", sound / "host-sound-1.db", status=2).stderr
    )
    shutil.copy(sound / "host-sound-1.db", tmp_path)
    with editing(sound / "host-sound-2.db", tmp_path / "other.db") as trace:
        trace.execute("update tensor_rows set md5 = randomblob(16) where md5 is not null")
    assert "nothing to compare" in opsum("diff", "--ranks", tmp_path, status=2).stderr


def test_a_uid_that_all_ranks_have_needs_a_choice(sound):
    assert "--rank" in opsum("show", sound, "1/gelu#0", status=2).stderr
    assert "rank 1" in opsum("show", sound, "1/gelu#0", "--rank", 1).stdout
