from typing import NamedTuple

from django.utils.html import format_html, format_html_join

from dashboards.kit import marks, words
from dashboards.kit.reports import DESCENDING, Column
from dashboards.kit.scope import Scope, link
from dashboards.turnaround.report import PushFilters
from dashboards.turnaround.shapes import FirstFailure, Parts, Period, PushRow
from dashboards.turnaround.terms import State
from dashboards.turnaround.wording import STATES

SHORT_SHA = 7  # digits
TERM = "time-to-a-verdict"


def bar(split: Parts) -> str:
    """It only pictures figures that stand beside it."""
    parts = [(part.style, round(part.seconds)) for part in split.named if part.seconds]
    pieces = format_html_join("", '<span class="{}" style="flex-grow:{}"></span>', parts)
    return format_html('<span class="split" aria-hidden="true">{}</span>', pieces)


def _state_badge(state: State) -> str:
    return marks.badge(STATES[state].look, STATES[state].title)


def _name(push: PushRow) -> str:
    if push.pr:
        return format_html("#{} {}", push.pr, push.title or push.branch)
    return format_html("{} <code>{}</code>", push.branch, push.sha[:SHORT_SHA])


def _split(push: PushRow) -> str:
    if not push.split:
        return words.UNKNOWN
    return format_html('{}<small class="sentence">{}</small>', bar(push.split), push.split.text)


_VERDICT = Column(
    "state",
    "Verdict",
    html=lambda push: _state_badge(push.state),
    note=lambda push: "some tests started later" if push.staged else "",
    sortable=False,
)
_TIMES = (
    Column("failure_s", "First failure", show=words.duration, numeric=True),
    Column("green_s", "All green", show=words.duration, numeric=True),
)
_SPLIT = Column("split_words", "Where the time went", html=_split, sortable=False, term=TERM)
_WORKFLOW = Column(
    "workflow",
    "Decided by",
    link=lambda push: link("run", push.run_id) if push.run_id else "",
    sortable=False,
    csv=("run_id",),
)

PUSH_COLUMNS = (
    Column(
        "pr",
        "Pull request",
        html=_name,
        link=lambda push: push.url,
        note=lambda push: push.repository,
        sortable=False,
        csv=("repository", "title", "branch", "sha"),
    ),
    Column("at", "Pushed", numeric=True),
    _VERDICT,
    Column("verdict_s", "To a verdict", words.duration, numeric=True, default_order=DESCENDING, csv_last=True),
    *_TIMES,
    _SPLIT,
    _WORKFLOW,
)

OWN_PUSH_COLUMNS = (
    Column(
        "at",
        "Pushed",
        html=lambda push: format_html("{} <code>{}</code>", words.moment(push.at), push.sha[:SHORT_SHA]),
        link=lambda push: push.commit_url,
        default_order=DESCENDING,
        csv=("repository", "pr", "branch", "sha"),
    ),
    _VERDICT,
    *_TIMES,
    _SPLIT,
    _WORKFLOW,
)

PUSH_COLUMNS_IN_TERMINAL = (
    Column("pr", "Pull request", show=lambda number: str(number or words.UNKNOWN), sortable=False),
    Column("branch", "Branch", sortable=False),
    Column("at", "Pushed", numeric=True),
    Column("state", "Verdict", show=lambda state: STATES[state].title, sortable=False),
    *_TIMES,
    Column("workflow", "Decided by", sortable=False),
)


def last_columns(scope: Scope) -> tuple[Column, ...]:
    return (
        Column(
            "workflow",
            "Workflow",
            link=lambda row: scope.link("workflow", row.workflow_id),
            note=lambda row: row.repository if len(scope.ids) > 1 else "",
            csv=("repository", "workflow_id"),
        ),
        Column(
            "pushes",
            "Pushes",
            numeric=True,
            link=lambda row: _listed(scope, state=State.PASSED, workflow=row.workflow, repo=row.repository),
            note=lambda row: words.percent(row.share),
            default_order=DESCENDING,
            csv=("share",),
        ),
        Column("green_p50_s", "Median", show=words.duration, numeric=True),
    )


def first_columns(scope: Scope) -> tuple[Column, ...]:
    return (
        Column(
            "job",
            "Job",
            show=lambda job: words.UNKNOWN if job is None else job or "The run itself",
            link=lambda row: scope.link("workflow", row.workflow_id),
            note=lambda row: f"{row.workflow}, {row.repository}" if len(scope.ids) > 1 else row.workflow,
            csv=("repository", "workflow", "workflow_id"),
        ),
        Column(
            "pushes",
            "Pushes",
            numeric=True,
            link=lambda row: _failed_first(scope, row),
            note=lambda row: words.percent(row.share),
            default_order=DESCENDING,
            csv=("share",),
        ),
        Column("failure_p50_s", "Median", show=words.duration, numeric=True),
    )


def _failed_first(scope: Scope, row: FirstFailure) -> str:
    return "" if row.job is None else _listed(scope, failed_workflow=row.workflow_id, failed_job=row.job)


def _listed(scope: Scope, **filters: object) -> str:
    """The figures follow the filters that are set, so their links keep them."""
    kept: dict[str, object] = {name: scope.get(name) for name in ("q", *PushFilters.model_fields)}
    return scope.link("turnaround", **(kept | filters)) + "#pushes"


class StateRow(NamedTuple):
    state: State
    pushes: int
    meaning: str


def state_rows(period: Period) -> list[StateRow]:
    more = {}
    if period.light.pushes:
        more[State.LIGHT] = f" Their median is {words.duration(period.light.p50_s)}."

    shown = [state for state in STATES if period.states[state]]
    return [StateRow(state, period.states[state], STATES[state].meaning + more.get(state, "")) for state in shown]


def state_columns(scope: Scope) -> tuple[Column, ...]:
    return (
        Column("state", "Verdict", html=lambda row: _state_badge(row.state), note=lambda row: row.meaning),
        Column(
            "pushes", "Count", numeric=True, link=lambda row: _listed(scope, state=row.state), default_order=DESCENDING
        ),
    )
