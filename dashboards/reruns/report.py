"""What the policy did, or would have done. It reads only stored decisions."""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery, Sum
from pydantic import BaseModel, Field

from dashboards.kit import words
from dashboards.kit.reports import Filters, Paging, Report
from dashboards.kit.scope import Scope, link
from dashboards.reruns import policy
from dashboards.reruns.costs import ASSUMPTIONS
from dashboards.reruns.ledger import spent_today
from dashboards.reruns.limits import limit_in_words
from dashboards.reruns.models import CANCELLED_IT, HOLDING, Asker, Decision, Outcome, Rerun, RerunBasis
from dashboards.reruns.reasons import GRANTED, UNTOLD, Reason
from dashboards.reruns.tallies import Tally, groups_of, live_in_words, tally_of, trial_in_words
from ingest.errors import UserError
from ingest.models import Repository

_MODES = {"trial": Q(is_live=False), "live": Q(is_live=True)}
_STATES = {"rerun": Q(reason__in=GRANTED), "left": ~Q(reason__in=GRANTED)}
_REASONS = {value: Q(reason=value) for value in Reason.values}
_OUTCOMES = {value: Q(outcome=value) for value in Outcome.values} | {"any": ~Q(outcome=Outcome.NONE)}


class RerunFilters(Filters):
    workflow: str = ""
    # These narrow only the rows.
    mode: str = Field(default="", description="`live`, or `trial` for what it would have done while it was off")
    state: str = Field(default="", description="`rerun` or `left`")
    reason: str = Field(default="", description=", ".join(_REASONS))
    outcome: str = Field(default="", description="Of the next attempt: " + ", ".join(_OUTCOMES))


class DecisionRow(BaseModel):
    repository: str
    run_id: int
    attempt: int
    workflow: str
    number: int
    title: str
    ended_at: datetime
    live: bool
    decision: str
    reason: Reason
    detail: str
    outcome: Outcome
    waited_s: float | None = Field(description="Until the next attempt began")
    stopped: bool = Field(description="ciwatch cancelled its own re-run")
    estimate_gpu_s: float | None
    assumed: bool = Field(description="A job's length, or a pool's number of GPUs, is not known")
    gpu_s: float | None = Field(description="What ciwatch's own re-run has cost so far")

    @property
    def outcome_text(self) -> str:
        return "Cancelled by ciwatch" if self.stopped and self.outcome == Outcome.OTHER else self.outcome.label

    @property
    def url(self) -> str:
        return link("run", self.run_id, attempt=self.attempt)


class Budget(BaseModel):
    """Of a repository in which it is on, over the last 24 hours."""

    repository: str
    on_since: datetime | None
    gpu_s: float = Field(description="Spent or reserved")
    assumed: bool = Field(description="A job's length, or a pool's number of GPUs, is not known")
    most_gpu_s: float
    reruns: int
    most_reruns: int


class RerunsReport(Report):
    trial: Tally | None = Field(description="What it would have done; null if it was on throughout")
    live: Tally | None = Field(description="What it did; null if it was off throughout")
    budgets: list[Budget]
    hindrances: list[str]
    looked_from: datetime | None = Field(description="Set if the look back leaves out the window's earlier runs")
    unstarted: list[str] = Field(description="The repositories whose look back has not begun")
    runs: list[DecisionRow]

    def headline(self) -> str:
        sentences = [live_in_words(self.live)] if self.live else []
        if self.trial:
            sentences.append(self.trial_headline)
        return " ".join(sentences)

    @property
    def trial_headline(self) -> str:
        if self.trial and (self.trial.runs or not self.unstarted):
            return trial_in_words(self.trial)
        return "ciwatch has not looked back yet, so it cannot tell what it would have re-run."

    @property
    def caveats(self) -> list[str]:
        found = []
        if self.unstarted:
            found.append(f"The look back at {words.listing(self.unstarted)} begins once the history is in.")
        if self.looked_from:
            found.append(f"The look back goes no further than {words.day(self.looked_from)}.")
        return found

    @property
    def assumes(self) -> bool:
        figures: list[Tally | Budget | DecisionRow | None] = [self.trial, self.live, *self.budgets, *self.runs]
        return any(each and each.assumed for each in figures)

    def remarks(self) -> list[str]:
        return [*self.hindrances, *self.caveats, *([ASSUMPTIONS] if self.assumes else [])]


