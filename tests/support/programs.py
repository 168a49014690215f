"""Programs that some tests need. A missing one skips the test, except in CI, where it fails."""

import os
import shutil
from glob import glob

import pytest

# Debian keeps PostgreSQL's server programs off the PATH.
EXTRA_FOLDERS = sorted(glob("/usr/lib/postgresql/*/bin"), reverse=True)


def find(name):
    return shutil.which(name, path=os.pathsep.join([*EXTRA_FOLDERS, os.environ.get("PATH", "")]))


def require(*names):
    """The path of the first of these programs that is installed."""
    for name in names:
        if path := find(name):
            return path
    return missing(" or ".join(names))


def missing(name):
    reason = f"{name} is not installed"
    if os.environ.get("CIWATCH_TEST_FORBID_SKIPS"):
        pytest.fail(reason)
    pytest.skip(reason)
