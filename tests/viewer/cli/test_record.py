"""`opsum record` and the bare preload: options, paths, exit statuses and the finished file."""

import os
import re
import shutil
import socket
import sqlite3
import sys

import pytest
from harness import BUILD, OPSUM, SHIM, STRESS, column, opsum, query, record, run

JOB = (STRESS, 5, "work")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def preloaded(*command, **variables):
    return run(*command, env={"LD_PRELOAD": SHIM, **variables})


@pytest.mark.parametrize(
    "flags, words",
    [
        (["--precision", "decimals=16"], "decimals=N (0 to 15)"),
        (["--precision", "bits=0"], "bits=N (1 to 51)"),
        (["--precision", "-1"], "--precision"),
        (["--precision", "3x"], "--precision"),
        (["--hash", "sha1"], "md5-tree or md5"),
        (["--steps", "5-2"], "rising range"),
        (["--steps", "99999999999999999999"], "--steps"),
        (["--inputs", "some"], "new or all"),
        (["--verify=most"], "sample or all"),
        (["--max-size", "12 parsecs"], "500M"),
        (["--max-size", "1K"], "128K or more"),
        (["--only", ""], "a pattern"),
        (["--stack-s"], "did you mean --stacks"),
        (["-o", "."], "name a file"),
        (["-o", "/dev/null"], "name a file"),
        (["-o", "/proc/no/such/run.db"], "cannot create the folder"),
        (["-o", "/proc/run.db"], "choose another path"),
        (["-o", "%x.db"], "h, p, q{NAME}"),
        (["-o", "%q{NO_SUCH_VARIABLE}.db"], "NO_SUCH_VARIABLE is not set"),
    ],
)
def test_a_bad_option_gets_one_line_before_the_job_starts(flags, words):
    result = opsum("record", *flags, "--", "touch", "ran", status=125)
    assert result.stderr.count("\n") == 1 and words in result.stderr
    assert os.listdir() == []


def test_the_exit_status_is_the_jobs():
    record("a.db", "sh", "-c", "exit 42", status=42)
    record("b.db", "sh", "-c", "kill -USR1 $$", status=138)
    assert query("a.db", "select exit_status, ending from processes") == [(42, "exit")]
    assert query("b.db", "select exit_status, ending from processes") == [(138, "signal")]


def test_a_command_that_cannot_run_costs_no_earlier_trace(tmp_path):
    record("a.db", *JOB)
    (tmp_path / "plain").write_text("")
    record("a.db", "no-such-program", flags=["--force"], status=127)
    record("a.db", "./plain", flags=["--force"], status=126)
    assert column("a.db", "select count(*) from ops") == [5]


def test_standard_streams_pass_through():
    result = record("a.db", "sh", "-c", "cat; echo oops >&2", input="text\n")
    assert (result.stdout, result.stderr) == ("text\n", "oops\n")


def test_a_trace_is_replaced_only_by_force():
    record("a.db", *JOB)
    assert "--force" in record("a.db", "true", status=125).stderr
    assert column("a.db", "select count(*) from ops") == [5]
    record("a.db", STRESS, 2, "work", flags=["--force"])
    assert column("a.db", "select count(*) from ops") == [2]


@pytest.mark.parametrize("size", [0, 5000], ids=["empty", "cut short"])
def test_force_replaces_what_is_left_of_a_trace(size):
    record("a.db", *JOB)
    os.truncate("a.db", size)
    record("a.db", STRESS, 2, "work", flags=["--force"])
    assert column("a.db", "select count(*) from ops") == [2]


