"""The limits of one report or benchmark file. A reader stops when it reaches one, rather than cutting afterwards."""

from collections.abc import Sized

MAX_DOCUMENT_BYTES = 64 * 2**20
MAX_RESULTS = 500_000  # tests or measurements
MAX_EXPLAINED = 10_000  # failures
MAX_XML_TAGS = 4_000_000  # each takes over a hundred bytes of memory, however short it is
MAX_JSON_DOCUMENTS = 1_000_000
MAX_COLUMNS = 20_000  # more than a spreadsheet has
MAX_CELLS = 5_000_000
MAX_SPELLED_DATES = 50_000  # different ones that are not ISO 8601, and so take fifty times as long

TOO_MANY_RESULTS = f"Only the first {MAX_RESULTS:,} results were read; split the file."


def is_enough(results: Sized) -> bool:
    """One more than the limit shows that it was passed."""
    return len(results) > MAX_RESULTS
