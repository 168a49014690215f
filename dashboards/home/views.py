from collections import Counter
from functools import cache
from itertools import groupby, islice, pairwise
from operator import attrgetter
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db.models import Count
from django.http import HttpRequest
from django.utils.safestring import SafeString
from django.utils.text import slugify
from markdown_it import MarkdownIt

from dashboards.findings.models import Finding, Mute
from dashboards.findings.publish import ranked, unmuted
from dashboards.home import report, search
from dashboards.kit.pages import Page, page
from dashboards.kit.scope import Scope, link
from dashboards.notify.channels import health
from dashboards.queue.report import fleets_in
from ingest import config
from ingest.errors import UserError
from ingest.github.permissions import OPTIONAL
from ingest.models import Artifact, Job, Quota, SourceFile, Test, Work
from ingest.models.runs import JobNotes
from ingest.storage import links
from ingest.work import pending

SHOWN_FINDINGS, EACH_KIND = 5, 2
RECENT_JOBS, SEEN_OFTEN = 2000, 3


def _varied(findings: list[Any]) -> list[Any]:
    """So that ten broken tests do not hide the one benchmark regression."""
    first = [each for _, alike in groupby(findings, attrgetter("kind")) for each in islice(alike, EACH_KIND)]
    return list(dict.fromkeys([*first, *findings[:SHOWN_FINDINGS]]))[:SHOWN_FINDINGS]


@page("home")
def today(_request: HttpRequest, scope: Scope) -> Page:
    findings = ranked(list(unmuted(scope).values_list("key", "kind", "weight", "title", named=True)))
    chosen = findings[:200] if scope.get("all") else _varied(findings)
    shown = ranked(list(unmuted(scope).filter(key__in=[each.key for each in chosen])))
    context = {
        "findings": shown,
        "more": len(findings) - len(shown),
        "headlines": report.headlines(scope),
        "fleet": next((fleet for fleet in fleets_in(scope.last_week()) if fleet.advice), None),
        "mutes": Mute.objects.in_force().filter(repository_id__in=scope.ids).count(),
    }
    return Page("home/today.html", "What needs you today", context)


@page("home")
def find_anything(_request: HttpRequest, scope: Scope) -> Page:
    text = scope.get("q").strip()[:300]
    return Page("home/search.html", "Search", {"text": text, "results": search.search(scope, text) if text else {}})


def _unfetched_prefixes(notes: list[JobNotes]) -> list[tuple[str, int]]:
    """Counted by job, so that one log cannot talk its way on to the page."""
    each_job = ({links.suggested_prefix(url) for _, url in each.links if not links.is_allowed(url)} for each in notes)
    seen = Counter(prefix for prefixes in each_job for prefix in prefixes if prefix and '"' not in prefix)
    return [(prefix, times) for prefix, times in seen.most_common(5) if times >= SEEN_OFTEN]


def _muted(scope: Scope) -> list[tuple[Mute, str, str]]:
    mutes = list(Mute.objects.in_force().filter(repository_id__in=scope.ids).order_by("key")[:200])
    tests = Test.objects.filter(pk__in=[mute.key[5:] for mute in mutes if mute.key.startswith("test:")])
    places = {f.key: (f.title, f.path) for f in Finding.objects.filter(key__in=[mute.key for mute in mutes])}
    places |= {f"test:{test.pk}": (test.name, link("test", test.pk)) for test in tests}
    return [(mute, *places[mute.key]) for mute in mutes if mute.key in places]


@page("status")
def status(_request: HttpRequest, scope: Scope) -> Page:
    recent = (
        Job.objects.filter(repository_id__in=scope.ids).order_by("-id").values_list("id", "notes", "run__on_default")
    )
    jobs = list(recent[:RECENT_JOBS])
    try:
        config.load()
        config_problem = ""
    except UserError as error:
        config_problem = str(error)
    ours = {"repository_id__in": scope.ids}
    context = {
        "repositories": [
            (each, [OPTIONAL[name] for name in sorted(each.missing_permissions)])
            for each in scope.repositories.values()
        ],
        "quota": Quota.current(),
        "owed": sorted(pending().values_list("kind").annotate(Count("id")).order_by()),
        "stuck": Work.objects.exclude(error="").order_by("-tries")[:20],
        "channels": health(),
        "config_problem": config_problem,
        "prefixes": _unfetched_prefixes([notes for _, notes, on_default in jobs if on_default]),
        "job_problems": [(id_, notes.problems) for id_, notes, _ in jobs if notes.problems][:10],
        "file_problems": SourceFile.objects.filter(**ours).exclude(problems=[]).order_by("-written_at")[:10],
        "artifact_problems": Artifact.objects.filter(**ours).exclude(problems=[]).order_by("-id")[:10],
        "muted": _muted(scope),
    }
    return Page("home/status.html", "Status", context)


@cache
def _figures() -> str:
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens = parser.parse(Path(settings.FIGURES_FILE).read_text(encoding="utf-8"))[3:]  # the page has its own title
    for token, following in pairwise(tokens):
        if token.type == "heading_open":
            token.attrs["id"] = slugify(following.content)
    return SafeString(parser.renderer.render(tokens, parser.options, {}))


@page("status")
def definitions(_request: HttpRequest, _scope: Scope) -> Page:
    return Page("home/definitions.html", "How each figure is defined", {"text": _figures()})
