"""What a page says when its window has ended. Only counts are kept for each day; states are kept as they are now."""

from dashboards.kit.scope import Scope, period

# By route. These pages ignore the window's end, and only hand it on.
ABOUT_NOW = ("home", "problem", "queue-now", "fleets", "fleet", "slow", "split", "pull", "status", "search")

_AS_OF_NOW = {
    "problems": "all but the resolved problems are",
    "branch": "the branch’s state and its red jobs are",
    "pulls": "each pull request’s verdict is",
    "workflow": "the advice is",
    "nightly": "verdicts, streaks and last passes are",
    "schedule": "all but the pass rates and the list of nights is",
    "flaky": "each test’s state and last failure are",
    "test": "the rest of this page is",
    "quarantined": "the list of tests in quarantine is",
    "reruns": "today’s budget is",
    "queue": "what is said of fleets is",
    "pool": "what is said of its fleet is",
    "runners": "suspicions and comparisons with peers are",
    "runner": "suspicions and comparisons with peers are",
    "benchmarks": "each series’ state, chart and last value are",
    "series": "this page has the series’ whole history, and is",
    "bisections": "each bisection’s state is",
    "alerts": "the channels’ health is",
}


def caveat(scope: Scope, route: str) -> str:
    if not scope.is_past:
        return ""
    if route in ABOUT_NOW:
        return f"This page is about now. The window ({period(scope)}) applies to the pages that it leads to."
    if route in _AS_OF_NOW:
        return f"The window ({period(scope)}) is over, but {_AS_OF_NOW[route]} as of now."
    return ""
