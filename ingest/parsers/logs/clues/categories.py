"""What the built-in rules say of an error's text."""

from functools import cache
from typing import NamedTuple

from ingest.parsers.logs.rules import built_in
from ingest.parsers.patterns import Pattern, PatternSet
from ingest.parsers.types import Category

_QUOTATION = Pattern(
    r"^(?:AssertionError: )?(?:assert\b|(?:Expected )?[Rr]egex)|DID NOT RAISE|^\[XPASS\(strict"
    r"|^(?:Error: )?expect\(|^[\w.]*Assertion\w*Error: (?i:expected)\b"
)
_MISSING_NAME = Pattern(r"cannot import name \S+ from (?:partially initialized module )?'([\w.]+)'(.*)")
_MISSING_MODULE = Pattern(r"No module named '?([\w.]+)")
_WORKSPACE = Pattern(r"[/\\](?:_?work|__w|a)[/\\]([\w.-]+)[/\\]")
_INSTALLED = ("site-packages", "dist-packages", "/lib/python", "\\lib\\", "\\Lib\\")
_USUAL_FOLDERS = frozenset({"src", "app", "tests", "test", "scripts", "tools", "utils"})


class RuleMatch(NamedTuple):
    rank: int  # the rule's place in the list
    category: Category


@cache
def _patterns() -> PatternSet:
    return PatternSet(rule.pattern for rule in built_in().cause)


def built_in_match(text: str) -> RuleMatch | None:
    """The first rule that fits. An assertion may quote any error without suffering it."""
    found = _patterns().matching(text)
    if not found or _QUOTATION.search(text):
        return None
    return RuleMatch(found[0], built_in().cause[found[0]].category)


def is_own_import(text: str, traceback: str, repository: str) -> bool:
    """Whether a failed import is of the project's own code, which no change of dependencies would mend."""
    if missing_name := _MISSING_NAME.search(text):
        module, location = missing_name.groups()
        is_located = "/" in location or "\\" in location
        if is_located and not _is_installed(location):
            return True
    elif missing_module := _MISSING_MODULE.search(text):
        module = missing_module[1]
    else:
        return False

    package, dot, _submodule = module.partition(".")
    own_names = {repository.rpartition("/")[2], *(folder[1] for folder in _WORKSPACE.finditer(traceback))}
    if package in _USUAL_FOLDERS or package.lower() in {name.lower().replace("-", "_") for name in own_names}:
        return True

    frames = [line for line in traceback.splitlines() if ".py" in line and not _is_installed(line)]
    return bool(dot) and any(f"/{package}/" in f"/{frame.lstrip()}".replace('"', "/") for frame in frames)


def _is_installed(path: str) -> bool:
    return any(folder in path for folder in _INSTALLED)
