"""What the names of jobs and steps say about the work that a run did."""

from collections.abc import Sequence
from functools import lru_cache

from dashboards.paths import names as places
from ingest.names import CACHED_NAMES, LEFT_OUT, identity, names_accelerator
from ingest.parsers.patterns import Pattern

_ACTION_REF = Pattern(r"([\w.-]+/[\w./-]+)@[\w./:+-]+")
_IMAGE_TAG = Pattern(r"(docker://\S+):[\w.-]+$")
_TESTS = Pattern(r"(?i)(?:^|[^a-z])(?:(?:py|c|unit)?test(?:s|ing)?|e2e|unit|ut|integration)(?:$|[^a-z])")
_EXTRA = Pattern(r"(?i)(?:^|[^a-z])(?:release|publish\w*|deploy\w*|weekly|monthly)(?:$|[^a-z])")


@lru_cache(maxsize=CACHED_NAMES)
def step_identity(step_name: str) -> str:
    """GitHub names a step after its action, and a new version of that may be the very thing that slowed it."""
    name = _ACTION_REF.sub(lambda match: match[1], step_name)
    return identity(_IMAGE_TAG.sub(lambda match: match[1], name))


@lru_cache(maxsize=CACHED_NAMES)
def depth_of(job_name: str, pool: str) -> int:
    """Tests on an accelerator go deepest, then other work on one, then other tests."""
    is_test = bool(_TESTS.search(job_name))
    on_accelerator = names_accelerator(pool) or (is_test and names_accelerator(job_name))
    return 2 * on_accelerator + is_test


@lru_cache(maxsize=CACHED_NAMES)
def is_named_for_gate(job_name: str) -> bool:
    """It comes before or after the work."""
    if _TESTS.search(job_name):
        return False
    kinds = (places.is_named_for_choosing, places.is_named_for_lint, places.is_named_for_summing_up)
    return any(is_named(job_name) for is_named in kinds)


@lru_cache(maxsize=CACHED_NAMES)
def is_named_for_extra(name: str) -> bool:
    """Of a job or a step that whole runs do without. In a matrix's values, `release` is a kind of build."""
    return bool(_EXTRA.search(name.partition(" (")[0]))


def shared_name(summary: str, own_names: Sequence[str]) -> str:
    """The summary name, leaving out only what differs among the names that it stands for."""
    if len(own_names) == 1:
        return own_names[0]

    kept = summary.split(LEFT_OUT)
    name = kept[0]
    left_out = zip(*(_between(kept, own) for own in own_names), strict=True)
    for values, following in zip(left_out, kept[1:], strict=True):
        name += (values[0] if len(set(values)) == 1 else LEFT_OUT) + following
    return name


def _between(kept: Sequence[str], name: str) -> list[str]:
    rest = name.removeprefix(kept[0]).removesuffix(kept[-1])
    values = []
    for text in kept[1:-1]:
        value, _, rest = rest.partition(text) if text else ("", "", rest)
        values.append(value)
    return [*values, rest] if len(kept) > 1 else []
