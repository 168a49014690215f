"""Errors that tools gave GitHub to show. They can hold what the log itself leaves out."""

from collections.abc import Sequence
from dataclasses import replace

from ingest.parsers.identity import base_name
from ingest.parsers.logs.causes.stops import stop_in
from ingest.parsers.logs.clues import is_wrapper
from ingest.parsers.logs.clues.categories import built_in_match
from ingest.parsers.signatures import make_error
from ingest.parsers.types import Category, Error, TestResult

MAX_TESTS_EXPLAINED = 200  # GitHub keeps far fewer annotations of a job


def informative(annotations: Sequence[str]) -> list[str]:
    """Without the runner's own, which only say that a step ended."""
    return [text for text in annotations if not stop_in([text]) and not is_wrapper(text.strip().partition("\n")[0])]


def annotation_error(text: str, otherwise: Category, where: str, line: int | None) -> Error:
    lines = [part.strip() for part in text.splitlines() if part.strip()]
    message = "\n".join(lines)
    rule = built_in_match(message)
    return make_error(rule.category if rule else otherwise, message, where=where, line=line, detail=text)


def explain_tests(tests: Sequence[TestResult], annotations: Sequence[str]) -> None:
    """Give each test the annotation that names it. A lone test also takes one that reads like a test's."""
    for test in tests[:MAX_TESTS_EXPLAINED]:
        name = base_name(test.id).replace("::", ".").rpartition(".")[2]
        text = next((text for text in annotations if name and name in _words(text)), "")
        if not text and len(tests) == 1:
            text = next((text for text in annotations if "test" in text.lower() or "assert" in text.lower()), "")

        title, _, rest = text.partition("\n")
        message = rest if title.strip() in (name, test.id) else text
        if message.strip():
            error = annotation_error(message, Category.TEST, test.id, test.line)
            test.error = replace(error, category=Category.TEST) if error.category == Category.SCRIPT else error


def _words(text: str) -> list[str]:
    return text.replace("::", " ").replace(".", " ").replace("[", " ").split()
