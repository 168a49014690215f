"""What a test leaves behind when it proves to be another spelling of a second one."""

from ingest.models import Test


def successor_of(test: Test) -> int | None:
    """Unless it still has failures of its own to show, or the two spellings lead to each other."""
    if not test.merged_into or test.merged_into.merged_into_id or test.failures.exists():
        return None
    return test.merged_into_id
