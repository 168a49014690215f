"""Marking a line as the cause: the preview, and the list of what people have marked."""

from django import forms
from django.db.models import Count, Exists, OuterRef
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from dashboards.kit.log_lines import lines_between
from dashboards.kit.pages import Page, find, page
from dashboards.kit.scope import Scope, link
from ingest.errors import UserError
from ingest.models import Correction, Job
from ingest.parsers.logs.scan import MAX_LOG_BYTES
from ingest.parsers.types import Category
from ingest.results import corrections
from ingest.storage import raw
from ingest.work import kinds
from ingest.work.keys import CorrectionKey
from ingest.work.queue import is_on_its_way

MAX_LISTED = 500


class CorrectionForm(forms.Form):
    line = forms.IntegerField(min_value=1, max_value=MAX_LOG_BYTES)
    category = forms.ChoiceField(choices=[(category.value, category.value) for category in corrections.CATEGORIES])


def _proposal(request: HttpRequest, job: Job) -> corrections.Proposal:
    form = CorrectionForm(request.POST)
    if not form.is_valid():
        name, problems = next(iter(form.errors.items()))
        raise UserError(f"The {name} is not right: {problems[0]} Go back and correct it.")

    line = form.cleaned_data["line"]
    return corrections.Proposal(job, line, _text_of(job, line), Category(form.cleaned_data["category"]))


def _text_of(job: Job, line: int) -> str:
    try:
        with raw.opened(job.raw_key) as stream:
            found = lines_between(stream, line, line)
    except FileNotFoundError:
        raise UserError("This job's log is not stored; mark the line in another job that failed alike.") from None
    if not found:
        raise UserError(f"The log has no line {line:,}; go back and choose one that it has.")
    return found[0].text


def _job(scope: Scope, job_id: int) -> Job:
    return find(scope, Job.objects.select_related("repository", "run", "failure__signature"), pk=job_id)


@require_POST  # it reads many logs, so only editors may ask for it
@page("failures")
def preview(request: HttpRequest, scope: Scope, job_id: int) -> Page:
    proposal = _proposal(request, _job(scope, job_id))
    context = {
        "job": proposal.job,
        "proposal": proposal,
        "preview": corrections.preview(proposal),
    }
    return Page("runs/correct.html", "Mark this line as the cause?", context)


@require_POST
@page("failures")
def make(request: HttpRequest, scope: Scope, job_id: int) -> HttpResponse:
    corrections.make(_proposal(request, _job(scope, job_id)), request.user.get_username())
    return redirect("job", job_id)


@require_POST
@page("failures")
def undo(request: HttpRequest, scope: Scope, correction_id: int) -> HttpResponse:
    correction = find(scope, Correction.objects.all(), pk=correction_id)
    corrections.undo(correction, request.user.get_username())
    return redirect(f"{link('corrections')}#correction-{correction.pk}")


@page("failures")
def list_corrections(_request: HttpRequest, scope: Scope) -> Page:
    rows = Correction.objects.filter(repository_id__in=scope.ids).select_related("repository")
    counted = rows.annotate(jobs=Count("failures"), has_job=Exists(Job.objects.filter(pk=OuterRef("job_id"))))
    listed = list(counted.order_by("-id")[:MAX_LISTED])
    is_applying = is_on_its_way(kinds.APPLY_CORRECTION, [CorrectionKey(correction.pk) for correction in listed])
    context = {"corrections": listed, "total": rows.count(), "is_applying": is_applying}
    return Page("runs/corrections.html", "Corrections", context, live=is_applying)