@pytest.mark.parametrize(
    "make", ["echo 'print(1)' >run-1.db", "sqlite3 run-1.db 'create table t(x)'"]
)
def test_force_never_replaces_a_file_that_is_no_trace(make, tmp_path):
    run("sh", "-c", make)
    before = (tmp_path / "run-1.db").read_bytes()
    for flags in [], ["--force"]:
        assert "is not a trace" in record("run-1.db", *JOB, flags=flags, status=125).stderr
        assert "is not a trace" in opsum("repeat", "-o", ".", *flags, "--", *JOB, status=2).stderr
    preloaded(*JOB, OPSUM_OUTPUT="run-1.db", OPSUM_FORCE=1)
    assert (tmp_path / "run-1.db").read_bytes() == before
    assert sorted(os.listdir()) == ["run-1.1.db", "run-1.db"]


def test_the_path_is_expanded_once_and_its_folders_are_made():
    record("dé jà/%q{TAG}/%h-100%%.db", "sh", "-c", f"TAG=y {STRESS} 5 work", env={"TAG": "x"})
    assert os.listdir("dé jà") == ["x"]
    assert os.listdir("dé jà/x") == [f"{socket.gethostname()}-100%.db"]


def test_the_finished_trace_is_one_file_with_no_journal():
    record("a.db", *JOB)
    assert os.listdir() == ["a.db"]
    assert column("a.db", "pragma journal_mode") == ["delete"]


def test_every_view_has_the_columns_that_scripts_rely_on():
    record("a.db", *JOB)
    promised = {
        "meta": "process_id, key, value",
        "processes": "id, parent_id, pid, host, rank, command, exit_status",
        "ops": "id, uid, api, process_id, thread, parent_id, layer, name, step, phase, module, "
        "file, line, attrs, impl, grad_node_id, start_ns, duration_ns",
        "tensors": "id, uid, op_id, position, dtype, shape, layout, device, md5, nan_count, "
        "inf_count, min, max, mean, l2",
        "inputs": "op_id, position, tensor_id",
        "grad_nodes": "id, uid, name, forward_op_id",
        "checks": "op_id, verdict, error, bound, detail",
        "notices": "process_id, kind, count, message",
    }
    for view, names in promised.items():
        have = column("a.db", "select name from pragma_table_info(?)", view)
        assert set(names.split(", ")) <= set(have)
    with pytest.raises(sqlite3.OperationalError):
        query("a.db", "select no_such_column from ops")


@pytest.mark.parametrize("job", [JOB, ("sh", "-c", f"{STRESS} 5 work; :"), ("env", *JOB)])
def test_a_bare_preload_leaves_a_complete_trace_at_exit(job):
    preloaded(*job, OPSUM_OUTPUT="a.db", OPSUM_PRECISION="3")
    assert os.listdir() == ["a.db"]
    assert column("a.db", "select count(*) from ops") == [5]
    assert column("a.db", "select value from meta where key = 'precision'") == ["decimals=3"]
    assert set(column("a.db", "select exit_status from processes")) == {0}


@pytest.mark.parametrize(
    "start",
    [
        "subprocess.run([program], env={})",
        "subprocess.run([os.path.basename(program)], env={'PATH': '/nowhere:.'})",
        "os.waitpid(os.posix_spawn(program, [program], {}), 0)",
        "os.environ.pop('LD_PRELOAD'); os.execv(program, [program])",
        "subprocess.run(['env', '-i', program])",
    ],
)
def test_a_program_that_is_started_without_the_preload_is_noted(start):
    for name, kind in ("python3.99", "unattached"), ("helper", "info"):
        shutil.copy("/usr/bin/env", name)
        job = f"import os, subprocess; program = './{name}'; {start}"
        output = record(f"{name}.db", sys.executable, "-c", job).stdout
        assert "LD_PRELOAD=" not in output and not os.path.exists(f"{name}.db-log")
        [(noted, message)] = query(f"{name}.db", "select kind, message from notices")
        assert noted == kind and message.startswith(f"{name} was started without")


def test_looking_for_a_library_leaves_no_notice():
    job = "import ctypes.util; print(ctypes.util.find_library('m'))"
    assert record("a.db", sys.executable, "-c", job).stdout == "libm.so.6\n"
    assert query("a.db", "select * from notices") == []


