"""Names of models, data and programs, without what changes from night to night."""

from ingest.parsers.patterns import Pattern

MAX_NAME = 200

_CACHED_MODEL = Pattern(r"(?:models|datasets)--([^/]+?)--([^/]+)")  # in Hugging Face's cache
_HUB_ID = Pattern(r"\w[\w.-]*(?:/[\w.-]+)?")
_TEMPORARY = Pattern(r"(?:^|/)tmp\.?\w{6,}$|/(?:tmp|_?temp|shm)/[^/]*\w{8}$")
_VOLATILE = Pattern(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|20\d\d[-_.]?[01]\d[-_.]?[0-3]\d(?:[T_-]?\d\d(?:[-_:]?\d\d){1,2})?"
    r"|[0-9a-f]{7,}"
)


def stable_text(text: str) -> str:
    """With a star for each date, hash and long number."""
    return _VOLATILE.sub(lambda match: match[0] if match[0].isalpha() else "*", text[:MAX_NAME])


def stable_name(path: str) -> str:
    """A name on the hub, or the last part of a path. Empty for a temporary file."""
    path = path.replace("\\", "/").rstrip("/")
    if cached := _CACHED_MODEL.search(path):
        return f"{cached[1]}/{cached[2]}"[:MAX_NAME]
    if _TEMPORARY.search(path):
        return ""
    return stable_text(path if _HUB_ID.fullmatch(path) else path.rpartition("/")[2])
