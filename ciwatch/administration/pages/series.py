"""The thresholds of one benchmark series, as its own page offers them."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from ciwatch.administration import saving
from ciwatch.administration.catalogue.figures import BENCHMARKS
from ciwatch.administration.editors import id_of
from ciwatch.administration.forms import SettingsForm
from ciwatch.administration.pages.entries import save_entry
from ciwatch.administration.pages.frame import posted, saying_errors, settings_page, shown
from ciwatch.administration.pages.topics import topic_page
from dashboards.kit.pages import Page, find
from dashboards.kit.scope import Scope
from ingest.config import matches
from ingest.models import Series


@settings_page
def thresholds(request: HttpRequest, scope: Scope, series_id: int) -> Page | HttpResponse:
    """Its own entry, which starts from the one that applies to it now."""
    title = str(find(scope, Series.objects.all(), pk=series_id))
    way_to_series = scope.link("series", series_id)
    if any(matches(tuple(values["match"]), title) for values in BENCHMARKS.in_file()):
        return topic_page(scope, "benchmarks", notice="An entry in ciwatch.toml matches that series, and wins.")

    applying = next((values for values in BENCHMARKS.in_browser() if matches(tuple(values["match"]), title)), {})
    own_id = id_of(applying) if applying.get("match") == [title] else None
    form = SettingsForm(BENCHMARKS, posted(request), applying, hidden={"match": [title]})
    with saying_errors(request):
        if form.is_bound:
            saving.check_unchanged(request.POST.get("was", ""), own_id)
        if not (form.is_bound and save_entry(request, BENCHMARKS, form, own_id)):
            context = {"editor": BENCHMARKS, "form": form, "was": own_id, "cancel_url": way_to_series}
            return shown(scope, "benchmarks", "entry", context, f"Thresholds of {title}")
    return redirect(way_to_series)
