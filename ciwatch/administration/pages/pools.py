"""The pools that jobs have used, and the form of one."""

from typing import NamedTuple

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_safe

from ciwatch.administration import saving
from ciwatch.administration.catalogue.figures import POOLS
from ciwatch.administration.pages.entries import save_entry
from ciwatch.administration.pages.frame import back, posted, saying_errors, settings_page, shown
from ciwatch.administration.pages.topics import topic_page
from ciwatch.administration.pool_form import PoolEntry, entries_of, entry_of
from dashboards.kit.pages import Page
from dashboards.kit.scope import Scope
from dashboards.queue.pools import NamedPool, Pools, name_of
from ingest.errors import UserError

MAX_LISTED = 200


class UsedPool(NamedTuple):
    pool: NamedPool
    entry: PoolEntry


@require_safe
@settings_page
def listed(_request: HttpRequest, scope: Scope) -> Page:
    pools = sorted(Pools(scope).by_name.values(), key=lambda pool: (not pool.gpu, pool.name))
    used = [UsedPool(pool, entry) for pool in pools[:MAX_LISTED] for entry in entries_of(pool.raw_names)]
    return topic_page(scope, "pools", "pools", used=used, unlisted=len(pools[MAX_LISTED:]))


@settings_page
def edit(request: HttpRequest, scope: Scope) -> Page | HttpResponse:
    raw_name = scope.get("labels")
    entry = entry_of(raw_name)
    with saying_errors(request):
        if entry.is_in_file:
            raise UserError("An entry in ciwatch.toml matches this pool, and wins; change it there.")

        form = entry.form(posted(request))
        if form.is_bound:
            saving.check_unchanged(request.POST.get("was", ""), entry.id)
        if not (form.is_bound and save_entry(request, POOLS, form, entry.id)):
            context = {"editor": POOLS, "form": form, "was": entry.id}
            return shown(scope, "pools", "entry", context, f"Pool {name_of(raw_name)}")
    if scope.get("from") == "pool":
        return redirect(scope.link("pool", pool=name_of(raw_name)))
    return back(request, scope, "pools")
