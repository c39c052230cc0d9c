"""Finds the shell commands in the manual, each with the output that the manual shows for it."""

import re
from dataclasses import dataclass, field

from harness import SOURCE, opsum

MAIN_HELP = "opsum --help"
FILES = ["README.md", "docs/*.md", "viewer/cli/help/*.txt"]
PAGES = [
    MAIN_HELP,
    *(str(path.relative_to(SOURCE)) for files in FILES for path in sorted(SOURCE.glob(files))),
]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```|(?<=\n\n)((?: {4}[^\n]*\n)+)", re.M | re.S)


@dataclass
class Command:
    line: str
    shown: list = field(default_factory=list)


def blocks(page):
    """Pairs of a language and a text. Indented blocks and examples of a help text are `sh`."""
    text = opsum("--help").stdout if page == MAIN_HELP else (SOURCE / page).read_text()
    if not page.endswith(".md"):
        return [("sh", text.split("\nExamples:\n")[1])]
    return [
        ("sh", indented) if indented else (language, fenced)
        for language, fenced, indented in BLOCK.findall(text)
    ]


def commands(page):
    """A `text` block shows the output of the command before it, as a `console` block does."""
    found = []
    for language, text in blocks(page):
        assert language in ("sh", "console", "text", "sql", "c", ""), f"{page}: what is {language}?"
        for line in filter(None, map(str.strip, text.replace("\\\n", "").splitlines())):
            if language == "sh" or (language == "console" and line.startswith("$ ")):
                found.append(Command(line.removeprefix("$ ")))
            elif language in ("console", "text") and line != "...":
                found[-1].shown.append(line)
            elif not language:
                assert not re.match(r"(\$|opsum|python|make) ", line), f"{page}: mark as sh: {line}"
    return found
