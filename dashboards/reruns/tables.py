from dataclasses import replace

from dashboards.kit import marks, words
from dashboards.kit.reports import DESCENDING, Column
from dashboards.kit.scope import Scope, link
from dashboards.reruns.advice import RequestRow, gpu_hours
from dashboards.reruns.models import Outcome
from dashboards.reruns.report import DecisionRow
from dashboards.reruns.tallies import Left

_LOOKS = {Outcome.PASSED: "passed", Outcome.FAILED: "failed", Outcome.GOING: "running"}


def _run(row: DecisionRow | RequestRow) -> str:
    name = f"{row.workflow} #{row.number}"
    return f"{name}, attempt {row.attempt}" if row.attempt > 1 else name


def _outcome(row: DecisionRow) -> str:
    return marks.badge(_LOOKS.get(row.outcome, "quiet"), row.outcome_text)


COLUMNS = (
    Column(
        "run_id",
        "Run",
        text=_run,
        link=lambda row: row.url,
        note=lambda row: " · ".join(filter(None, [row.repository, words.shortened(row.title, 70)])),
        sortable=False,
        csv=("repository", "workflow", "number", "attempt", "title"),
    ),
    Column("ended_at", "Ended", numeric=True, default_order=DESCENDING),
    Column("decision", "Decision", sortable=False),
    Column("reason", "Why", text=lambda row: row.reason.label, note=lambda row: row.detail, csv=("detail",)),
    Column("outcome", "Next attempt", text=lambda row: row.outcome_text, html=_outcome),
    Column("waited_s", "Re-run after", show=words.duration, numeric=True, term="waiting-for-a-re-run"),
    Column(
        "estimate_gpu_s",
        "GPU-hours expected",
        show=gpu_hours,
        numeric=True,
        note=lambda row: "partly assumed" if row.assumed else "",
        term="cost-of-a-re-run",
        csv=("assumed",),
    ),
    Column("gpu_s", "GPU-hours spent", show=gpu_hours, numeric=True),
)


def _cost(row: RequestRow) -> str:
    remarks = {"so far": row.gpu_s is not None and not row.settled, "partly assumed": row.gpu_s and row.assumed}
    return ", ".join(remark for remark, holds in remarks.items() if holds)


REQUEST_COLUMNS = (
    Column(
        "run_id",
        "Run",
        text=_run,
        link=lambda row: link("run", row.run_id),
        sortable=False,
        csv=("repository", "workflow", "number", "attempt"),
    ),
    Column("asked_at", "Asked", numeric=True, default_order=DESCENDING),
    Column("by", "By", sortable=False),
    Column(
        "state",
        "Answer",
        html=lambda row: marks.badge(row.look, row.state_text),
        note=lambda row: row.remark,
        csv=("remark",),
    ),
    Column("gpu_s", "GPU-hours spent", show=gpu_hours, numeric=True, note=_cost, term="cost-of-a-re-run"),
)


def left_columns(scope: Scope, mode: str) -> tuple[Column, ...]:
    def figure(name: str, title: str, outcome: str) -> Column:
        def url(row: Left) -> str:
            if not getattr(row, name):
                return ""
            return runs_link(scope, mode=mode, reason=row.reason.value, outcome=outcome)

        return Column(name, title, numeric=True, link=url)

    return (
        Column("text", "Why", csv=("reason",)),
        figure("runs", "Attempts", ""),
        figure("rerun", "People re-ran", "any"),
        replace(figure("passed", "Then passed", Outcome.PASSED.value), default_order=DESCENDING),
    )


def runs_link(scope: Scope, **filters: str) -> str:
    """To exactly the runs that a figure counts."""
    return scope.link("reruns", workflow=scope.get("workflow"), q=scope.get("q"), **filters) + "#runs"
