"""Telling a failure in quarantine from one that the project expects. pytest calls both `xfailed`.

The words are those of dashboards/flaky/quarantine/plugin.py. The first release's plugin gave only the bare reason.
"""

from ingest.parsers.signatures import make_error
from ingest.parsers.types import Category, Error, Excuse, Outcome, Session

REASON = "quarantined in ciwatch"
FAILURES_TITLE = "FAILURES IN CIWATCH QUARANTINE"
LIST_TITLE = "tests in ciwatch quarantine"
NO_ERROR_GIVEN = "Test failed in quarantine"

_ENOUGH_OF_REASON = "quarantined in c"  # less could begin a project's own reason


def excuse_in(reason: str) -> Excuse:
    """Of a reason that is given whole."""
    return Excuse.QUARANTINE if reason.startswith(REASON) else Excuse.OWN_MARK


def excuse_on_line(after_outcome: str) -> Excuse:
    """Verbose output cuts the reason to the terminal's width, wraps it, or leaves it out."""
    if not after_outcome.startswith(" ("):
        return Excuse.UNKNOWN

    shown = after_outcome[2:].partition("...)")[0].rstrip()
    if shown.startswith(REASON):
        return Excuse.QUARANTINE
    if not REASON.startswith(shown):
        return Excuse.OWN_MARK
    return Excuse.QUARANTINE if shown.startswith(_ENOUGH_OF_REASON) else Excuse.UNKNOWN


def message_in(reason: str) -> str:
    return reason.removeprefix(REASON).removeprefix(":").strip()


def error_not_given(test_id: str) -> Error:
    return make_error(Category.TEST, NO_ERROR_GIVEN, where=test_id)


def unexplained_xfails(session: Session) -> list[str]:
    """The named tests that may have failed in quarantine, or as the project expects."""
    if session.framework != "pytest" or session.lists_quarantine or not session.counts.get("xfailed"):
        return []
    return [test.id for test in session.tests if test.outcome == Outcome.XFAILED and test.excuse == Excuse.UNKNOWN]


def unnamed_xfails(session: Session) -> int:
    """How many more there are, of which quiet output gives only the number."""
    counted = session.counts.get("xfailed", 0)
    if session.framework != "pytest" or session.lists_quarantine or not counted:
        return 0
    return max(0, counted - sum(test.outcome == Outcome.XFAILED for test in session.tests))
