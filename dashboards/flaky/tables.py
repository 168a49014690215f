"""The columns of the flaky and slow tests' tables."""

from dataclasses import replace

from django.utils.html import format_html, format_html_join

from dashboards.flaky.detail import ReasonRow
from dashboards.flaky.ranking import URGENCY
from dashboards.flaky.report import FlakyTest, FoldedTest
from dashboards.flaky.rules.terms import EVIDENCE, Reason
from dashboards.flaky.slow import SlowTest
from dashboards.kit import marks, words
from dashboards.kit.reports import ASCENDING, DESCENDING, Column, CsvField, ranked_as
from dashboards.kit.scope import link
from ingest.parsers.identity import base_name

ERROR_LENGTH = 110  # fits on one line under a test's name, beside its repository
REASON_ERROR_LENGTH = 120


def _linked_name(test: FlakyTest | SlowTest) -> str:
    return format_html('<a href="{}">{}</a>', link("test", test.test_id), marks.code(test.id))


def _name_with_parameter_sets(test: FlakyTest) -> str:
    name = _linked_name(test)
    if not isinstance(test, FoldedTest) or not test.others:
        return name

    summary = words.count(len(test.others), "more parameter set")
    items = format_html_join("", "<li>{}</li>", [(_parameter_set(other),) for other in test.others])
    return format_html("{}<details><summary>{}</summary><ul>{}</ul></details>", name, summary, items)


def _parameter_set(test: FlakyTest) -> str:
    parameters = test.id[len(base_name(test.id)) :]
    url = link("test", test.test_id)
    return format_html('<a href="{}">{}</a> failed {}× ({})', url, marks.code(parameters), test.failures, test.state)


def _repository_and_error(test: FlakyTest) -> str:
    return f"{test.repository} · {words.shortened(test.error, ERROR_LENGTH)}"


def _state_note(test: FlakyTest) -> str:
    if test.quarantined:
        return "in quarantine"
    if test.muted:
        return "muted"
    return "new this week" if test.new else ""


def _likely_rate(test: FlakyTest) -> str:
    return f"{words.percent(test.rate_low)}–{words.percent(test.rate_high)}"


def _gpu_hours(test: FlakyTest) -> str:
    if not test.gpus_assumed:
        return words.hours(test.gpu_lost_s)
    return words.at_least(words.hours(test.gpu_lost_s or None))


def _trend(test: FlakyTest) -> str:
    return marks.sparkline(test.trend, "Failures over the window", from_zero=True)


TEST_FIELDS = ("repository", "test_id", CsvField("url", lambda test: link("test", test.test_id)))

COLUMNS = (
    Column(
        "id",
        "Test",
        html=_name_with_parameter_sets,
        note=_repository_and_error,
        csv=(*TEST_FIELDS, CsvField("workflows", lambda test: "; ".join(test.workflows)), "error"),
    ),
    Column(
        "state",
        "State",
        html=lambda test: marks.badge(test.state),
        note=_state_note,
        term="flaky",
        rank=ranked_as("state", URGENCY),
        default_order=ASCENDING,
        csv=("quarantined",),
    ),
    Column("cause", "Cause"),
    Column("failures", "Failures", numeric=True, note=lambda test: f"of {test.executions:,}", csv=("executions",)),
    Column("rate", "Rate", words.percent, numeric=True, note=_likely_rate),
    Column("trend", "Trend", html=_trend, sortable=False),
    Column("reruns", "Re-runs", numeric=True, term="re-runs-caused"),
    Column(
        "gpu_lost_s",
        "GPU-hours lost",
        text=_gpu_hours,
        numeric=True,
        note=lambda test: f"{words.hours(test.lost_s)} runner",
        csv=("gpus_assumed", "lost_s"),
    ),
    Column(
        "last_seen",
        "Last seen",
        words.day,
        numeric=True,
        note=lambda test: f"first {words.day(test.first_seen)}",
        csv=("first_seen",),
    ),
)


def _log_links(row: ReasonRow) -> str:
    if not row.log:
        return ""
    if row.reason == Reason.INTERRUPTED:
        return format_html('<a href="{}">interruption</a>', row.log)
    if row.witness:
        return format_html('<a href="{}">failure</a> · <a href="{}">pass</a>', row.log, row.witness)
    return format_html('<a href="{}">failure</a>', row.log)


_WHY = Column("why", "Why", note=lambda row: words.shortened(row.error, REASON_ERROR_LENGTH), csv=("error",))
_WHERE = (Column("branch", "Branch"), Column("runner", "Machine"))
_WHEN = Column("at", "When", numeric=True)
_SEE = Column(
    "log",
    "See",
    html=_log_links,
    sortable=False,
    csv=("workflow", "run_id", "job_id", CsvField("url", lambda row: row.log)),
)

REASON_COLUMNS = (_WHY, *_WHERE, replace(_WHEN, default_order=DESCENDING), _SEE)
EVIDENCE_COLUMNS = (replace(_WHY, rank=ranked_as("reason", EVIDENCE), default_order=ASCENDING), *_WHERE, _WHEN, _SEE)


def _growth(seconds: float) -> str:
    """Zero is stored for a test that is not clearly slowing, so it is not shown as a measurement."""
    return words.duration(seconds or None)


SLOW_COLUMNS = (
    Column(
        "id",
        "Test",
        html=_linked_name,
        note=lambda test: test.variant,
        term="slow-tests",
        csv=(*TEST_FIELDS, "workflow", "variant"),
    ),
    Column("seconds", "Takes", words.duration, numeric=True),
    Column("earlier_s", "Took", words.duration, numeric=True),
    Column("added_s", "Slower by", _growth, numeric=True, default_order=DESCENDING),
)


def _days(days: float | None) -> str:
    return words.UNKNOWN if days is None else words.count(round(days), "day")


DRIFTING_JOB_COLUMNS = (
    Column(
        "variant",
        "Job",
        csv=(
            "repository",
            "workflow",
            "workflow_id",
            CsvField("url", lambda job: link("workflow", job.workflow_id) if job.workflow_id else ""),
        ),
    ),
    Column("seconds", "Takes", words.duration, numeric=True),
    Column("earlier_s", "Took", words.duration, numeric=True),
    Column("limit_s", "Timeout", words.duration, numeric=True),
    Column("share_of_limit", "Of its timeout", words.percent, numeric=True, default_order=DESCENDING, csv_last=True),
    Column("days_left", "Reaches it in", _days, numeric=True),
)
