"""Read any file that a job leaves behind, recognised by its content."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Callable
from typing import IO, Any

from lxml import etree

from ingest.parsers.benchmarks import flat, harnesses, table, trackers
from ingest.parsers.logs import read_log
from ingest.parsers.logs.novelty import NO_BASELINE, Baseline
from ingest.parsers.logs.rules import NO_RULES, Rules
from ingest.parsers.reports import cobertura, ctrf, junit, pytest_json
from ingest.parsers.text import decode, is_binary, size_in_words
from ingest.parsers.types import NO_CONTEXT, JobContext, Metric, Reading
from ingest.parsers.units import normalised

MAX_DOCUMENT_BYTES = 64 * 2**20
MAX_METRICS = 500_000

XML_READERS = (junit.read, cobertura.read)
JSON_REPORT_READERS = (pytest_json.read_reportlog, pytest_json.read_json_report, ctrf.read)
BENCHMARK_READERS: dict[str, Callable[[Any], list[Metric] | None]] = {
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
_JSON_START = re.compile(r"\s*(?:window\.BENCHMARK_DATA\s*=\s*)?(?=\{\s*[\"}]|\[\s*[\[{\]])")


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
        head = _peek(stream)
        if head.startswith(b"\x1f\x8b"):
            stream, name = gzip.GzipFile(fileobj=stream), name.removesuffix(".gz")  # type: ignore[assignment]
            head = _peek(stream)
        if is_binary(head):
            return Reading(
                "unknown", ["This is a binary file; ciwatch reads logs, test reports and benchmark results."]
            )
        start, suffix = decode(head).lstrip("\ufeffï»¿ \n\t"), name.lower().rpartition(".")[2]
        is_xml = bool(re.match(r"<(\?xml|!--|!DOCTYPE|testsuite|coverage)", start)) or suffix == "xml"
        is_json = suffix in ("json", "jsonl") or (suffix not in ("log", "txt") and _JSON_START.match(start))
        if not (is_xml or is_json or suffix in ("csv", "tsv")):
            return read_log(stream, context, rules, baseline)
        data = stream.read(MAX_DOCUMENT_BYTES + 1)
    except (EOFError, OSError, zlib.error) as error:
        return Reading("unknown", [f"The compressed file is cut short or damaged ({error}); upload it again."])
    if len(data) > MAX_DOCUMENT_BYTES:
        return Reading("unknown", [f"A report may be {size_in_words(MAX_DOCUMENT_BYTES)} at most; split this one."])
    if is_xml:
        reading = _read_xml(data, rules)
    elif is_json:
        reading = _read_json(decode(data), rules)
    else:
        reading = table.read(decode(data), name, trusted_table) or _unknown("a table of results")
    if len(reading.metrics) > MAX_METRICS:
        reading.problems.append(f"Only the first {MAX_METRICS:,} results were read; split the file.")
    reading.metrics = [normalised(metric) for metric in reading.metrics[:MAX_METRICS]]
    return reading


def _peek(stream: IO[bytes]) -> bytes:
    head = stream.read(4096)
    stream.seek(0)
    return head


def _unknown(what: str) -> Reading:
    return Reading("unrelated", [f"This is not {what} in a format that ciwatch reads; see docs/sources.md."])


def _read_xml(data: bytes, rules: Rules) -> Reading:
    text = re.sub(r"^\s*<\?xml[^>]*>", "", decode(data).lstrip("\ufeff"), count=1)
    if "<!ENTITY" in text[: text.find("<testcase")]:
        return Reading("unknown", ["The XML declares entities, which are never expanded; write it without them."])
    # Colour codes in captured output are the usual reason that a whole report is not well-formed.
    text = re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", "", text)
    parser = etree.XMLParser(recover=True, resolve_entities=False, no_network=True, remove_comments=True)
    try:
        root = etree.parse(io.BytesIO(text.encode()), parser).getroot()
    except etree.XMLSyntaxError:
        root = None
    problems = [
        f"The XML is broken at line {error.line} ({error.message.strip()}); what came before was read."
        for error in parser.error_log.filter_from_fatals()
    ][:1]
    if root is None:
        return Reading("unknown", ["The file is empty or not XML; check the step that writes it."])
    if root.tag.startswith("{"):
        for element in root.iter("{*}*"):
            element.tag = etree.QName(element).localname
    reading = next((found for reader in XML_READERS if (found := reader(root, rules))), None)
    if not reading:
        return _unknown("a test or coverage report")
    reading.problems += problems
    for session in reading.sessions if problems else ():
        session.complete = False
        # The case at the break may have lost its failure.
        if session.tests and session.tests[-1].outcome == "passed" and not text.rstrip().endswith("</testsuites>"):
            session.tests.pop()
            session.counts["passed"] -= 1
    return reading


def json_documents(text: str) -> tuple[list[Any], list[str]]:
    """One document, or several, on lines of their own or simply appended."""
    start = _JSON_START.match(text)
    position, documents, decoder = start.end() if start else 0, list[Any](), json.JSONDecoder()
    gap = re.compile(r"[\s;\x1a]*")
    while (position := gap.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        try:
            document, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            return documents, [f"The JSON is broken at line {error.lineno} ({error.msg}); check what writes it."]
        except (RecursionError, ValueError):
            return documents, ["The JSON is nested too deeply or holds an oversized number; check what writes it."]
        documents.append(document)
    return documents, []


def _read_json(text: str, rules: Rules) -> Reading:
    documents, problems = json_documents(text)
    if not documents:
        return Reading("unknown", problems or ["The file is empty; check the step that writes it."])
    document = documents[0]
    if len(documents) > 1:
        document = [row for each in documents for row in (each if isinstance(each, list) else [each])]
    try:
        reading = next((found for reader in JSON_REPORT_READERS if (found := reader(document, rules))), None)
        for kind, benchmark_reader in BENCHMARK_READERS.items():
            if not reading and (metrics := benchmark_reader(document)) is not None:
                reading = Reading(kind, metrics=metrics)
        for metric in reading.metrics if reading else ():
            metric.benchmark, metric.metric, metric.unit = str(metric.benchmark), str(metric.metric), str(metric.unit)
    except (
        AttributeError,
        KeyError,
        IndexError,
        TypeError,
        ValueError,
        OverflowError,
        OSError,
        StopIteration,
    ) as error:
        return Reading("unknown", [f"A field is missing or of the wrong type ({error}); check what writes the file."])
    reading = reading or _unknown("a test report or benchmark result")
    reading.problems += problems
    return reading
