"""What a job's name says about its place in a run."""

from functools import lru_cache

from ingest.names import CACHED_NAMES, LEFT_OUT, identity
from ingest.parsers.patterns import Pattern

# With a dot, and standing alone or after a `v`: `a2`, `qwen2.5` and `1.5b` are models, and `(2)` counts shards.
_VERSION = Pattern(
    r"(?i)(^|[^\pL\pN.])(v|py|python|torch|cuda|rocm)?\d+(?:\.\d+)+(?:[.-]?(?:rc|a|b|dev|post)\d+)?($|[^\pL\pN.])"
)
_MATRIX_VALUES = Pattern(r" \([^()]*(?:\)|$)")
_WAITS = Pattern(r"(?i)(?:^|[^a-z])(?:a?wait|poll|watch|monitor|gatekeeper|gate|all[ _-]?checks)(?:$|[^a-z])")
_MAKES = Pattern(
    r"(?i)(?:^|[^a-z])(?:build\w*|compil\w+|make|cmake|packag\w+|wheels?|images?|docker|deploy\w*|publish\w*|release"
    r"|provision\w*|clang|gcc|msvc|bazel)(?:$|[^a-z])"
)
_CHOOSES = Pattern(
    r"(?i)(?:^|[^a-z])(?:set[ _-]?up|prepare|changes|changed|filter|matrix|parse|select\w*|detect|determine|discover"
    r"|collect|generate|authori[sz]e|approv\w+|permissions?|labels?|trigger|start)(?:$|[^a-z])"
)
_LINTS = Pattern(
    r"(?i)(?:^|[^a-z])(?:lint\w*|format\w*|pre[ _-]?commit|style|code[ _-]?quality|ruff|flake8|mypy|type[ _-]?check\w*"
    r"|clang[ _-]?tidy|static[ _-](?:checks?|analysis))(?:$|[^a-z])"
)
_AROUND_TESTS = Pattern(
    r"(?i)^\W*(?:start|stop|launch|boot|wait|serve|fetch|generate|create|configure|collect|list|push|save|warm|convert"
    r"|tear ?down|kill|sleep)(?:$|[^a-z])"
)
_SUMS_UP = Pattern(
    r"(?i)(?:^|[^a-z])(?:summary|report\w*|results?|coverage|notify|clean[ _-]?up|stop|merge|upload)(?:$|[^a-z])"
)


@lru_cache(maxsize=CACHED_NAMES)
def summary_name(job_name: str) -> str:
    """Names that differ only in a hash or a version are one in a summary. Their outcomes are never compared."""
    name = identity(job_name)
    for _ in range(2):  # two versions may share the character between them
        name = _VERSION.sub(lambda match: match[1] + _tool(match[2]) + LEFT_OUT + match[3], name)
    return name


def _tool(prefix: str | None) -> str:
    return prefix if prefix and prefix.lower() != "v" else ""


@lru_cache(maxsize=CACHED_NAMES)
def is_named_for_waiting(job_name: str) -> bool:
    return bool(_WAITS.search(matrix_of(job_name)))


def is_named_for_making(name: str) -> bool:
    """Of a job or a step. Its work does not divide as tests do, and others may need what it makes."""
    return bool(_MAKES.search(matrix_of(name)))


def is_named_for_choosing(job_name: str) -> bool:
    """It decides what runs, or whether anything may."""
    return bool(_CHOOSES.search(matrix_of(job_name)))


def is_named_for_lint(job_name: str) -> bool:
    return bool(_LINTS.search(matrix_of(job_name)))


def is_named_for_summing_up(job_name: str) -> bool:
    return bool(_SUMS_UP.search(matrix_of(job_name)))


def is_step_around_tests(step_name: str) -> bool:
    """As `Start the test server` is, and `Start the server and run the tests` is not."""
    return bool(_AROUND_TESTS.search(step_name)) and " and " not in step_name.lower()


@lru_cache(maxsize=CACHED_NAMES)
def matrix_of(name: str) -> str:
    """Without a matrix's values. Those, such as `release` or `docker`, say only what a job works on."""
    return _MATRIX_VALUES.sub("", name)
