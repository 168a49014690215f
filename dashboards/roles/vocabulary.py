"""What the name of a step, a job or a workflow says about its purpose."""

from functools import lru_cache

from ingest.names import CACHED_NAMES, is_setup
from ingest.parsers.patterns import Pattern

_CAMEL_HUMP = Pattern(r"([a-z])([A-Z][a-z])")
_BETWEEN_WORDS = Pattern(r"[^\pL\pN]+")

_TESTING = Pattern(
    r"\b(?:(?:py|unit|doc|c|g|v|vi|nex|smoke|auto)?test(?:s|ing|suite)?|e2e|ut|tox|nox|jest|rspec|cypress|playwright"
    r"|bench(?:es|marks?|marking)?|perf|performance|regressions?|smoke|sanity|conformance|accuracy|evals?|evaluation"
    r"|convergence|fuzz\w*|[atm]san|ubsan|sanitizers?|integration)\b|测试|单测"
)
# These handle the results of tests, or their surroundings, or try something other than the code.
_AROUND_TESTING = Pattern(
    r"^(?:upload|report|publish|notify|comment|post|download)\b|\btest ?py ?pi\b|^test(?:ing)? (?:\w+ )?(?:links|urls)$"
)

# A word that could as well name what is under test, such as "image", "cache" or "translate", counts only in a phrase.
_CHORES = (
    # Links and documents
    r"link ?check\w*|(?:check|test)(?:ing)? (?:\w+ )?(?:links|urls)|(?:broken|dead) links|lychee",
    r"docs?|documentation|sphinx|mkdocs|website|(?:gh|github|deploy) pages|pages build|changelog",
    # Bots that tend issues and pull requests
    r"stale|labell?er|(?:auto|add|sync|pr|issue) labels?|label (?:prs?|issues?)|triage|greetings?|welcome|bots?",
    r"lock (?:threads|issues)|close (?:\w+ )?issues|assign\w* (?:\w+ )?(?:reviewers?|issues?)|backport|auto ?merge",
    r"code review|cancel (?:\w+ )?(?:runs?|workflows?)",
    # Dependencies
    r"dependabot|renovate|bump|auto ?update|(?:update|upgrade) (?:\w+ )?(?:dependencies|deps|lock ?files?)",
    r"dependency (?:graph|submission)",
    # Publishing
    r"publish\w*|build (?:and )?push|(?:build|push) (?:\w+ ){0,3}images?|(?:images?|docker) (?:build|push)",
    r"release (?:\w+ ){0,2}(?:notes|drafter|please|wheels?|packages?)|(?:create|draft|tag|cut) (?:\w+ )?release",
    # Tidying
    r"clean ?up|prune|housekeeping|mirror|notify|notifications?|sync (?:fork|upstream)",
    r"(?:warm|refresh|clear|delete) (?:\w+ )?caches?|cache (?:\w+ ){0,2}artifacts",
    r"文档|镜像构建|发布",
)
_CHORE = Pattern(rf"(?:^| )(?:{'|'.join(_CHORES)})(?:$| )")
_PLUMBING = Pattern(r"\b(?:upload|log ?in|metadata|harden)\b")


def words_of(name: str) -> str:
    spaced = _CAMEL_HUMP.sub(lambda hump: f"{hump[1]} {hump[2]}", name)
    return _BETWEEN_WORDS.sub(" ", spaced).strip().lower()


@lru_cache(maxsize=CACHED_NAMES)
def names_tests(name: str) -> bool:
    words = words_of(name)
    return bool(_TESTING.search(words)) and not _AROUND_TESTING.search(words)


@lru_cache(maxsize=CACHED_NAMES)
def names_chore(name: str) -> bool:
    return bool(_CHORE.search(words_of(name)))


@lru_cache(maxsize=CACHED_NAMES)
def is_plumbing(step_name: str) -> bool:
    """Any job may have such a step, whatever it is for."""
    return is_setup(step_name) or bool(_PLUMBING.search(words_of(step_name)))