def test_a_bare_preload_works_under_bash():
    preloaded("bash", "-c", f"{STRESS} 2 work; {STRESS} 3 work; :", OPSUM_OUTPUT="a.db")
    assert os.listdir() == ["a.db"]
    assert column("a.db", "select count(*) from ops group by process_id") == [2, 3]


def test_a_bare_preload_takes_the_next_free_name():
    preloaded(*JOB)
    assert "run.1.db" in preloaded(*JOB).stderr
    assert sorted(os.listdir()) == ["run.1.db", "run.db"]


@pytest.mark.parametrize("bad", [{"OPSUM_HASH": "crc"}, {"OPSUM_OUTPUT": "/proc/run.db"}])
def test_a_bare_preload_that_cannot_record_says_so_once_and_lets_the_job_run(bad):
    result = preloaded("sh", "-c", f"{STRESS} 5 work; {STRESS} 5 work", **bad)
    assert result.stdout == "checksum 10\n" * 2
    assert result.stderr.count("\n") == 1


def test_opsum_itself_is_not_recorded_by_an_exported_preload():
    preloaded(OPSUM, "--version")
    assert os.listdir() == []


def test_only_listed_variables_reach_the_trace(tmp_path):
    record("a.db", *JOB, env={"OMP_NUM_THREADS": "1", "API_TOKEN": "hunter2"})
    assert ("env.OMP_NUM_THREADS", "1") in query("a.db", "select key, value from meta")
    assert b"hunter2" not in (tmp_path / "a.db").read_bytes()


@pytest.mark.parametrize(
    "name", ["RANK", "PADDLE_TRAINER_ID", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK"]
)
def test_the_rank_comes_from_the_launcher(name):
    record("a.db", "sh", "-c", f"{name}=3 {STRESS} 1 work; :")
    rows = query("a.db", "select rank, parent_id from processes order by id")
    assert rows == [(None, None), (3, 1)]


def test_a_command_is_stored_as_a_shell_would_read_it():
    words = ["printf", "%s\\n", "it's", "$(x)", "a b", ""]
    record("a.db", *words)
    [stored] = column("a.db", "select command from processes")
    assert run("sh", "-c", stored).stdout == run(*words).stdout


def test_a_job_that_outlives_its_command_is_still_recorded():
    os.mkfifo("go")
    os.mkfifo("done")
    record("a.db", "sh", "-c", f"(read line <go; {STRESS} 5 work; echo >done) >/dev/null 2>&1 &")
    run("sh", "-c", "echo >go; cat done; while [ -d a.db-log ]; do sleep 0.05; done", timeout=60)
    assert column("a.db", "select count(*) from ops") == [5]


def test_stacks_name_the_functions_that_led_to_an_op():
    record("a.db", *JOB, flags=["--stacks"])
    for stack in column("a.db", "select stack from ops"):
        assert re.search(r"^main \(stress\+0x", stack, re.M) and "libopsum" not in stack


def test_a_moved_tree_with_spaces_in_its_path_records(tmp_path):
    for folder in "bin", "lib":
        shutil.copytree(BUILD / folder, tmp_path / "my tools" / folder)
    run(tmp_path / "my tools/bin/opsum", "record", "--", "sh", "-c", f"{STRESS} 5 work; :")
    assert column("run.db", "select count(*) from ops") == [5]


def test_a_static_program_is_reported_as_unattached():
    record("a.db", "/sbin/ldconfig", "--version")
    assert column("a.db", "select kind from notices") == ["unattached"]


def test_a_recording_of_opsum_itself_says_why_it_is_empty():
    record("outer.db", OPSUM, "record", "-o", "inner.db", "--", *JOB)
    [(kind, message)] = query("outer.db", "select kind, message from notices")
    assert kind == "unattached" and "opsum itself" in message
    assert column("inner.db", "select count(*) from ops") == [5]
