"""What is said of a job that GitHub ended itself: in GitHub's words, or in ciwatch's where it may not read those."""

from collections.abc import Iterable

from ingest.parsers.patterns import Pattern

NO_RUNNER = r"while awaiting a runner|was not acquired by Runner"
TIME_LIMIT = r"exceeded the maximum execution time|has timed out after|The action has timed out|at its time limit of"
QUEUE_EXPIRED = "The job was cancelled after a day, while awaiting a runner."

_NO_RUNNER = Pattern(NO_RUNNER)
_NO_RESULTS = Pattern(r"(?i)^(?:error: )?no (?:\w+ ){0,2}(?:files|reports|results) (?:were )?found")


def at_time_limit(seconds: int) -> str:
    return f"The job was cancelled at its time limit of {seconds / 60:g} min."


def say_runner_is_gone(messages: Iterable[str]) -> bool:
    return any("lost communication with the server" in text for text in messages)


def say_no_results(messages: Iterable[str]) -> bool:
    """As a step does that would upload or publish what an earlier one did not make."""
    return any(_NO_RESULTS.search(text) for text in messages)


def say_no_runner(messages: Iterable[str]) -> bool:
    return any(_NO_RUNNER.search(text) for text in messages)
