"""What someone typed, as conditions on stored errors."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Q, QuerySet, TextField, Value
from django.db.models.functions import Left, Length, Lower, StrIndex

from ingest.models import Signature
from ingest.parsers.patterns import Pattern
from ingest.parsers.signatures import MAX_TEXT, mask
from ingest.parsers.text import storable

MAX_WORDS = 30  # each is a condition in the query; the longest are kept
MIN_STEADY_WORDS = 3  # with fewer, "error 507033" would find every error
MIN_QUOTED_LENGTH = 16  # a shorter signature could be part of any line
QUOTED_LENGTH = 150  # a masked line is cut as a signature is, and this leaves room for a prefix

_VARIES = Pattern(r"[\d/\\]")


@dataclass(frozen=True)
class Terms:
    """An error matches if it holds every word, or if its signature is part of the masked line."""

    words: Sequence[str]
    masked_line: str = ""

    def condition(self, *fields: str) -> Q:
        """For rows that have a `signature`. A word may be in that, or in any of the fields."""
        holds_words = Q()
        for word in self.words:
            holds_words &= _holds(word, (*fields, "signature__text"))

        if not self.masked_line:
            return holds_words
        return holds_words | Q(signature__in=_signatures_in(self.masked_line))


def exact_terms(text: str) -> Terms:
    return Terms(_longest(_cleaned(text).split()))


def approximate_terms(text: str) -> Terms:
    """For a line pasted from another job, which has numbers, paths and a prefix of its own."""
    line = _cleaned(text)
    steady = [word for word in line.split() if not _VARIES.search(word)]
    words = _longest(steady) if len(steady) >= MIN_STEADY_WORDS else []
    return Terms(words, masked_line=mask(line))


def _cleaned(text: str) -> str:
    return storable(text.strip(), MAX_TEXT)


def _longest(words: Sequence[str]) -> list[str]:
    distinct = dict.fromkeys(words)
    return sorted(distinct, key=len, reverse=True)[:MAX_WORDS]


def _spellings(word: str) -> list[str]:
    """SQLite ignores the case of ASCII letters only, and so does PostgreSQL in some locales."""
    if word.isascii():
        return [word]
    return sorted({word, word.lower(), word.upper(), word.capitalize()})


def _holds(word: str, fields: Sequence[str]) -> Q:
    condition = Q()
    for field in fields:
        for spelling in _spellings(word):
            condition |= Q(**{f"{field}__icontains": spelling})
    return condition


def _signatures_in(masked_line: str) -> QuerySet[Signature]:
    line = Lower(Value(masked_line, TextField()))
    beginning = Lower(Left("text", QUOTED_LENGTH))
    signatures = Signature.objects.alias(length=Length("text"), position=StrIndex(line, beginning))
    return signatures.filter(length__gte=MIN_QUOTED_LENGTH, position__gt=0)
