"""The recipe, as printed, on real git and pytest."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from dashboards.bisection.planning.recipes import recipe
from tests.support.programs import require

PASSES = "def test_b(): pass"
FAILS = "def test_b(): assert 0"
OTHER = "def test_a(): pass"
SKIPS = "import pytest\ndef test_b(): pytest.skip()"
NO_IMPORT = f"import nope\n{PASSES}"


def bisected(folder, versions, test="t.py::test_b"):
    """What it prints, with each commit as cN. None is a commit without the file."""
    require("git")
    env = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(folder),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }

    def shell(script):
        return subprocess.run([require("sh"), "-c", script], cwd=folder, env=env, capture_output=True, text=True).stdout

    shell("git init -qb main; git config user.name a; git config user.email a@example.com")
    shas = []
    for text in versions:
        if text:
            (folder / "t.py").write_text(text)
        shas.append(shell("git add -A; git commit -q --allow-empty -m change; git rev-parse HEAD").strip())
    said = shell(recipe(shas[0], shas[-1], test))
    assert shell("git branch --show-current") == "main\n"
    for number, sha in enumerate(shas):
        said = said.replace(sha, f"c{number}")
    return said


@pytest.mark.parametrize(
    ("versions", "expected"),
    [
        ([None, OTHER, OTHER, FAILS, FAILS], "c3 is the first bad commit"),
        ([PASSES, NO_IMPORT, NO_IMPORT, PASSES, FAILS], "c4 is the first bad commit"),
        ([PASSES, SKIPS, FAILS], "could be any of"),
        ([None, None, None], "Nothing to search"),  # as when its id is rooted in another folder
        ([FAILS, FAILS, FAILS], "Nothing to search"),
    ],
)
def test_it_names_the_commit_or_none(tmp_path, versions, expected):
    assert expected in bisected(tmp_path, versions)


def test_a_file_that_cannot_be_imported_may_itself_be_the_break(tmp_path):
    assert "c1 is the first bad commit" in bisected(tmp_path, [PASSES, NO_IMPORT, NO_IMPORT], "t.py")


def test_a_recipe_keeps_a_test_id_one_word():
    test = "t.py::test_a[$(reboot); 'x']"
    assert shlex.split(recipe("a", "b", test).splitlines()[0]) == [f"test={test}"]
    assert "pytest" not in recipe("a", "b", "-p=evil.py::x")
