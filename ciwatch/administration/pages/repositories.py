"""Adding, pausing and removing repositories, and how far each has been pulled."""

from typing import NamedTuple

from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from ciwatch.administration.credentials import GITHUB_TOKEN, has_github_token
from ciwatch.administration.first_steps import RepositoryForm
from ciwatch.administration.pages.frame import action, author_of, back, posted, saying_errors, settings_page, shown
from ciwatch.models import SettingChange
from ciwatch.operations import repositories
from dashboards.kit import words
from dashboards.kit.confirmations import confirm
from dashboards.kit.freshness import STALE_AFTER, Arrival, arrivals, paused_midway
from dashboards.kit.pages import Page
from dashboards.kit.scope import Scope, parse_reach, whole_number
from ingest.errors import UserError, in_words
from ingest.github import following
from ingest.github.permissions import OPTIONAL
from ingest.models import FollowedName, Repository, Run


class Runs(NamedTuple):
    listed: int = 0
    with_jobs: int = 0


class Followed(NamedTuple):
    repository: Repository
    runs: Runs
    arrival: Arrival | None  # None once its history is here
    missing_permissions: list[str]
    is_paused_midway: bool
    is_stale: bool
    is_being_removed: bool
    is_in_file: bool


class FollowedOwner(NamedTuple):
    name: str
    problem: str
    is_in_file: bool


def _followed(scope: Scope) -> list[Followed]:
    by_repository = Run.objects.values_list("repository_id")
    counted = by_repository.annotate(listed=Count("id"), with_jobs=Count("id", filter=Q(has_jobs=True)))
    runs = {repository_id: Runs(listed, with_jobs) for repository_id, listed, with_jobs in counted.order_by()}
    arriving = arrivals()
    midway = paused_midway(scope.visible.values())
    being_removed = repositories.ids_being_removed()
    return [
        Followed(
            repository=repository,
            runs=runs.get(repository.pk, Runs()),
            arrival=arriving.get(repository.pk),
            missing_permissions=[OPTIONAL[name] for name in sorted(repository.missing_permissions)],
            is_paused_midway=repository in midway,
            is_stale=timezone.now() - (repository.listed_until or repository.added_at) > STALE_AFTER,
            is_being_removed=repository.pk in being_removed,
            is_in_file=repositories.is_in_file(repository.full_name),
        )
        for repository in scope.visible.values()
    ]


def listed(scope: Scope, form: RepositoryForm) -> Page:
    followed = _followed(scope)
    owners = FollowedName.objects.filter(name__endswith="/*").order_by("name")
    context = {
        "followed": followed,
        "owners": [FollowedOwner(each.name, each.problem, repositories.is_in_file(each.name)) for each in owners],
        "form": form,
        "refreshes": not form.is_bound,  # which would wipe its errors
        "token": GITHUB_TOKEN,
        "has_token": has_github_token(),
    }
    page = shown(scope, "repositories", "repositories", context)
    page.live = any(each.arrival or each.is_being_removed or not each.repository.listed_until for each in followed)
    return page


@settings_page
def list_or_add(request: HttpRequest, scope: Scope) -> Page | HttpResponse:
    form = RepositoryForm(posted(request))
    if form.is_bound and add(request, form):
        return back(request, scope, "repositories")
    return listed(scope, form)


def add(request: HttpRequest, form: RepositoryForm) -> bool:
    """Whether it did. If not, the form says why."""
    if not form.is_valid():
        return False
    name = form.cleaned_data["name"]
    logs = form.cleaned_data["logs"]
    since = parse_reach(form.cleaned_data["history"])
    known = Repository.objects.filter(full_name__iexact=name).first()

    began = timezone.now()
    try:
        if known:
            repositories.check_not_being_removed(known)
        problem = following.patiently(lambda: following.follow_name(name, since, logs, extend=True))
    except UserError as error:
        form.add_error("name", in_words(error))
        return False

    if known:
        _tell_what_changed(request, known)
        return True

    SettingChange.record(author_of(request), f"Added {name}", [f"History: since {since:%Y-%m-%d}", f"Logs: {logs}"])
    if added := list(Repository.objects.filter(added_at__gte=began)):
        confirm(request, f"Added {words.listing(each.full_name for each in added)}. Pages fill as its runs arrive.")
        tell_permissions(request, added[0])
    else:
        confirm(request, f"{name} is followed, and brings no repository that is new here.")
    if problem:
        messages.warning(request, problem)
    return True


def _tell_what_changed(request: HttpRequest, before: Repository) -> None:
    after = Repository.objects.get(pk=before.pk)
    details = []
    if after.since != before.since:
        details.append(f"History: since {before.since:%Y-%m-%d} → {after.since:%Y-%m-%d}")
    if after.logs != before.logs:
        details.append(f"Logs: {before.logs} → {after.logs}")
    if details:
        SettingChange.record(author_of(request), f"Changed {after.full_name}", details)

    changes = "; ".join(details) or "Nothing changes, since a history is never shortened here"
    paused = " It is paused, so nothing is pulled until it is resumed." if after.paused else ""
    confirm(request, f"{after.full_name} was here already. {changes}.{paused}")


def tell_permissions(request: HttpRequest, repository: Repository) -> None:
    with saying_errors(request):
        if missing := repositories.missing_permissions(repository):
            lacks = f"The token can read Actions in {repository.full_name}, which is all that it must."
            messages.warning(request, " ".join([lacks, *missing]))
        else:
            confirm(request, f"The token was refused nothing that could be tried in {repository.full_name}.")


@action("repositories")
def act(request: HttpRequest) -> None:
    asked = request.POST.get("action")
    author = author_of(request)
    if asked == "unfollow":
        repositories.stop_following_owner(request.POST.get("owner", "").replace("\0", ""), author)
        confirm(request, "Its new repositories are no longer added. Those that are here stay.")
        return

    repository = Repository.objects.filter(pk=whole_number(request.POST.get("id", ""), "The id")).first()
    if not repository:
        raise UserError("That repository has been removed.")
    if asked == "check":
        tell_permissions(request, repository)
    elif asked == "remove":
        repositories.remove_soon(repository, author)
        confirm(request, f"{repository.full_name} is being removed.")
    elif asked in ("pause", "resume"):
        left_to_do = repositories.set_paused(repository, asked == "pause", author)
        confirm(request, f"{repository.full_name} is {asked}d. {left_to_do}".strip())
