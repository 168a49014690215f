"""The card on the page of a pull request or a commit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.http import HttpRequest

from dashboards.kit import marks
from dashboards.kit.charts import Chart
from dashboards.kit.reports import ASCENDING, Column
from dashboards.kit.tables import Table
from dashboards.training import wording
from dashboards.training.charts import chart_of
from dashboards.training.models import TrainingVerdict
from dashboards.training.shapes import JudgedCurve, JudgedExperiment, ListedRun, Outcome
from dashboards.verdicts.submissions import Submission
from ingest.models import Run, WandbProject
from ingest.wandb.config import run_url
from ingest.wandb.placing import is_same_commit


def _state(run: ListedRun) -> str:
    if run.is_result:
        return marks.badge("passed", "finished")
    if run.is_left_out:
        return marks.badge("missed", "left out")
    if run.note:
        return marks.badge("failed", "other commit" if run.state == "finished" else run.state)
    return marks.badge("running", "being read" if run.state == "unread" else run.state)


def _whose(run: ListedRun) -> str:
    """Under its name, since a phone has no room for another column."""
    return " · ".join(filter(None, [run.experiment, f"found by {run.found_by}"]))


RUN_COLUMNS = (
    Column(
        "title",
        "Run",
        link=lambda run: run_url(run.project, run.name),
        note=_whose,
        default_order=ASCENDING,
        csv=("project", "name"),
    ),
    Column("seed", "Seed"),
    Column("state", "State", html=_state, note=lambda run: run.note, csv=("note",)),
)


class ShownCurve(NamedTuple):
    key: str
    outcome: Outcome
    text: str
    chart: Chart | None


class ShownExperiment(NamedTuple):
    experiment: JudgedExperiment
    curves: list[ShownCurve]


@dataclass
class Card:
    verdict: TrainingVerdict
    experiments: list[ShownExperiment]
    runs: Table
    ci_runs: list[Run]
    newer_commit: str  # the pull request's head, if that is another
    earlier: Sequence[TrainingVerdict]
    is_in_trouble: bool  # W&B could not be asked

    def others_among(self, submissions: Sequence[Submission]) -> list[Submission]:
        """A bot comments on results whether or not they came, so for its own runs only the card speaks."""
        covered = {run_id for each in (self.verdict, *self.earlier) for run_id in each.judged.ci_run_ids}
        return [each for each in submissions if each.run.pk not in covered]

    def comment_among(self, submissions: Sequence[Submission]) -> str:
        own = [each.comment_url for each in submissions if each.run.pk in self.verdict.judged.ci_run_ids]
        return next(filter(None, own), "")


def card_of(request: HttpRequest, verdicts: Sequence[TrainingVerdict], head: str = "") -> Card | None:
    """`verdicts` are newest first."""
    if not verdicts:
        return None
    verdict, *earlier = verdicts
    judged = verdict.judged

    ci_runs = Run.objects.filter(pk__in=judged.ci_run_ids).select_related("workflow").order_by("created_at", "id")
    failing = WandbProject.objects.filter(repository_id=verdict.repository_id).exclude(error="")
    return Card(
        verdict=verdict,
        experiments=[_shown(verdict, experiment) for experiment in judged.experiments],
        runs=Table.of(request, "training", RUN_COLUMNS, judged.runs),
        ci_runs=list(ci_runs),
        newer_commit=head if verdict.sha and not is_same_commit(head, verdict.sha) else "",
        earlier=earlier,
        is_in_trouble=judged.outcome in (Outcome.WAITING, Outcome.TRAINING) and failing.exists(),
    )


def _shown(verdict: TrainingVerdict, experiment: JudgedExperiment) -> ShownExperiment:
    plots = {plot.key: plot for plot in verdict.plots if plot.experiment == experiment.name}
    curves = []
    for curve in experiment.curves:
        chart = chart_of(plots[curve.key], curve.movement) if curve.key in plots else None
        curves.append(ShownCurve(curve.key, curve.outcome, "" if experiment.reason else _caption(curve), chart))
    return ShownExperiment(experiment, curves)


def _caption(curve: JudgedCurve) -> str:
    moved = curve.movement
    sentences = []
    if alarm := wording.alarm(moved):
        sentences.append(f"It {alarm}.")
    if moved.reason:
        sentences.append(f"{moved.reason[0].upper()}{moved.reason[1:]}.")
    if moved.base is not None:
        levels = f"{wording.number(moved.value)} against {wording.number(moved.base)}"
        steps = f"steps {wording.judged_steps(moved)}"
        sentences.append(f"{levels} over {steps}, a difference of {wording.difference(moved)}.")
    return " ".join(sentences)
