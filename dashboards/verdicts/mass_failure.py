"""A session in which most tests fail shows one common cause, and says little about each of those tests."""

from django.db.models import F, Q

MIN_EXECUTED = 10  # in a smaller session, a few unrelated failures are already most of it
FAILED_ONE_IN = 2  # more than half


def is_mass_failure(*, executed: int, failed: int) -> bool:
    return executed >= MIN_EXECUTED and failed * FAILED_ONE_IN > executed


# The same rule as a filter on TestFailure, since such sessions hold too many rows to load and then drop.
IN_MASS_FAILURE = Q(
    session__executed__gte=MIN_EXECUTED,
    session__executed__lt=F("session__failed") * FAILED_ONE_IN,
)
