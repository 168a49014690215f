"""Programs that some tests need. A missing one skips the test, except in CI, where it fails."""

import os
import shutil
from glob import glob
from pathlib import Path

import pytest

# Debian keeps PostgreSQL's server programs off the PATH.
POSTGRESQL_FOLDERS = sorted(glob("/usr/lib/postgresql/*/bin"), reverse=True)
# Where .ci/run puts what Debian does not package.
TOOLS = Path(__file__).parents[2] / ".ci" / "tools"
TOOL_FOLDERS = [TOOLS / "bin", TOOLS / "runners" / "bin", TOOLS / "node" / "node_modules" / ".bin"]


def find(name):
    folders = [*POSTGRESQL_FOLDERS, os.environ.get("PATH", ""), *map(str, TOOL_FOLDERS)]
    return shutil.which(name, path=os.pathsep.join(folders))


def require(*names):
    """The path of the first of these programs that is installed."""
    for name in names:
        if path := find(name):
            return path
    return missing(" or ".join(names))


def require_file(path):
    """For a library, which has no program to look for."""
    if not Path(path).exists():
        missing(path)


def missing(name):
    reason = f"{name} is not installed"
    if os.environ.get("CIWATCH_TEST_FORBID_SKIPS"):
        pytest.fail(reason)
    pytest.skip(reason)
