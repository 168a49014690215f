"""The words and symbols of the branch's page."""

from collections.abc import Sequence
from typing import NamedTuple

from dashboards.branch.green_time import LIGHT_LASTS
from dashboards.branch.standing import BreakRow, CommitBrief, Standing
from dashboards.branch.terms import CommitState, JobState, Light, Trigger
from dashboards.kit import words


class Sign(NamedTuple):
    style: str  # its classes in the style sheet
    symbol: str
    words: str


JOB_SIGNS = {
    JobState.PASSED: Sign("good", "✓", "passed"),
    JobState.FAILED: Sign("bad", "✕", "failed"),
    JobState.FLAKY: Sign("warn", "~", "flaky"),
    JobState.INFRASTRUCTURE: Sign("hung", "∅", "infrastructure"),
    JobState.UNTESTED: Sign("warn faint", "!", "untested"),
    JobState.RUNNING: Sign("busy", "…", "running"),
    JobState.FOLLOWS: Sign("bad faint", "↳", "follows another failure"),
    JobState.ALLOWED: Sign("quiet", "✕", "allowed to fail"),
    JobState.CANCELLED: Sign("quiet", "⊘", "cancelled"),
    JobState.SKIPPED: Sign("quiet", "–", "skipped"),
    JobState.UNKNOWN: Sign("missed", "?", "no result from GitHub"),
    JobState.NOT_RUN: Sign("quiet blank", "·", "not run"),
}
COMMIT_SIGNS = {
    CommitState.PASSED: Sign("good", "✓", "passed"),
    CommitState.FAILED: Sign("bad", "✕", "failed"),
    CommitState.STILL_RED: Sign("bad", "↑", "still red"),
    CommitState.RUNNING: Sign("busy", "…", "running"),
    CommitState.UNSETTLED: Sign("missed", "?", "no verdict"),
    CommitState.PARTIAL: Sign("quiet", "◐", "partly tested"),
    CommitState.UNTESTED: Sign("quiet", "–", "not tested"),
}
PASSED_THEN_FAILED = Sign("warn", "~", "passed, then failed")
COMMIT_WORDS = {state: sign.words for state, sign in COMMIT_SIGNS.items()}
LIGHT_STYLES = {Light.GREEN: "good", Light.RED: "bad", Light.UNKNOWN: "quiet"}

_WHY_UNKNOWN = {
    CommitState.RUNNING: "its newest commit is still being tested",
    CommitState.PARTIAL: "only a part of the usual jobs ran on its newest commit",
    CommitState.FAILED: "the usual jobs have not all passed on its newest commit",
    CommitState.UNTESTED: "no test has run on its newest commit",
}


def commit_sign(commit: CommitBrief) -> Sign:
    return PASSED_THEN_FAILED if commit.had_passed else COMMIT_SIGNS[commit.state]


def style_of(standing: Standing) -> str:
    has_caveat = standing.light == Light.GREEN and (standing.untied or standing.dropped)
    return "warn" if has_caveat else LIGHT_STYLES[standing.light]


def verdict(standing: Standing, breaks: Sequence[BreakRow]) -> str:
    sentences = [_of_light(standing, breaks)]
    for each in standing.untied:
        sentences.append(
            f"{each.workflow} failed {each.failed_runs} of its last {words.count(each.runs, 'run')},"
            f" which other runs started and which may have tested {standing.branch}."
        )
    if standing.dropped and standing.light != Light.RED:
        jobs = words.count(len(standing.dropped), "red job")
        sentences.append(f"{jobs} stopped running without being seen to pass again.")
    return " ".join(sentences)


def _of_light(standing: Standing, breaks: Sequence[BreakRow]) -> str:
    name = standing.branch
    if not standing.newest:
        if not standing.is_complete:
            return f"The runs of {name} are still being taken in."
        return f"No push, schedule or manual run of {name} is known."

    if standing.is_stale:
        return f"It cannot be told whether {name} is green: nothing has run on it for over {LIGHT_LASTS.days} days."

    pushed = sum(each.trigger == Trigger.PUSH for each in breaks)
    others = len(breaks) - pushed
    aside = f" {_are_red(others)} in scheduled or manual runs." if others else ""
    if standing.light == Light.GREEN and standing.newest.state in (CommitState.PARTIAL, CommitState.UNTESTED):
        return f"{name} is green as far as it is tested: {_WHY_UNKNOWN[standing.newest.state]}.{aside}"
    if standing.light == Light.GREEN and standing.newest.had_passed:
        return f"{name} is green on pushes: its newest commit passed when pushed, and failed in another run.{aside}"
    if standing.light == Light.GREEN:
        return f"{name} is green{' on pushes' if others or standing.untied else ''}.{aside}"
    if standing.light == Light.UNKNOWN and standing.failed_reruns:
        jobs = words.count(standing.failed_reruns, "job")
        return f"It cannot be told whether {name} is green: {jobs} that had passed failed when run again.{aside}"
    if standing.light == Light.UNKNOWN and standing.newest.state == CommitState.RUNNING and not pushed:
        return f"{name} is still being tested, and nothing has failed on its newest commit so far.{aside}"
    if standing.light == Light.UNKNOWN:
        why = _WHY_UNKNOWN.get(standing.newest.state, "a job was cancelled, has no result, or met an outage")
        return f"It cannot be told whether {name} is green: {why}.{aside}"
    if others and not standing.tests_pushes:
        return f"{name} is red: {words.count(others, 'job fails', 'jobs fail')} in scheduled or manual runs."
    if pushed:
        return f"{name} is red: {words.count(pushed, 'job fails', 'jobs fail')} on pushes.{aside}"
    return f"{name} is red: its newest commit failed.{aside}"


def _are_red(jobs: int) -> str:
    return f"{words.count(jobs, 'job is', 'jobs are')} red"
