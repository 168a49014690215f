"""What a job's name says about its place in a run."""

from functools import lru_cache

from ingest.names import CACHED_NAMES, LEFT_OUT, identity
from ingest.parsers.patterns import Pattern

# With a dot, and standing alone or after a `v`: `a2`, `qwen2.5` and `1.5b` are models, and `(2)` counts shards.
_VERSION = Pattern(
    r"(?i)(^|[^\pL\pN.])(v|py|python|torch|cuda|rocm)?\d+(?:\.\d+)+(?:[.-]?(?:rc|a|b|dev|post)\d+)?($|[^\pL\pN.])"
)
_WAITS = Pattern(r"(?i)(?:^|[^a-z])(?:a?wait|poll|watch|monitor|gatekeeper|gate|all[ _-]?checks)(?:$|[^a-z])")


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
    return bool(_WAITS.search(job_name))
