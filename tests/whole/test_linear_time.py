"""Text from outside meets only engines whose time grows with its length: RE2 and Hyperscan."""

import ast

import pytest

from ciwatch.home import ROOT

SOURCE = [path for package in ("ciwatch", "dashboards", "ingest") for path in sorted((ROOT / package).rglob("*.py"))]
BACKTRACKING_MODULES = {"re", "regex", "sre_compile", "fnmatch"}
# Ways to reach Python's engine, or the database's, through a library.
BACKTRACKING_NAMES = {"re_path", "RegexValidator", "RegexField", "_lazy_re_compile"}
BACKTRACKING_LOOKUPS = ("__regex", "__iregex")


def backtracking_uses(source):
    found = []
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.alias(name=name) if name in BACKTRACKING_MODULES | BACKTRACKING_NAMES:
                found.append(name)
            case ast.ImportFrom(module=module) if module in BACKTRACKING_MODULES:
                found.append(module)
            case ast.Attribute(attr=name) if name in BACKTRACKING_NAMES:
                found.append(name)
            case ast.keyword(arg=str(name)) if name.endswith(BACKTRACKING_LOOKUPS):
                found.append(name)
    return found


def test_no_source_file_uses_a_backtracking_engine():
    uses = {str(path.relative_to(ROOT)): backtracking_uses(path.read_text()) for path in SOURCE}

    assert len(uses) > 100
    assert {name: found for name, found in uses.items() if found} == {}


@pytest.mark.parametrize(
    "source",
    [
        "import os, re as patterns",
        "def match():\n    from fnmatch import fnmatchcase",
        "from django.urls import re_path",
        "validators.RegexValidator('(a+)+$')",
        "Job.objects.filter(name__iregex=words)",
    ],
)
def test_each_way_in_is_noticed(source):
    assert backtracking_uses(source)
