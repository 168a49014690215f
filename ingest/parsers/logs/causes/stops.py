"""Jobs and steps that were stopped from outside: by GitHub, by a time limit or by a signal."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ingest.parsers.patterns import Pattern, PatternSet
from ingest.parsers.signatures import make_error
from ingest.parsers.stop_words import NO_RUNNER, TIME_LIMIT
from ingest.parsers.types import Category, Error, JobContext, Step

RED = ("failure", "cancelled", "timed_out")

# GitHub's own words for stopping a job, in the order in which they overrule each other.
_STOPS = {
    NO_RUNNER: Category.NO_RUNNER,
    TIME_LIMIT: Category.TIMEOUT,
    r"lost communication with the server|received a shutdown signal": Category.RUNNER_LOST,
    r"The operation was canceled|A task was canceled": Category.CANCELLED,
}
_STOP_PATTERNS = PatternSet(_STOPS)
_STOP_CATEGORIES = list(_STOPS.values())
_RUNNER_NAME = Pattern(r" running on runner .* has exceeded")


class Stop(NamedTuple):
    category: Category
    text: str


# A shell reports a signal as 128 plus its number, and `timeout` exits with 124.
EXIT_CODES = {
    124: Stop(Category.TIMEOUT, "The command reached its time limit (exit code 124)."),
    132: Stop(Category.CRASH, "The process died of an illegal instruction (exit code 132)."),
    134: Stop(Category.CRASH, "The process aborted (exit code 134)."),
    135: Stop(Category.CRASH, "The process died of a bus error (exit code 135)."),
    136: Stop(Category.CRASH, "The process died of an arithmetic fault (exit code 136)."),
    137: Stop(Category.OOM, "The process was killed, as happens when memory runs out (exit code 137)."),
    139: Stop(Category.CRASH, "The process died of a segmentation fault (exit code 139)."),
    # Windows reports the status of the fault itself.
    -1073741819: Stop(Category.CRASH, "The process died of an access violation (exit code 0xC0000005)."),
    -1073741571: Stop(Category.CRASH, "The process overflowed its stack (exit code 0xC00000FD)."),
    -1073740791: Stop(Category.CRASH, "The process aborted (exit code 0xC0000409)."),
    -1073741515: Stop(Category.DEPENDENCY, "The program needs a DLL that is missing (exit code 0xC0000135)."),
}


def stop_in(messages: Sequence[str]) -> Stop | None:
    ranked = [(found[0], text) for text in messages if (found := _STOP_PATTERNS.matching(text))]
    if not ranked:
        return None

    rank, text = min(ranked, key=lambda pair: pair[0])
    return Stop(_STOP_CATEGORIES[rank], text)


def failed_step(context: JobContext) -> Step | None:
    return next((step for step in context.steps if step.conclusion in RED), None)


def stop_error(stop: Stop, where: str, line: int | None) -> Error:
    """GitHub's sentences hold the machine's name, which is no part of the fault."""
    text = stop.text
    if stop.category == Category.RUNNER_LOST and "lost communication" in text:
        text = "The runner lost communication with the server."
    elif stop.category == Category.TIMEOUT:
        text = _RUNNER_NAME.sub(" has exceeded", text)

    vague = stop.category in (Category.UNKNOWN, Category.TIMEOUT)
    error = make_error(stop.category, text, where=where, line=line, vague=vague)
    return replace(error, certain=stop.category != Category.UNKNOWN)


def cause_without_log(context: JobContext) -> Error | None:
    """What the annotations and the conclusion alone can say."""
    if context.conclusion not in RED:
        return None

    if context.conclusion == "cancelled":
        unexplained = Stop(Category.CANCELLED, "Cancelled")
    elif context.conclusion == "timed_out":
        unexplained = Stop(Category.TIMEOUT, "Failure")
    else:
        unexplained = Stop(Category.UNKNOWN, "Failure")

    if context.annotations:
        unexplained = unexplained._replace(text=context.annotations[0])

    step = failed_step(context)
    error = stop_error(stop_in(context.annotations) or unexplained, step.name if step else "", None)
    return replace(error, step=step.number if step else None)
