"""What a file is for, by its path."""

from functools import lru_cache
from posixpath import basename, dirname

from ingest.parsers.patterns import Pattern

REMEMBERED = 4096  # paths, since a range and its parts list the same ones

_PROSE = Pattern(
    r"(?i)\.(?:md|mdx|rst|adoc|markdown)$|^\.github/(?:ISSUE|PULL_REQUEST|DISCUSSION)_TEMPLATE|^(?:mkdocs|\.readthedocs)\.ya?ml$"
    r"|(?:^|/)(?:LICEN[CS]E|NOTICE|AUTHORS|CONTRIBUTORS|MAINTAINERS|CODEOWNERS|CHANGELOG|COPYING|README|CITATION)"
    r"(?:\.txt|\.cff)?$"
)
_IN_MANUAL = Pattern(r"(?i)^(?:[^/]+/)?(?:docs?|documentation|website)/")
_OF_MANUAL = Pattern(
    r"(?i)\.(?:txt|png|jpe?g|gif|svg|webp|ico|pdf|css|html|ipynb|pot?|bib)$|/(?:conf\.py|_toctree\.yml)$"
)
_READ_BY_CODE = Pattern(r"(?i)(?:^|/)(?:tests?|testing|testdata|fixtures?|__snapshots__|prompts?|templates?)/")
_DEPENDENCIES = Pattern(
    r"(?i)(?:requirements?|constraints?)[^/]*(?:/[^/]+)?\.(?:txt|in)$|\.lock$|(?:^|/)(?:pyproject\.toml|setup\.(?:py|cfg)"
    r"|Pipfile|tox\.ini|(?:environment|conda)[^/]*\.ya?ml|package(?:-lock)?\.json|pnpm-lock\.yaml|Cargo\.toml|go\.(?:mod|sum)"
    r"|pom\.xml|build\.gradle(?:\.kts)?|Gemfile|pixi\.toml|\.gitmodules|\.python-version|[^/]*(?:Docker|Container)file[^/]*"
    r"|(?:docker-)?compose\.ya?ml)$|(?:^|/)ci_commit_pins/"
)
_BUILD = Pattern(r"(?:^|/)(?:CMakeLists\.txt|Makefile|BUILD(?:\.bazel)?|meson\.build|build\.rs)$|\.(?:cmake|bzl|mk)$")
_TEST = Pattern(r"(?:^|/)test_[^/]+\.py$|_test\.(?:py|go|cc|cpp)$|\.(?:test|spec)\.[jt]sx?$|Tests?\.(?:java|kt)$")
_ASIDE = Pattern(r"(?i)(?:^|/)(?:examples?|samples?|demos?|tutorials?|notebooks?|docs?|documentation|website)/")
_DOCS_JOB = Pattern(
    r"(?i)(?:^|[^a-z])(?:docs?|documentation|doc(?:test|build)s?|sphinx|mkdocs|readme|website)(?:$|[^a-z])"
)
_TEXT_JOB = Pattern(r"(?i)lint|pre-commit|spell|typos|markdown|format|style|link.?check")


@lru_cache(REMEMBERED)
def is_document(path: str) -> bool:
    if lists_dependencies(path) or configures_build(path) or _READ_BY_CODE.search(path):
        return False
    return bool(_PROSE.search(path) or (_IN_MANUAL.search(path) and _OF_MANUAL.search(path)))


@lru_cache(REMEMBERED)
def lists_dependencies(path: str) -> bool:
    return bool(_DEPENDENCIES.search(path)) and not path.endswith((".md", ".rst"))


@lru_cache(REMEMBERED)
def configures_build(path: str) -> bool:
    return bool(_BUILD.search(path))


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def is_among_tests(path: str) -> bool:
    return not {"test", "tests"}.isdisjoint(path.split("/"))


@lru_cache(REMEMBERED)
def is_aside(path: str) -> bool:
    """Nothing else imports or installs it, so it matters only where it is itself run."""
    return is_test(path) or bool(_ASIDE.search(path))


def is_above(path: str, other: str) -> bool:
    return not dirname(path) or other.startswith(f"{dirname(path)}/")


def stem(path: str) -> str:
    return basename(path).partition(".")[0]


def subject_of(test_path: str) -> str:
    """`tests/test_mesh.py` is about `mesh`."""
    name = stem(test_path)
    for affix in ("test", "benchmark", "bench"):
        name = name.removeprefix(f"{affix}_").removesuffix(f"_{affix}")
    return name


def is_workflow(path: str) -> bool:
    return path.startswith(".github/workflows/") and path.endswith((".yml", ".yaml"))


def builds_documents(place: str) -> bool:
    """By the names of a workflow, a job and a step."""
    return bool(_DOCS_JOB.search(place))


def checks_text(place: str) -> bool:
    return bool(_TEXT_JOB.search(place))
