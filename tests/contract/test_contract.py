"""What has been released may be added to, but never removed or changed."""

import pytest
from contract import (
    DOCUMENTS,
    EXAMPLE,
    OTHER_RANK,
    WRONG_CONVOLUTION,
    edited,
    json_fields,
    released,
    view_columns,
)
from harness import STRESS, column, opsum, record

SHORT_JOB = [STRESS, 1, "work"]


def settings(trace):
    return column(trace, "select key || '=' || value from meta where process_id is null")


@pytest.mark.parametrize("line", released("commands"))
def test_a_released_command_line_gives_its_exit_status(line, tmp_path):
    edited(tmp_path / "a.db")
    edited(tmp_path / "b.db", WRONG_CONVOLUTION)
    edited(tmp_path / "paddle.db", "update sites set layer = 'paddle' where layer = 'torch';")
    edited(tmp_path / "ranks/0.db")
    edited(tmp_path / "ranks/1.db", OTHER_RANK)
    (tmp_path / "job").symlink_to(EXAMPLE)
    status, *arguments = line.split()
    opsum(*arguments, status=int(status), cwd=tmp_path)


@pytest.mark.parametrize("line", released("record-options"), ids=lambda line: line.split()[0])
def test_a_released_record_option_works_as_a_flag_and_as_a_variable(line, tmp_path):
    flag, variable, setting = line.split()
    name, value = variable.split("=", 1)
    record(tmp_path / "flag.db", *SHORT_JOB, flags=[flag])
    record(tmp_path / "variable.db", *SHORT_JOB, env={name: value})
    # Its status is 2 where the flag leaves no op to compare.
    opsum("repeat", "-o", tmp_path / "runs", flag, "--", *SHORT_JOB, status=None)
    for trace in "flag.db", "variable.db", "runs/run-2.db":
        assert setting in settings(tmp_path / trace)


def test_variables_name_the_trace_and_replace_it(tmp_path):
    trace = tmp_path / "named.db"
    opsum("record", "--", "true", env={"OPSUM_OUTPUT": trace}, cwd=tmp_path)
    record(trace, "false", status=125)
    record(trace, "false", env={"OPSUM_FORCE": 1}, status=1)
    assert "command=false" in settings(trace)


@pytest.mark.parametrize("kind", DOCUMENTS)
def test_every_released_json_field_is_there_with_its_type(kind, tmp_path):
    assert sorted(set(released(kind)) - json_fields(kind, tmp_path)) == []


def test_every_released_view_has_its_columns_in_their_places(tmp_path):
    assert sorted(set(released("views")) - view_columns(tmp_path)) == []
