"""Job logs: tests, the cause of a failure, the environment and metrics, in one pass."""

from io import BytesIO
from typing import IO

from ingest.parsers.logs.case_harness import CaseHarnessReader
from ingest.parsers.logs.causes import CauseFinder
from ingest.parsers.logs.clues import Clues, innermost_of_test
from ingest.parsers.logs.environment import EnvironmentReader
from ingest.parsers.logs.notices import NoticeReader
from ingest.parsers.logs.novelty import NO_BASELINE, Baseline
from ingest.parsers.logs.rules import NO_RULES, Rules
from ingest.parsers.logs.runners import runner_readers
from ingest.parsers.logs.runners.configured import ConfiguredReader
from ingest.parsers.logs.scan import Log
from ingest.parsers.logs.sessions import RunnerReader, Sessions
from ingest.parsers.signatures import make_error
from ingest.parsers.types import NO_CONTEXT, Category, Error, JobContext, Reading
from ingest.parsers.units import normalised


def read_log(
    stream: IO[bytes], context: JobContext = NO_CONTEXT, rules: Rules = NO_RULES, baseline: Baseline = NO_BASELINE
) -> Reading:
    log = Log()
    clues = Clues(log, rules)
    sessions = Sessions(log, clues)
    harness = CaseHarnessReader(sessions)
    readers: list[RunnerReader] = [
        *runner_readers(sessions),
        harness,
        ConfiguredReader(sessions, rules),
    ]
    environment, notices = EnvironmentReader(log, context.repository), NoticeReader(log, rules)
    causes = CauseFinder(log, clues, sessions, readers)
    triggers = [*clues.triggers, *(trigger for reader in readers for trigger in reader.triggers)]
    log.scan(stream, [*triggers, *environment.triggers, *notices.triggers], always=causes.triggers)
    cause = causes.finish(context)
    harness.end_of_step(interrupted=False)  # metrics printed outside any suite
    return Reading(
        kind="log",
        problems=log.problems,
        sessions=sessions.found,
        cause=cause,
        environment=environment.found,
        metrics=[normalised(metric) for metric in (*harness.metrics, *notices.metrics)],
        markers=[*harness.markers, *notices.markers],
        links=notices.links,
        artifact_ids=notices.artifact_ids,
        lines=log.number,
    )


def describe(message: str, traceback: str, test_id: str, rules: Rules = NO_RULES) -> Error:
    """The innermost error of a failure in a report, with the signature that it would have in a log."""
    log = Log()
    clues = Clues(log, rules)
    log.scan(BytesIO(f"{message}\n{traceback[-200_000:]}".encode(errors="replace")), clues.triggers)
    if clue := innermost_of_test(clues.found):
        error = clue.error(Category.TEST, test_id)
        error.line = None
        return error
    text = next((line.strip() for line in f"{message}\n{traceback}".splitlines() if line.strip()), "Test failed")
    return make_error(Category.TEST, text, where=test_id, detail=traceback[-2500:])
