"""The columns of the waste tables."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from django.utils.html import format_html, format_html_join

from dashboards.kit import words
from dashboards.kit.reports import DESCENDING, Column
from dashboards.kit.scope import Scope
from dashboards.queue.models import WasteKind
from dashboards.queue.waste import WASTE_TITLES
from dashboards.queue.waste_shapes import Loss, Offender, PoolLoss, Unknown, hours
from ingest.names import readable


def _job_and_step(row: Offender) -> list[str]:
    parts = [readable(row.job)] if row.job else []
    if row.step:
        parts.append(f"step “{row.step}”")
    elif row.kind == WasteKind.HANG:
        parts.append("the whole job, since the step is not known")
    return parts


def _unknown_jobs(row: Loss) -> str:
    return f"{row.unknown_jobs:,} in doubt" if row.unknown_jobs else ""


def _unpriced(row: Loss) -> str:
    if not row.unpriced_s:
        return ""
    return "no price" if row.unpriced_s == row.runner_s else f"{hours(row.unpriced_s)} unpriced"


# A CSV has bare numbers, so these fields say which of them are lower bounds.
_BOUNDS = ("unknown_jobs", "unpriced_s", "gpus_assumed_s")

_LOSS_COLUMNS = (
    Column("kind", "Lost to", lambda kind: WASTE_TITLES[kind], term="waste", rank=lambda row: WASTE_TITLES[row.kind]),
    Column("jobs", "Jobs", numeric=True, text=lambda row: row.job_count, note=_unknown_jobs, csv=_BOUNDS),
    Column("runner_s", "Runner-hours", numeric=True, text=lambda row: row.runner_hours, default_order=DESCENDING),
    Column("gpu_s", "GPU-hours", numeric=True, text=lambda row: row.gpu_hours),
    Column("cost", "Cost", numeric=True, text=lambda row: row.money, note=_unpriced),
)
_WHERE = Column(
    "workflow",
    "Where",
    note=lambda row: " · ".join([row.repository, *_job_and_step(row)]),
    csv=("repository", "job", "step", *_BOUNDS, "workflow_id"),
)
OFFENDER_COLUMNS_IN_TERMINAL = (
    replace(_WHERE, text=lambda row: " · ".join(filter(None, [row.workflow, readable(row.job), row.step]))),
    *_LOSS_COLUMNS,
)


def jobs_link(scope: Scope, **query: object) -> str:
    return scope.link("waste-jobs", pool=scope.get("pool"), **query)


def _linked(columns: Sequence[Column], link: Callable[[Any], str]) -> list[Column]:
    return [replace(column, link=link) if column.name == "jobs" else column for column in columns]


def kind_columns(scope: Scope) -> list[Column]:
    return _linked(_LOSS_COLUMNS, lambda row: jobs_link(scope, kind=row.kind) if row.jobs else "")


def offender_columns(scope: Scope) -> list[Column]:
    def to_jobs(row: Offender) -> str:
        return jobs_link(scope, kind=row.kind, workflow_id=row.workflow_id, job=row.job, step=row.step)

    return [replace(_WHERE, link=to_jobs), *_linked(_LOSS_COLUMNS, to_jobs)]


def _with_code(sentence: str) -> str:
    """What stands between backticks is a command."""
    parts = [format_html("<code>{}</code>", part) if n % 2 else part for n, part in enumerate(sentence.split("`"))]
    return format_html_join("", "{}", zip(parts))


def _explained(row: Unknown) -> str:
    return format_html("{}<small>{} {}</small>", row.title, row.effect, _with_code(row.cure))


def unknown_columns(scope: Scope) -> list[Column]:
    return [
        Column("title", "Which jobs", html=_explained, sortable=False, csv=("gap", "effect", "cure")),
        Column("jobs", "Jobs", numeric=True, link=lambda row: jobs_link(scope, gap=row.gap), default_order=DESCENDING),
        Column("runner_s", "They ran for", hours, numeric=True),
    ]


def _gpus(row: PoolLoss) -> str:
    return f"unknown, counted as {row.gpus}" if row.gpus_assumed else words.plain(row.gpus)


def pool_columns(scope: Scope) -> list[Column]:
    return [
        Column("pool", "Pool", link=lambda row: scope.link("waste", pool=row.pool), term="pool"),
        Column("runner_s", "Waste, with set-up", hours, numeric=True, default_order=DESCENDING),
        Column("is_priced", "Price", lambda is_priced: "set" if is_priced else "not set"),
        Column("gpus", "GPUs in a runner", text=_gpus, numeric=True, csv=("gpus_assumed",)),
    ]
