"""Fixtures that tests share. pytest charges each to the first test that uses it, which then looks slow."""

from collections.abc import Iterator, Sequence
from zlib import crc32

from ingest.models.runs import NotedFixture
from ingest.parsers.types import Session

SLOW_S = 10
MAX_FIXTURES = 50  # of a job, the slowest


def key_of(test_id: str) -> int:
    """Without its folders, which a log and a report may spell differently."""
    return crc32(test_id.rpartition("/")[2].encode(errors="replace"))


def shared_fixtures(sessions: Sequence[Session]) -> list[NotedFixture]:
    found = [fixture for session in sessions for fixture in _of_session(session)]
    return sorted(found, key=lambda fixture: -fixture.seconds)[:MAX_FIXTURES]


def _of_session(session: Session) -> Iterator[NotedFixture]:
    """Where most tests are slow to set up, each has a fixture of its own."""
    slow = [test for test in session.tests if test.fixture_s >= SLOW_S]
    if 2 * len(slow) <= len(session.tests):
        for test in slow:
            yield NotedFixture(key_of(test.id), test.fixture_s)
