import pytest

from ingest.parsers import types
from ingest.parsers.logs.sessions import tally
from ingest.parsers.types import Outcome, Session
from ingest.results import likeness, merging
from ingest.results.merging import SourcedSession, merged


def session(*files, failing=(), named=True):
    ids = [f"tests/test_{file}.py::test_{name}" for file in files for name in "ab"]
    tests = [types.TestResult(id, Outcome.FAILED if id in failing else Outcome.PASSED) for id in ids]
    return Session("pytest", complete=True, counts=tally(tests), tests=tests if named else [])


def reports(*sessions, folder=None):
    return [SourcedSession(each, number, folder) for number, each in enumerate(sessions, 1)]


def sizes(found):
    return [(len(each.session.tests), each.file_id) for each in found]


@pytest.mark.parametrize(
    "logged",
    [
        lambda files: [],
        lambda files: [session(file) for file in files],
        lambda files: [session(file, named=False) for file in files],
        lambda files: [session(*files)],
    ],
    ids=["no log", "a session each", "a quiet session each", "one session"],
)
def test_a_report_meets_only_the_sessions_that_it_may_be(monkeypatch, logged):
    compared = []
    measure = likeness.likeness
    for module in (likeness, merging):
        monkeypatch.setattr(module, "likeness", lambda *pair: compared.append(pair) or measure(*pair))

    files = range(100)
    found = merged(logged(files), reports(*map(session, files)))
    assert sum(each.session.counts["passed"] for each in found) == 200
    assert sum(len(each.session.tests) for each in found) == 200
    assert len(compared) <= len(files)


def test_two_formats_of_one_invocation_are_one_session():
    assert sizes(merged([], reports(session(1), session(2), session(1)))) == [(2, 1), (2, 2)]


def test_a_retry_and_its_first_try_each_get_their_own_report():
    failing = ["tests/test_1.py::test_a"]
    passed, failed = session(1), session(1, failing=failing)
    passed.tests[0].seconds, failed.tests[0].seconds = 1, 9
    found = merged([session(1, failing=failing), session(1)], reports(passed, failed))
    assert [each.session.tests[0].seconds for each in found] == [9, 1]


def test_the_reports_of_each_module_add_up_to_its_session():
    logged = [session(1, 2, named=False), session(3, 4, 5, named=False)]
    found = merged(logged, reports(*map(session, (3, 4, 5)), folder="b") + reports(session(1), session(2), folder="a"))
    assert sizes(found) == [(4, None), (6, None)]


def test_parts_in_two_formats_count_once():
    both = reports(session(1), session(2), folder="xml") + reports(session(1), session(2), folder="json")
    assert sizes(merged([session(1, 2)], both)) == [(4, None)]


def test_reports_of_other_tests_are_no_parts_though_they_add_up():
    assert sizes(merged([session(1, 2)], reports(session(3), session(4)))) == [(4, None), (2, 1), (2, 2)]
