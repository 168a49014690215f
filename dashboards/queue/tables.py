"""The columns of the queue's tables. Those whose links keep the reader's repository and window come from functions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from django.utils.html import escape

from dashboards.kit import marks, words
from dashboards.kit.reports import ASCENDING, DESCENDING, Column, CsvField, ranked_as
from dashboards.kit.scope import Scope, link
from dashboards.queue.pool_days import UsageRow
from dashboards.queue.shapes import FleetRow, MachineRow, PoolAnswer, PoolRow, RunnerRow, Standing

Row = TypeVar("Row")

MAX_LABELS = 8  # of a machine, in its row


def _with_links(columns: Sequence[Column], links: Mapping[str, Callable[[Row], str]]) -> list[Column]:
    return [replace(column, link=links.get(column.name, column.link)) for column in columns]


# Pools


def _abandoned_after(row: PoolRow) -> str:
    return f"after {words.duration(row.abandoned_wait_p50_s)}" if row.abandoned else ""


_TOTAL_WAIT = Column("waited_s", "Total wait", words.runner_time, numeric=True, csv_last=True)

POOL_COLUMNS = (
    Column("pool", "Pool", term="pool"),
    Column(
        "gpu",
        "Kind",
        lambda gpu: "GPU" if gpu else "other",
        rank=lambda row: not row.gpu,
        default_order=ASCENDING,
        csv_last=True,
    ),
    Column("jobs", "Jobs", numeric=True),
    Column("wait_p50_s", "Median wait", words.duration, numeric=True, term="wait"),
    Column("wait_p90_s", "p90", words.duration, numeric=True),
    Column("previous_p90_s", "p90 before", words.duration, numeric=True),
    Column("wait_p99_s", "p99", words.duration, numeric=True),
    Column("wait_max_s", "Worst", words.duration, numeric=True),
    _TOTAL_WAIT,
    Column(
        "abandoned", "Abandoned", numeric=True, term="abandoned", note=_abandoned_after, csv=("abandoned_wait_p50_s",)
    ),
)


def pool_columns(scope: Scope) -> list[Column]:
    def to_pool(row: PoolRow) -> str:
        return scope.link("pool", pool=row.pool)

    def to_jobs(row: PoolRow) -> str:
        return scope.link("jobs", pool=row.pool, state="picked-up", sort="-wait_s") if row.jobs else ""

    def to_abandoned(row: PoolRow) -> str:
        return scope.link("jobs", pool=row.pool, state="abandoned") if row.abandoned else ""

    links = {"pool": to_pool, "jobs": to_jobs, "wait_max_s": to_jobs, "abandoned": to_abandoned}
    return _with_links(POOL_COLUMNS, links)


def usage_columns(scope: Scope, pool: str) -> list[Column]:
    def to_jobs(row: UsageRow) -> str:
        return scope.link("jobs", pool=pool, state="picked-up", workflow=row.workflow, event=row.event)

    return [
        Column("workflow", "Workflow"),
        Column("event", "Event"),
        Column("jobs", "Jobs", numeric=True, link=to_jobs),
        Column("wait_mean_s", "Mean wait", words.duration, numeric=True, term="wait"),
        Column("busy_s", "Runner-hours", words.hours, numeric=True, default_order=DESCENDING),
    ]


LIVE_COLUMNS = (
    Column(
        "job",
        "Job",
        link=lambda row: link("job", row.id),
        note=lambda row: row.workflow,
        csv=("repository", "workflow", "run_id", CsvField("job_id", lambda row: row.id)),
    ),
    Column("pool", "Pool"),
    Column("state", "State", html=lambda row: marks.badge(row.state), default_order=ASCENDING),
    Column("seconds", "For", words.duration, numeric=True),
    Column("runner", "Machine"),
)
LISTED_COLUMNS = (
    Column("name", "Machine"),
    Column(
        "state",
        "State",
        html=lambda row: marks.badge(row.state),
        rank=ranked_as("state", ("offline", "busy")),
        default_order=ASCENDING,
    ),
    Column("labels", "Labels", lambda labels: words.listing(labels, MAX_LABELS) or words.UNKNOWN, sortable=False),
)


# Fleets and machines


def _fleet_note(row: FleetRow) -> str:
    if row.advice or not row.since_change:
        return row.advice
    if not row.present:
        return row.explanation
    return f"{row.explanation} Jobs have since waited {words.duration(row.present.wait_mean_s)} on average."


def fleet_columns(scope: Scope) -> list[Column]:
    return [
        Column(
            "runners",
            "Machines or pools",
            html=lambda row: escape(words.plain(row.names)),
            link=lambda row: scope.link("fleet", row.id),
            note=_fleet_note,
            sortable=False,
            term="fleet",
            csv=(
                CsvField("fleet_id", lambda row: row.id),
                CsvField("pools", lambda row: "; ".join(row.pools)),
                "advice",
            ),
        ),
        Column("size", "Capacity", sortable=False, term="slots", csv=("slots",)),
        Column("jobs", "Jobs", numeric=True),
        Column("wait_mean_s", "Mean wait", words.duration, numeric=True),
        replace(_TOTAL_WAIT, default_order=DESCENDING),
        Column("unavailable_share", "Wait from unavailable machines", words.percent, numeric=True, term="unavailable"),
        Column("utilisation", "Utilisation", words.percent, numeric=True),
    ]


def answer_columns(scope: Scope, fleet: FleetRow) -> list[Column]:
    def answer(row: PoolAnswer) -> str:
        if not row.present:
            return "Too few jobs since the fleet changed."
        if fleet.has_limit and not row.present.replay_agrees:
            return "The replay does not reproduce its wait."
        return row.advice

    columns = [
        Column("pool", "Pool", link=lambda row: scope.link("pool", pool=row.pool), note=answer, csv=("advice",)),
        Column("jobs", "Jobs", numeric=True),
        Column("wait_mean_s", "Mean wait", words.duration, numeric=True, term="wait", default_order=DESCENDING),
    ]
    if fleet.has_machines:
        columns.append(Column("runners", "Machines", lambda names: words.listing(names) or "none", sortable=False))
    return columns


def _standing(row: MachineRow) -> str:
    looks = {Standing.WORKING: "online", Standing.DOWN: "offline", Standing.LEFT: "quiet"}
    return marks.badge(looks[row.standing], row.standing)


def _last_worked(row: MachineRow) -> str:
    return "" if row.standing == Standing.WORKING else f"last job {words.moment(row.last_worked_at)}"


def machine_columns(scope: Scope) -> list[Column]:
    return [
        Column("name", "Machine", link=lambda row: scope.link("runner", name=row.name)),
        Column(
            "standing",
            "Standing",
            html=_standing,
            note=_last_worked,
            term="left-or-down",
            rank=ranked_as("standing", (Standing.DOWN, Standing.WORKING)),
            default_order=ASCENDING,
            csv=("last_worked_at",),
        ),
        Column("jobs", "Jobs", numeric=True),
        Column("utilisation", "Utilisation", words.percent, numeric=True),
        Column("unavailable_s", "Unavailable while work waited", words.hours, numeric=True, term="unavailable"),
    ]


def _evidence(row: RunnerRow) -> str:
    if row.left_at:
        return f"Its last job was on {words.day(row.left_at)}. Before that: {row.evidence}"
    return row.evidence


def _health(row: RunnerRow) -> str:
    if row.left_at:
        return marks.badge("quiet", "has left")
    return marks.badge("suspect") if row.suspect else marks.badge("quiet", "not suspect")


def _what_it_is(row: RunnerRow) -> str:
    return " · ".join(filter(None, ["node" if row.is_node else "", row.gpu_model]))


def _causes(failures_by_cause: Mapping[str, int]) -> str:
    return words.listing(f"{failures} {cause}" for cause, failures in failures_by_cause.items())


def _speed(multiple: float | None) -> str:
    return f"{multiple:.2f}×" if multiple else words.UNKNOWN


RUNNER_COLUMNS = (
    Column(
        "name",
        "Machine",
        link=lambda row: link("runner", name=row.name),
        note=_what_it_is,
        csv=("is_node", "gpu_model"),
    ),
    Column(
        "suspect",
        "Health",
        html=_health,
        note=_evidence,
        term="suspect-runner",
        rank=lambda row: (bool(row.left_at), not row.suspect),
        default_order=ASCENDING,
        csv=("evidence", "left_at", "failures"),
    ),
    Column("jobs", "Jobs", numeric=True),
    Column("failure_rate", "Failed", words.percent, numeric=True),
    Column("causes", "Causes in 90 days", _causes, sortable=False),
    Column("speed", "Time against peers", _speed, numeric=True),
    Column("driver", "Driver"),
)


def columns_of_pools_without_nodes(scope: Scope) -> list[Column]:
    return [
        Column("pool", "Pool", link=lambda row: scope.link("pool", pool=row.pool)),
        Column("runners", "One-job runners", numeric=True, default_order=DESCENDING),
        Column("example", "One is named", html=lambda row: marks.code(row.example)),
    ]
