"""What several editors share."""

from collections.abc import Iterable

from ciwatch.administration.editors import Input
from dashboards.kit import words
from ingest.config import matches
from ingest.models import Repository

PATTERNS = "One on each line; * and ? are wildcards."
REPOSITORIES = Input("repositories", "Repositories", PATTERNS, example="acme/*")


def how_many(names: Iterable[str], noun: str, plural: str = "") -> str:
    """Of those that an entry matches, so that a slip in a pattern shows at once."""
    found = sorted(set(names))
    if not found:
        return f"It matches no {noun} that is stored now; check the spelling, unless that is still to come."
    return f"It matches {words.count(len(found), noun, plural)}: {words.listing(found)}."


def repositories_matching(patterns: tuple[str, ...]) -> str:
    names = Repository.objects.values_list("full_name", flat=True)
    return how_many((name for name in names if matches(patterns, name)), "repository", "repositories")
