"""A plugin: which tests a run takes. "Checks" in docs/architecture.md gives the reasons."""

import pytest

RULES = (
    "tests/dashboards/",
    "tests/ingest/github/",
    "tests/ingest/results/test_attribution.py",
    "tests/ingest/results/test_matrices.py",
)
# These ask for every page, in every order, and so send the database each statement that a page has.
WALKS = ("tests/dashboards/kit/test_pages.py", "tests/dashboards/runs/test_figures.py")
# Access, the commands and the walk of every page: any change can break these.
NEVER_SAMPLED = ("tests/ciwatch/", "tests/dashboards/kit/")
QUICK_TAKES_ONE_IN = 4
FEWER_CASES_TAKES_ONE_IN = 2


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="add the slow suites: PostgreSQL, browser, faults, wheel")
    parser.addoption("--quick", action="store_true", help="take a sample of the tests that pull a history")
    parser.addoption("--fewer-cases", action="store_true", help="leave out tests that give the database little new")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "db" in item.fixturenames:
            item.add_marker("django_db")  # so that `-m django_db` finds it

    if not config.getoption("--all"):
        _leave_out(config, items, {item for item in items if item.get_closest_marker("slow")})
    if config.getoption("--quick"):
        _leave_out(config, items, _beyond_sample(filter(_pulls_a_history, items), QUICK_TAKES_ONE_IN))
    if config.getoption("--fewer-cases"):
        _leave_out(config, items, _beyond_sample(filter(_tries_a_rule, items), FEWER_CASES_TAKES_ONE_IN))


def pytest_terminal_summary(config, terminalreporter):
    if config.getoption("--quick"):
        terminalreporter.line("This was the quick run. `./run test FILE` runs a whole file, and `--all` every test.")


def _pulls_a_history(item):
    """Such a test takes about a second, and the others a few hundredths."""
    return "github" in item.fixturenames and not item.nodeid.startswith(NEVER_SAMPLED)


def _tries_a_rule(item):
    """Such tests give a rule other facts, and the database the same statements."""
    is_of_a_rule = item.nodeid.startswith(RULES) and not item.nodeid.startswith(WALKS)
    return is_of_a_rule and item.get_closest_marker("django_db")


def _beyond_sample(items, one_in):
    """The sample is the first case of each file's first test, and of every `one_in`-th after it."""
    places_by_file = {}
    beyond = set()
    for item in items:
        places = places_by_file.setdefault(item.path, {})
        is_first_case = item.originalname not in places
        place = places.setdefault(item.originalname, len(places))
        if not is_first_case or place % one_in:
            beyond.add(item)
    return beyond


def _leave_out(config, items, unwanted):
    config.hook.pytest_deselected(items=list(unwanted))
    items[:] = [item for item in items if item not in unwanted]
