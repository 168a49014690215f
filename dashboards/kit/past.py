"""What a page says when its window has ended. Only counts are kept for each day; states are kept as they are now."""

from dashboards.kit.scope import Scope, period

# By route. These pages ignore the window's end, and only hand it on.
ABOUT_NOW = ("home", "problem", "queue-now", "fleets", "fleet", "slow", "split", "pull", "status", "search")

# What the other pages cannot show as it was.
_AS_OF_NOW = {
    "problems": "every list but the resolved problems",
    "branch": "the branch’s state and its red jobs",
    "pulls": "each pull request’s verdict",
    "workflow": "the advice",
    "nightly": "verdicts, streaks and last passes",
    "schedule": "everything but the pass rates and the table of nights",
    "flaky": "each test’s state and last failure",
    "test": "everything below",
    "quarantined": "the list of tests in quarantine",
    "reruns": "today’s budget",
    "queue": "what is said of fleets",
    "pool": "what is said of its fleet",
    "runners": "suspicions, and comparisons with peers",
    "runner": "suspicions, and comparisons with peers",
    "benchmarks": "each series’ state, chart and last value",
    "series": "everything below, which is the series’ whole history",
    "bisections": "each bisection’s state",
    "alerts": "the channels’ health",
}


def caveat(scope: Scope, route: str) -> str:
    if not scope.is_past:
        return ""
    if route in ABOUT_NOW:
        return f"This page is about now, not the window ({period(scope)}), which its links still keep."
    if route in _AS_OF_NOW:
        return f"The window is {period(scope)}. Shown as of now, not then: {_AS_OF_NOW[route]}."
    return ""
