"""The columns of the quarantine's tables."""

from dataclasses import replace

from django.utils.html import format_html

from dashboards.flaky.quarantine.report import Move, QuarantinedTest
from dashboards.flaky.tables import TEST_FIELDS
from dashboards.kit import marks, words
from dashboards.kit.reports import ASCENDING, DESCENDING, Column
from dashboards.kit.scope import link

NOTE_LENGTH = 110


def _linked_name(test_id: int, name: str) -> str:
    return format_html('<a href="{}">{}</a>', link("test", test_id), marks.code(name))


def _repository_and_note(test: QuarantinedTest) -> str:
    return f"{test.repository} · {words.shortened(test.note, NOTE_LENGTH)}" if test.note else test.repository


def _until(test: QuarantinedTest) -> str:
    return f"until {words.day(test.until)}" if test.until else ""


def _not_absorbed(test: QuarantinedTest) -> str:
    return f"{test.not_absorbed:,} not absorbed" if test.not_absorbed else ""


def _jobs_saved(test: QuarantinedTest) -> str:
    return f"in {words.count(test.jobs_saved, 'job')}" if test.jobs_saved else ""


def _readiness(test: QuarantinedTest) -> str:
    if test.ready:
        return marks.badge("passed", "ready")
    if test.state == "broken":
        return marks.badge("broken")
    return marks.badge("quiet", "not yet" if test.passes_needed else "cannot tell")


def _progress(test: QuarantinedTest) -> str:
    return f"{test.passes:,} of {test.passes_needed:,} passes" if test.passes_needed else test.readiness


COLUMNS = (
    Column(
        "id",
        "Test",
        html=lambda test: _linked_name(test.test_id, test.id),
        note=_repository_and_note,
        csv=(*TEST_FIELDS, "state", "note"),
    ),
    Column(
        "ready",
        "Ready to release",
        html=_readiness,
        note=_progress,
        term="ready-to-release",
        rank=lambda test: (not test.ready, test.state != "broken", not test.passes_needed),
        default_order=ASCENDING,
        csv=("readiness",),
    ),
    Column("owners", "Owner", lambda owners: words.listing(owners) or "nobody"),
    Column("admitted_by", "Decided by"),
    Column("entered_at", "Since", words.day, numeric=True, note=_until, csv=("until",)),
    Column("failures", "Failures", numeric=True, note=_not_absorbed),
    Column("saved_s", "Runner time saved", words.duration, numeric=True, note=_jobs_saved, term="saved-by-quarantine"),
)


def _readiness_with_button(test: QuarantinedTest) -> str:
    html = '<button class="{}" popovertarget="release-{}" aria-label="Release: {}">Release…</button>'
    button = format_html(html, "primary" if test.ready else "", test.test_id, test.id)
    return format_html("{}<small>{}</small>{}", _readiness(test), _progress(test), button)


EDITORS_COLUMNS = tuple(
    replace(column, html=_readiness_with_button, note=None) if column.name == "ready" else column for column in COLUMNS
)


def _why(move: Move) -> str:
    return format_html('<span class="sentence">{}</span>', move.why) if move.why else words.UNKNOWN


def _moved_test(move: Move) -> str:
    return _linked_name(move.test_id, move.test)


OWN_MOVE_COLUMNS = (
    Column("move", "Move", str.capitalize),
    Column("by", "By"),
    Column("why", "Why", html=_why),
    Column("at", "When", numeric=True, default_order=DESCENDING, csv=TEST_FIELDS),
)
MOVE_COLUMNS = (Column("test", "Test", html=_moved_test), *OWN_MOVE_COLUMNS)
