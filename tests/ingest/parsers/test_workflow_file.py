import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.parsers.workflow_file import timeout_s

MAIN = """
jobs:
  plain: {timeout-minutes: 1}
  unlimited: {runs-on: gpu}
  named: {name: Unit tests, timeout-minutes: 2}
  named-slow: {name: Unit tests (slow), timeout-minutes: 3}
  leading: {name: "${{ matrix.os }} wheel", timeout-minutes: 4}
  short: {name: "e2e ${{ matrix.gpu }}", timeout-minutes: 5}
  longer: {name: "e2e ${{ matrix.gpu }} nightly", timeout-minutes: 6}
  computed: {timeout-minutes: "${{ inputs.minutes }}"}
  one: {name: "same ${{ matrix.a }}", timeout-minutes: 7}
  other: {name: "same ${{ matrix.b }}", timeout-minutes: 8}
  slashed: {name: lint / style, timeout-minutes: 9.5}
  call: {uses: ./.github/workflows/inner.yml}
  foreign: {uses: other/repo/.github/workflows/inner.yml@main}
"""
INNER = """
jobs:
  build: {timeout-minutes: 20}
  again: {uses: ./.github/workflows/inner.yml}
"""


@pytest.mark.parametrize(
    ("shown", "minutes"),
    [
        ("plain", 1),
        ("plain (3.12, cuda (new))", 1),
        ("plain (a matrix value that GitHub cut sho...", 1),
        ("plainer", None),
        ("unlimited", 360),
        ("Unit tests (fast)", 2),
        ("Unit tests (slow)", 3),
        ("linux wheel", 4),
        ("e2e a100", 5),
        ("e2e a100 nightly", 6),
        ("computed", None),
        ("same x", None),
        ("lint / style", 9.5),
        ("call / build", 20),
        ("call (a100) / build (debug)", 20),
        ("call / again / build", 20),
        ("call / " + "again / " * 30 + "build", None),
        ("call / missing", None),
        ("foreign / build", None),
    ],
)
def test_the_limit_of_a_job_as_github_shows_it(shown, minutes):
    files = {".github/workflows/inner.yml": INNER}
    assert timeout_s(MAIN, shown, files.get) == (minutes and minutes * 60)


def test_a_name_that_is_only_an_expression_takes_what_no_other_does():
    text = "jobs: {a: {name: '${{ matrix.name }}', timeout-minutes: 1}, lint: {timeout-minutes: 2}}"
    assert [timeout_s(text, name) for name in ("anything", "lint")] == [60, 120]


@given(st.text("ab ${}()/"), st.text("ab ()/"))
def test_any_name_gives_the_jobs_limit_or_none(declared, shown):
    assert timeout_s(f"jobs: {{a: {{name: '{declared}', timeout-minutes: 1}}}}", shown) in (60, None)
