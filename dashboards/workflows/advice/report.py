"""The stored advice of each workflow."""

from dashboards.kit import words
from dashboards.kit.reports import Column, Filters, Paging, Report
from dashboards.kit.scope import Scope
from dashboards.queue.pools import name_of
from dashboards.queue.report import fleet_serving, fleets_in
from dashboards.workflows.advice.shapes import WorkflowAdvice
from dashboards.workflows.models import Advice


class AdviceFilters(Filters):
    workflow: str = ""


class AdviceRow(WorkflowAdvice):
    workflow: str
    workflow_id: int
    repository: str
    advice: str  # its first suggestion, or why it has none
    after_p50_s: float | None  # with that one


class AdviceReport(Report):
    workflows: list[AdviceRow]


COLUMNS = (
    Column("workflow", "Workflow"),
    Column("advice", "Advice"),
    Column("measured_p50_s", "Median", words.duration, numeric=True),
    Column("after_p50_s", "Would be", words.duration, numeric=True),
    Column("without_waiting_p50_s", "With no waiting", words.duration, numeric=True),
)


def advice_of(workflow_id: int) -> WorkflowAdvice | None:
    stored = Advice.objects.filter(pk=workflow_id, summary__isnull=False).first()
    return WorkflowAdvice.model_validate(stored.summary) if stored else None


def advice_context(scope: Scope, workflow_id: int) -> dict[str, object]:
    """For the workflow's page. Where runs wait, the cure is their pool's own."""
    found = advice_of(workflow_id)
    if not (found and found.is_worth_hardware and found.waits_most_in):
        return {"advice": found}

    pool = name_of(found.waits_most_in)
    fleet = fleet_serving(fleets_in(scope), [found.waits_most_in])
    answer = fleet.answer_for(pool) if fleet else None
    return {"advice": found, "crowded_pool": pool, "pool_advice": answer.advice if answer else ""}


def advice(scope: Scope, paging: Paging, filters: AdviceFilters) -> AdviceReport:
    """What would shorten each workflow that has been replayed, the largest saving first."""
    stored = Advice.objects.filter(repository_id__in=scope.ids, summary__isnull=False).select_related("workflow")
    if filters.workflow:
        stored = stored.filter(workflow__name=filters.workflow)

    rows = [_row(each, scope) for each in stored.order_by("workflow__name", "workflow_id")]
    rows = [row for row in rows if row.end and row.end >= scope.start and paging.finds(row.workflow, row.advice)]
    rows.sort(key=_saving_s, reverse=True)
    return AdviceReport(since=scope.since, total=len(rows), workflows=paging.of_list(rows))


def _row(stored: Advice, scope: Scope) -> AdviceRow:
    found = WorkflowAdvice.model_validate(stored.summary)
    first = next(iter(found.suggestions), None)
    return AdviceRow(
        **dict(found),
        workflow=stored.workflow.name,
        workflow_id=stored.workflow_id,
        repository=scope.name(stored.repository_id),
        advice=first.action if first else _without_suggestion(found),
        after_p50_s=first.after_p50_s if first else None,
    )


def _without_suggestion(found: WorkflowAdvice) -> str:
    if found.is_worth_hardware and found.takes_turns:
        return f"The jobs of “{found.takes_turns}” take turns, as under max-parallel."
    if found.is_worth_hardware and found.waits_most_in:
        return f"Shorten the waiting, most of all in {name_of(found.waits_most_in)}."
    return " ".join(found.notes)


def _saving_s(row: AdviceRow) -> float:
    return (row.present_p50_s or 0) - row.after_p50_s if row.after_p50_s else 0
