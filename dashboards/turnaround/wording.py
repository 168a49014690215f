"""The report in sentences."""

from typing import NamedTuple

from dashboards.kit import words
from dashboards.turnaround.shapes import Parts, Period, Times
from dashboards.turnaround.terms import State


class StateWords(NamedTuple):
    title: str
    look: str  # a state that kit/marks.py knows
    meaning: str


STATES = {
    State.PASSED: StateWords("passed", "passed", "Every workflow that may test turned green."),
    State.FAILED: StateWords("failed", "failed", "A job failed, and no re-run has mended that."),
    State.LIGHT: StateWords("skipped most work", "untested", "Green on a small part of a full push's runner time."),
    State.SUPERSEDED: StateWords("superseded", "", "Cancelled before a verdict, as by a newer push."),
    State.RUNNING: StateWords("running", "running", "Not finished, or its jobs have not all arrived."),
    State.UNAPPROVED: StateWords("not approved", "waiting", "Its workflows wait for a maintainer's approval."),
    State.UNTESTED: StateWords("no tests", "", "Only housekeeping ran, or every job was skipped."),
    State.UNKNOWN: StateWords("can't tell", "missed", "GitHub no longer gives the attempts or jobs that would tell."),
}
_COUNTED = {  # after a number, where the title will not do
    State.LIGHT: "that skipped most work",
    State.UNTESTED: "with no tests",
    State.UNKNOWN: "that cannot be timed",
}


def answer(period: Period) -> str:
    green = period.green
    failure = period.failure
    sentences = []
    if green.pushes:
        took = f"{words.duration(green.p50_s)} at the median of {words.count(green.pushes, 'push', 'pushes')}"
        sentences.append(f"All green took {took}.")
    elif any(period.states.values()):
        sentences.append("No push that did the real work turned all green.")
    if failure.pushes:
        took = f"{words.duration(failure.p50_s)} at the median of {words.count(failure.pushes, 'push', 'pushes')}"
        sentences.append(f"The first failure took {took}.")
    return " ".join(sentences)


def split_of_green(green: Times, split: Parts | None) -> str:
    if not split:
        return ""
    return f"The mean to all green is {words.duration(green.mean_s)}: {split.text}."


def left_out(period: Period) -> str:
    apart = [state for state in STATES if state not in (State.PASSED, State.FAILED) and period.states[state]]
    counts = ", ".join(f"{period.states[state]:,} {_COUNTED.get(state, STATES[state].title)}" for state in apart)
    sentences = [f"Counted apart: {counts}."] if apart else []
    if period.untimed_failures:
        pushes = words.count(period.untimed_failures, "failed push", "failed pushes")
        sentences.append(f"For {pushes}, GitHub no longer gives the attempt that may hold the first failure.")
    return " ".join(sentences)
