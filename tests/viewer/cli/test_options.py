"""What every command does with an option whose value is forgotten, or is in the wrong place."""

import os
import re

import pytest
from harness import SOURCE, opsum, script

TRACE = SOURCE / "tests/fixtures/format-1.db"
# For each command: one of its options, and its operands.
COMMANDS = {
    "record": (["--force"], ["touch", "ran"]),
    "repeat": (["-n2"], ["touch", "ran"]),
    "diff": (["--json"], [TRACE, TRACE]),
    "show": (["--js"], [TRACE]),
    "verify": (["--json"], [TRACE]),
    "repro": (["-o", "bug"], [TRACE, "1/addmm#0"]),
    "export": (["--to=csv"], [TRACE]),
}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def options_with_values(command):
    rows = re.findall(r"^  (?:(-\w), )?(-[-\w]+) \S+  ", opsum(command, "--help").stdout, re.M)
    return [name for row in rows for name in row if name]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_forgotten_value_is_an_error(command):
    other_option, operands = COMMANDS[command]
    options = options_with_values(command)
    assert options
    for option in options:
        for rest in ["--"], other_option:
            status = 125 if command == "record" else 2
            result = opsum(command, option, *rest, *operands, status=status)
            assert result.stderr.startswith(f"opsum: {option} needs a value before {rest[0]};")
    assert os.listdir() == []


def test_a_value_may_still_start_with_a_dash():
    opsum("record", "-o", "-out.db", "--", "true")
    opsum("show", TRACE, "--html=--json")
    assert sorted(os.listdir()) == ["--json", "-out.db"]
    assert opsum("export", TRACE, "--to", "csv", "-o", "-").stdout.startswith("rank,")


@pytest.mark.parametrize("command, status", [("record", 127), ("repeat", 2)])
@pytest.mark.parametrize(
    "words, hint",
    [
        (["--verify", "all", "--", "true"], "did you mean --verify=all?"),
        (["--verify", "sample", "true"], "did you mean --verify=sample?"),
        (["--inner", "1", "--", "true"], "--inner takes no value"),
        (["--verify", "pyhton"], "check its name and PATH"),
        (["--verify", "--", "all"], "check its name and PATH"),
    ],
)
def test_a_value_that_is_taken_for_the_command_gets_a_hint(command, status, words, hint):
    assert hint in opsum(command, *words, status=status).stderr


def test_a_program_that_is_named_like_a_value_still_runs(tmp_path):
    script(tmp_path / "all", "#!/bin/sh\necho ran\n").chmod(0o755)
    assert opsum("record", "--verify", "all", env={"PATH": tmp_path}).stdout == "ran\n"
