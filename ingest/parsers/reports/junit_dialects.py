"""Which tool wrote a JUnit suite. None of them says, and they mean different things by the same elements."""

from enum import Enum, auto

from ingest.parsers.documents import Element
from ingest.parsers.patterns import Pattern

_PYTEST_ATTRIBUTES = {"name", "errors", "failures", "skipped", "tests", "time", "timestamp", "hostname"}
_GRADLE_ATTRIBUTES = ["name", "tests", "skipped", "failures", "errors", "timestamp", "hostname", "time"]
_JAVASCRIPT_ROOTS = ("jest tests", "vitest tests", "Mocha Tests")
_JAVASCRIPT_FILE = Pattern(r"\.[cm]?[jt]sx?$")
_TEST_MODULE = Pattern(r"(?:^|\.)(?:test_\w+|\w+_test)(?:\.|$)")
_JVM_CLASS = Pattern(r"^(?:[a-z]\w*\.)+[A-Z][\w$]*$")
_IDENTIFIER = Pattern(r"^[^\s\[(]+(?:[\[(].*)?$")  # with its parameters, if it has any


class Dialect(Enum):
    PYTEST = auto()
    GO = auto()
    GRADLE = auto()
    JAVASCRIPT = auto()
    OTHER = auto()


def dialect_of(suite: Element, cases: list[Element]) -> Dialect:
    parent = suite.getparent()
    root_name = "" if parent is None else parent.get("name", "")
    if _is_pytest(suite, cases):
        return Dialect.PYTEST
    if suite.find("properties/property[@name='go.version']") is not None:
        return Dialect.GO
    if parent is None and list(suite.attrib) == _GRADLE_ATTRIBUTES:
        return Dialect.GRADLE
    if root_name in _JAVASCRIPT_ROOTS or suite.get("name") in _JAVASCRIPT_ROOTS:
        return Dialect.JAVASCRIPT
    return Dialect.OTHER


def _is_pytest(suite: Element, cases: list[Element]) -> bool:
    """`junit_suite_name` renames the suite, and only newer versions name the root."""
    if suite.get("name") == "pytest" or suite.find("testcase/skipped[@type='pytest.skip']") is not None:
        return True

    parent = suite.getparent()
    if parent is None or parent.attrib:
        return parent is not None and parent.get("name") == "pytest tests"
    if set(suite.attrib) != _PYTEST_ATTRIBUTES:
        return False
    return any(_TEST_MODULE.search(owner) for owner in {case.get("classname", "") for case in cases})


def may_be_tries(case: Element, dialect: Dialect) -> bool:
    """Whether cases that share this one's name can be one test, and not several that their author named alike."""
    name = case.get("name", "").strip()
    owner = case.get("classname", "").strip()
    if dialect == Dialect.GRADLE:  # the methods of a class number their parameter sets alike: `[1] true`
        return not name.startswith("[")
    if dialect != Dialect.OTHER:
        return dialect != Dialect.JAVASCRIPT

    # Titles in free text are often repeated, and JavaScript's runners write only a test's last try.
    if not _IDENTIFIER.match(name) or owner == name or _JAVASCRIPT_FILE.search(case.get("file") or owner):
        return False
    # Surefire has elements for tries, and under TestNG all of a method's parameter sets have one name.
    return not _JVM_CLASS.match(owner)
