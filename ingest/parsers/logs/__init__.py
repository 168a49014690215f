"""Job logs: tests, the cause of a failure, the environment and metrics, in one pass."""

from dataclasses import replace
from typing import IO

from ingest.parsers.logs.benchmarks import BenchmarkReaders
from ingest.parsers.logs.case_harness import CaseHarnessReader
from ingest.parsers.logs.causes import CauseFinder
from ingest.parsers.logs.clues import Clues, innermost_of_test
from ingest.parsers.logs.clues.finding import Finder
from ingest.parsers.logs.environment import EnvironmentReader
from ingest.parsers.logs.kept import Kept
from ingest.parsers.logs.notices import NoticeReader
from ingest.parsers.logs.novelty import NO_BASELINE, Baseline
from ingest.parsers.logs.passages import Passage
from ingest.parsers.logs.rules import NO_RULES, Rules
from ingest.parsers.logs.runners import runner_readers
from ingest.parsers.logs.runners.configured import ConfiguredReader
from ingest.parsers.logs.runners.googletest import error_in_report
from ingest.parsers.logs.scan import Log, without_escapes
from ingest.parsers.logs.sessions import UNEXPLAINED, RunnerReader, Sessions
from ingest.parsers.logs.wandb import WandbReader
from ingest.parsers.signatures import make_error
from ingest.parsers.types import NO_CONTEXT, Category, Error, JobContext, Metric, Reading
from ingest.parsers.units import normalise
from ingest.parsers.unmeasured import leave_out_unmeasured

MAX_METRICS = 20_000
MAX_TRACEBACK = 200_000  # characters at the end of a report's traceback that are read
MAX_DETAIL = 2500


def read_log(
    stream: IO[bytes], context: JobContext = NO_CONTEXT, rules: Rules = NO_RULES, baseline: Baseline = NO_BASELINE
) -> Reading:
    """`baseline` is what the same job prints when it passes."""
    log = Log()
    sessions = Sessions(log, Clues(log, rules, context.repository))
    metrics = Kept[Metric]("metrics", MAX_METRICS, log.problems)
    harness = CaseHarnessReader(sessions, metrics)
    readers: list[RunnerReader] = [*runner_readers(sessions), harness, ConfiguredReader(sessions, rules)]

    environment = EnvironmentReader(log, context.repository)
    notices = NoticeReader(log, rules, metrics)
    causes = CauseFinder(sessions, readers, context, baseline)
    benchmarks = BenchmarkReaders(causes.steps, readers)
    wandb = WandbReader()

    triggers = wandb.triggers
    for reader in readers:
        triggers += reader.triggers
    triggers += environment.triggers + notices.triggers + benchmarks.triggers
    log.scan(stream, triggers, always=causes.steps.triggers, changing=causes.overrides.triggers)

    cause = causes.finish()
    harness.end_of_step(interrupted=False)  # metrics printed outside any suite
    for metric in metrics.items:
        normalise(metric)
    printed = benchmarks.finish()
    reading = Reading(
        kind="log",
        problems=log.problems,
        notices=benchmarks.results.notices,
        sessions=sessions.found,
        cause=cause,
        wants_annotations=causes.wants_annotations,
        other_errors=causes.other_errors,
        environment=environment.found,
        metrics=[*metrics.items, *printed],
        markers=[*harness.markers, *notices.markers],
        links=notices.links.items,
        artifact_ids=notices.artifact_ids.items,
        wandb=wandb.found,
        lines=log.number,
    )
    reading.metrics += harness.unmeasured
    return leave_out_unmeasured(reading)


def describe(message: str, traceback: str, test_id: str, rules: Rules = NO_RULES) -> Error:
    """The innermost error of a failure in a report, with the signature that it would have in a log."""
    text = f"{message[:MAX_TRACEBACK]}\n\n{traceback[-MAX_TRACEBACK:]}\n"
    passage = Passage.of(without_escapes(text.encode(errors="replace")))

    clue = innermost_of_test(Finder(passage, rules.cause).find())
    if clue and (clue.raised or clue.category):
        return replace(clue.error(Category.TEST, test_id), line=None, evidence=[])

    if stated := error_in_report(text.lstrip(), test_id):
        return replace(stated, line=None, evidence=[])

    first_line = text.strip().partition("\n")[0].strip()
    return make_error(Category.TEST, first_line or UNEXPLAINED, where=test_id, detail=traceback[-MAX_DETAIL:])
