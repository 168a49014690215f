"""Failed steps of many tools. They are written after the tools' output, and are no measure of accuracy.

In steps/, a case begins `§ name | allowed categories | command`, and `» ` marks each line that may be its cause.
"""

from pathlib import Path

import pytest

from tests.ingest.parsers.causes.support import LINES_BEFORE_OUTPUT, cause_of

MARK = "» "


def cases():
    for path in sorted(Path(__file__).with_name("steps").glob("*.txt")):
        for case in f"\n{path.read_text()}".split("\n§ ")[1:]:
            heading, _, output = case.partition("\n")
            name, categories, command = heading.split(" | ", 2)
            yield pytest.param(command, output.splitlines(), categories.split(), id=name)


@pytest.mark.parametrize(("command", "lines", "categories"), list(cases()))
def test_the_cause_is_the_marked_line(command, lines, categories):
    cause = cause_of("\n".join(line.removeprefix(MARK) for line in lines), command)

    marked = [number for number, line in enumerate(lines, LINES_BEFORE_OUTPUT + 1) if line.startswith(MARK)]
    assert cause.line in marked or not (marked or cause.certain), cause.text
    assert cause.category in categories, cause.text
