"""What is said of a job that GitHub ended itself: in GitHub's words, or in ciwatch's where it may not read those."""

from collections.abc import Iterable

from ingest.parsers.patterns import Pattern

NO_RUNNER = r"while awaiting a runner|was not acquired by Runner"
TIME_LIMIT = r"exceeded the maximum execution time|has timed out after|The action has timed out|at its time limit of"
QUEUE_EXPIRED = "The job was cancelled after a day, while awaiting a runner."

_NO_RUNNER = Pattern(NO_RUNNER)


def at_time_limit(seconds: int) -> str:
    return f"The job was cancelled at its time limit of {seconds / 60:g} min."


def say_no_runner(messages: Iterable[str]) -> bool:
    return any(_NO_RUNNER.search(text) for text in messages)