def reruns(scope: Scope, paging: Paging, filters: RerunFilters) -> RerunsReport:
    """Automatic re-runs: what ciwatch did, or would have done, about each failed run."""
    decisions = Decision.objects.filter(repository_id__in=scope.ids, **scope.during("ended_at"))
    # Most are only replaced by a newer push, and nobody would call them failed.
    decisions = decisions.exclude(reason=Reason.CANCELLED, outcome=Outcome.NONE)
    if filters.workflow:
        decisions = decisions.filter(run__workflow__name=filters.workflow)
    for word in paging.search.split():
        named = Q(run__workflow__name__icontains=word) | Q(run__title__icontains=word)
        decisions = decisions.filter(named | Q(detail__icontains=word))

    groups = groups_of(decisions)
    made = [group for group in groups if group.is_live]
    tried = [group for group in groups if not group.is_live]
    bases = RerunBasis.objects.in_bulk(scope.ids)
    on = [each for each in scope.repositories.values() if policy.settings_for(each).rerun]
    off = [each for each in scope.repositories.values() if each not in on]

    listed = _narrowed(decisions, filters)
    return RerunsReport(
        since=scope.since,
        total=listed.count(),
        trial=tally_of(tried) if tried or off else None,
        live=_with_real_cost(tally_of(made), decisions) if made or on else None,
        budgets=[_budget(each, bases.get(each.pk)) for each in on],
        hindrances=policy.hindrances(scope),
        looked_from=_looked_from(scope, list(bases.values())),
        unstarted=[each.full_name for each in off if not (each.pk in bases and bases[each.pk].looked_from)],
        runs=_rows(scope, listed, paging),
    )


def _with_real_cost(tally: Tally, decisions: QuerySet[Decision]) -> Tally:
    granted = decisions.filter(is_live=True, reason__in=GRANTED)
    its_decision = granted.filter(run=OuterRef("run"), attempt=OuterRef("attempt"))
    started = Rerun.objects.filter(Exists(its_decision), asker=Asker.POLICY, state__in=HOLDING)
    totals = started.aggregate(gpu_s=Sum("gpu_s"), assumed=Count("id", filter=Q(is_assumed=True)))
    tally.rerun = tally.rerun or 0  # what it did is known
    tally.gpu_s = totals["gpu_s"] if tally.rerun else 0
    tally.assumed = bool(totals["assumed"])
    return tally


def _budget(repository: Repository, basis: RerunBasis | None) -> Budget:
    settings = policy.settings_for(repository)
    spent = spent_today(repository.pk)
    return Budget(
        repository=repository.full_name,
        on_since=basis.on_since if basis else None,
        gpu_s=sum(each.gpu_s for each in spent),
        assumed=any(each.is_assumed for each in spent),
        most_gpu_s=settings.rerun_gpu_hours * words.HOUR_S,
        reruns=len(spent),
        most_reruns=settings.rerun_count,
    )


def _looked_from(scope: Scope, bases: Sequence[RerunBasis]) -> datetime | None:
    cuts = []
    for basis in bases:
        if basis.looked_from and basis.looked_from > max(scope.start, scope.visible[basis.pk].since):
            cuts.append(basis.looked_from)
    return max(cuts, default=None)


def _chosen(name: str, value: str, options: dict[str, Q]) -> Q:
    if value and value not in options:
        raise UserError(f"{value[:40]!r} is no {name}; use one of {', '.join(options)}.")
    return options.get(value, Q())


def _narrowed(decisions: QuerySet[Decision], filters: RerunFilters) -> QuerySet[Decision]:
    """To those that one of the figures counts. So the figures stay as they are."""
    return decisions.filter(
        _chosen("mode", filters.mode, _MODES),
        # Every report takes a `state`, and ignores another's.
        _STATES.get(filters.state, Q()),
        _chosen("reason", filters.reason, _REASONS),
        _chosen("outcome", filters.outcome, _OUTCOMES),
    )


def _rows(scope: Scope, listed: QuerySet[Decision], paging: Paging) -> list[DecisionRow]:
    own = Rerun.objects.filter(run=OuterRef("run"), attempt=OuterRef("attempt"), asker=Asker.POLICY, state__in=HOLDING)
    rows = listed.select_related("run__workflow").annotate(gpu_s=Subquery(own.values("gpu_s")))
    rows = rows.annotate(stopped=Exists(own.filter(remark__startswith=CANCELLED_IT)))
    return [
        DecisionRow(
            repository=scope.name(row.repository_id),
            run_id=row.run_id,
            attempt=row.attempt,
            workflow=row.run.workflow.name,
            number=row.run.number,
            title=row.run.own_title,
            ended_at=row.ended_at,
            live=row.is_live,
            decision=_decision_in_words(row),
            reason=Reason(row.reason),
            detail=_detail(scope, row),
            outcome=Outcome(row.outcome),
            waited_s=row.waited_s,
            stopped=row.stopped,
            estimate_gpu_s=row.estimate_gpu_s,
            assumed=row.is_assumed,
            gpu_s=row.gpu_s,
        )
        for row in paging.of_query(rows.order_by("-ended_at", "-run_id", "-attempt"))
    ]


def _detail(scope: Scope, row: Decision) -> str:
    """A live one holds the limit as it then was. The look back always goes by today's."""
    if row.is_live or row.ground not in GRANTED:
        return row.detail
    limit = limit_in_words(row.reason, policy.settings_for(scope.repositories[row.repository_id]))
    return f"{row.detail} {limit}".strip()


def _decision_in_words(row: Decision) -> str:
    if row.reason in GRANTED:
        return "Re-ran" if row.is_live else "Would re-run"
    if row.is_live:
        return "Waiting" if row.is_open else "Left"
    return "Unknown" if row.reason in UNTOLD else "Would leave"
