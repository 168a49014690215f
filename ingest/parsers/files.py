"""Read any file that a job leaves behind, recognised by its content."""

import gzip
from collections.abc import Callable
from enum import Enum, auto
from typing import IO, cast

from ingest.parsers import documents
from ingest.parsers.benchmarks import flat, harnesses, table, trackers
from ingest.parsers.documents import Json
from ingest.parsers.limits import MAX_DOCUMENT_BYTES, MAX_RESULTS, TOO_MANY_RESULTS
from ingest.parsers.logs import read_log
from ingest.parsers.logs.novelty import NO_BASELINE, Baseline
from ingest.parsers.logs.rules import NO_RULES, Rules
from ingest.parsers.measuring_machine import note_machine
from ingest.parsers.reports import cobertura, ctrf, junit, pytest_json
from ingest.parsers.text import (
    CODE_PAGES,
    GZIP_MARK,
    HEAD_BYTES,
    UNPACKING_ERRORS,
    decode,
    encoding_of,
    is_binary,
    size_in_words,
)
from ingest.parsers.types import NO_CONTEXT, JobContext, Metric, Outcome, Reading, Session
from ingest.parsers.units import normalise
from ingest.parsers.unmeasured import leave_out_unmeasured

XML_READERS = (junit.read, cobertura.read)
JSON_REPORT_READERS = (pytest_json.read_reportlog, pytest_json.read_json_report, ctrf.read)
BENCHMARK_READERS: dict[str, Callable[[Json], list[Metric] | None]] = {
    "pytest-benchmark": harnesses.pytest_benchmark,
    "nvbench": harnesses.nvbench,
    "google-benchmark": harnesses.google_benchmark,
    "hyperfine": harnesses.hyperfine,
    "github-action-benchmark": trackers.action_benchmark,
    "github-action-benchmark-history": trackers.action_benchmark_history,
    "pytorch-v3": trackers.pytorch_v3,
    "wandb": flat.wandb_summary,
    "trainer": flat.trainer,
    "vllm": flat.vllm,
    "bencher": trackers.bencher,
}

_LEADING_BLANKS = "\ufeff \n\t"


class Syntax(Enum):
    BINARY = auto()
    XML = auto()
    JSON = auto()
    TABLE = auto()
    LOG = auto()


def read_file(
    stream: IO[bytes],
    name: str,
    context: JobContext = NO_CONTEXT,
    rules: Rules = NO_RULES,
    trusted_table: bool = False,
    baseline: Baseline = NO_BASELINE,
) -> Reading:
    """Never raises on bad content: what is wrong is in `problems`, beside what could be read. The stream must seek."""
    try:
        if _peek(stream).startswith(GZIP_MARK):
            stream = cast(IO[bytes], gzip.GzipFile(fileobj=stream))
            name = name.removesuffix(".gz")

        syntax = _syntax(_peek(stream), name)
        if syntax == Syntax.BINARY:
            return _unreadable("This is a binary file; ciwatch reads logs, test reports and benchmark results.")
        if syntax == Syntax.LOG:
            return read_log(stream, context, rules, baseline)
        data = stream.read(MAX_DOCUMENT_BYTES + 1)
    except UNPACKING_ERRORS as error:
        return _unreadable(f"The compressed file is cut short or damaged ({error}); upload it again.")

    if len(data) > MAX_DOCUMENT_BYTES:
        return _unreadable(f"A report may be {size_in_words(MAX_DOCUMENT_BYTES)} at most; split this one.")

    if syntax == Syntax.XML:
        reading = _read_xml(data, rules)
    elif syntax == Syntax.JSON:
        reading = _read_json(decode(data), rules)
    else:
        reading = _read_table(data, name, trusted_table)

    if len(reading.metrics) > MAX_RESULTS:
        reading.problems.append(TOO_MANY_RESULTS)
        del reading.metrics[MAX_RESULTS:]
    for metric in reading.metrics:
        normalise(metric)
    return leave_out_unmeasured(reading)


def _peek(stream: IO[bytes]) -> bytes:
    head = stream.read(HEAD_BYTES)
    stream.seek(0)
    return head


def _syntax(head: bytes, name: str) -> Syntax:
    if is_binary(head):
        return Syntax.BINARY

    start = decode(head).lstrip(_LEADING_BLANKS)
    suffix = name.lower().rpartition(".")[2]

    if suffix == "xml" or documents.starts_like_xml(start):
        return Syntax.XML
    if suffix in ("log", "txt"):  # a log may begin with a line of JSON
        return Syntax.LOG
    if suffix in ("json", "jsonl") or documents.starts_like_json(start):
        return Syntax.JSON
    if suffix in ("csv", "tsv"):
        return Syntax.TABLE
    return Syntax.LOG


def _unreadable(problem: str) -> Reading:
    return Reading("unknown", [problem])


def _unrelated(expected: str) -> Reading:
    return Reading("unrelated", [f"This is not {expected} in a format that ciwatch reads; see docs/sources.md."])


def _read_table(data: bytes, name: str, trusted: bool) -> Reading:
    encoding = encoding_of(data)
    reading = table.read(decode(data, encoding), name, trusted) or _unrelated("a table of results")
    if reading.metrics and encoding in CODE_PAGES:  # a few words may be too little to tell them apart
        reading.notices.append(f"It was read as {encoding}. If its names look wrong, save it as UTF-8.")
    return reading


def _read_xml(data: bytes, rules: Rules) -> Reading:
    document = documents.parse_xml(data)
    if document.root is None:
        return Reading("unknown", document.problems)

    for reader in XML_READERS:
        reading = reader(document.root, rules)
        if reading:
            break
    else:
        return _unrelated("a test or coverage report")

    if document.problems:
        reading.problems += document.problems
        for session in reading.sessions:
            session.complete = False
        if reading.sessions and not document.reaches_end:
            _drop_last_pass(reading.sessions[-1])
    return reading


def _drop_last_pass(session: Session) -> None:
    """The case at the break may have lost its failure."""
    if session.tests and session.tests[-1].outcome == Outcome.PASSED:
        session.tests.pop()
        session.counts["passed"] -= 1


def _read_json(text: str, rules: Rules) -> Reading:
    found, problems = documents.parse_json(text)
    if not found:
        return Reading("unknown", problems or ["The file is empty; check the step that writes it."])

    document = found[0] if len(found) == 1 else documents.records(found)
    try:
        reading = _json_report(document, rules) or _json_benchmark(document)
    except documents.SHAPE_ERRORS as error:
        return _unreadable(f"A field is missing or of the wrong type ({error}); check what writes the file.")

    reading = reading or _unrelated("a test report or benchmark result")
    reading.problems += problems
    return reading


def _json_report(document: Json, rules: Rules) -> Reading | None:
    for reader in JSON_REPORT_READERS:
        reading = reader(document, rules)
        if reading:
            return reading
    return None


def _json_benchmark(document: Json) -> Reading | None:
    for kind, reader in BENCHMARK_READERS.items():
        metrics = reader(document)
        if metrics is None:
            continue

        for metric in metrics:  # a name in JSON may be of any type
            metric.benchmark = str(metric.benchmark)
            metric.metric = str(metric.metric)
            metric.unit = str(metric.unit)
        note_machine(document, metrics)
        return Reading(kind, metrics=metrics)
    return None
