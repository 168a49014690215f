"""The columns of the failures' tables."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from django.utils.html import format_html

from dashboards.failures import wording
from dashboards.failures.detail import Occurrence
from dashboards.failures.report import FlakyJob, Group
from dashboards.failures.spread import Spread
from dashboards.kit import marks, words
from dashboards.kit.reports import ASCENDING, DESCENDING, Column, CsvField, ranked_as
from dashboards.kit.scope import link, log_link
from dashboards.verdicts.types import WORST_FIRST
from ingest.names import readable

SIGNATURE_LENGTH = 170  # about two lines of its cell


def _linked_signature(row: Group | FlakyJob) -> str:
    text = words.shortened(row.signature, SIGNATURE_LENGTH)
    return format_html('<a href="{}">{}</a>', link("failure", row.id), marks.code(text))


def _signature_with_badge(group: Group) -> str:
    signature = _linked_signature(group)
    if group.new:
        return format_html("{} {}", marks.badge("new"), signature)
    return signature


_SIGNATURE_FIELDS = (CsvField("signature_id", lambda row: row.id), CsvField("url", lambda row: link("failure", row.id)))

COLUMNS = (
    Column(
        "signature",
        "Signature",
        html=_signature_with_badge,
        note=lambda group: words.listing(group.workflows),
        term="signature",
        csv=(
            CsvField("repository", lambda group: " ".join(group.repositories)),
            CsvField("workflows", lambda group: "; ".join(group.workflows)),
            CsvField("matching_error", lambda group: group.match.text if group.match else ""),
            *_SIGNATURE_FIELDS,
        ),
    ),
    Column("category", "Cause", term="cause"),
    Column("jobs", "Jobs", numeric=True),
    Column("on_default", "On default branch", numeric=True),
    Column("lost_s", "Hours lost", words.hours, numeric=True, default_order=DESCENDING),
    Column("first_seen", "First seen", numeric=True, sortable=False),
    Column("last_seen", "Last seen", numeric=True),
)


def _matching_error(group: Group, search: str) -> str:
    if not group.match:
        return _signature_with_badge(group)

    return format_html(
        '{} <a href="{}">{}</a><small>Matches in {}</small><small>{}</small>',
        marks.badge("new") if group.new else "",
        link("failure", group.id, q=search),
        marks.code(words.shortened(group.match.text, SIGNATURE_LENGTH)),
        wording.when(group.match),
        wording.where(group.match),
    )


def columns_for(search: str) -> tuple[Column, ...]:
    """A search shows each error as it was printed, since its signature may mask the very words that were asked for."""
    if not search.strip():
        return COLUMNS

    signature, *others = COLUMNS
    return (replace(signature, html=partial(_matching_error, search=search)), *others)


def _of_match(show: Callable[[Spread], str]) -> Callable[[Spread | None], str]:
    return lambda match: show(match) if match else words.UNKNOWN


SEARCH_COLUMNS = (
    Column("signature", "Signature"),
    Column("category", "Cause"),
    Column("match", "Latest match", _of_match(lambda match: words.shortened(match.text, SIGNATURE_LENGTH))),
    Column("match", "Matches in", _of_match(wording.when)),
    Column("match", "Where", _of_match(wording.where)),
)

FLAKY_JOB_COLUMNS = (
    Column(
        "job",
        "Job",
        readable,
        note=lambda job: f"{job.repository} · {job.workflow}",
        term="flaky-job",
        csv=("repository", "workflow"),
    ),
    Column("signature", "Signature", html=_linked_signature, csv=_SIGNATURE_FIELDS),
    Column("category", "Cause", term="cause"),
    Column("reruns", "Passed on re-run", numeric=True),
    Column("lost_s", "Hours lost", words.hours, numeric=True, default_order=DESCENDING),
    Column("last_seen", "Last seen", numeric=True),
)


def _job_url(occurrence: Occurrence) -> str:
    return link("job", occurrence.cause.job_id)


def _test_note(occurrence: Occurrence) -> str:
    if occurrence.interrupted:
        return "interrupted"
    if occurrence.followers:
        return f"followed by {occurrence.followers:,} more"
    return ""


OCCURRENCE_COLUMNS = (
    Column(
        "job",
        "Job",
        link=_job_url,
        note=lambda occurrence: occurrence.workflow,
        csv=("repository", "workflow", "run_id", "job_id", "error"),
    ),
    Column("branch", "Branch"),
    Column("test", "First failure", note=_test_note, term="cascade"),
    Column("runner", "Machine"),
    Column("at", "When", numeric=True, default_order=DESCENDING),
)

TEST_OCCURRENCE_COLUMNS = (
    Column(
        "test",
        "Test",
        link=lambda row: link("test", row.test_id),
        note=lambda row: row.text,
        csv=("repository", "test_id", CsvField("error", lambda row: row.text)),
    ),
    Column(
        "job",
        "Job",
        link=lambda row: log_link(row.job_id, row.line),
        csv=("workflow", "run_id", "job_id", CsvField("log_url", lambda row: log_link(row.job_id, row.line))),
    ),
    Column("branch", "Branch"),
    Column("runner", "Machine"),
    Column("at", "When", numeric=True, default_order=DESCENDING),
)

RUN_COLUMNS = (
    Column("workflow", "Workflow", link=lambda run: link("run", run.id), csv=(CsvField("run_id", lambda run: run.id),)),
    Column(
        "verdict",
        "Verdict",
        html=lambda run: marks.badge(run.verdict),
        note=lambda run: run.reason,
        term="verdict",
        rank=ranked_as("verdict", WORST_FIRST),
        default_order=ASCENDING,
        csv=("reason",),
    ),
    Column("at", "Started", numeric=True),
)
