"""The settings of each repository's re-runs, since when they have been on, and what keeps them from working."""

from datetime import datetime

from django.db import transaction
from django.utils import timezone

from dashboards.kit.scope import Scope
from dashboards.notify.config import WRITE_BACK, WriteBack, write_backs_for
from dashboards.reruns.models import RerunBasis
from ingest.config import matches
from ingest.github.writing import Ability, why_read_only
from ingest.models import LogMode, Repository
from ingest.work.keys import Everything
from ingest.work.types import Task

DEFAULTS = WriteBack(repositories=())


def settings_for(repository: Repository) -> WriteBack:
    """The first entry that says anything of re-runs. So one repository can be left out ahead of a wildcard."""
    for entry in write_backs_for(repository):
        if any(name.startswith("rerun") for name in entry.model_fields_set):
            return entry
    return DEFAULTS


def on_since(repository: Repository) -> datetime | None:
    if not settings_for(repository).rerun:
        return None
    return RerunBasis.objects.filter(pk=repository.pk).values_list("on_since", flat=True).first()


def basis_of(repository_id: int) -> RerunBasis:
    return RerunBasis.objects.get_or_create(repository_id=repository_id)[0]


def lock_budget(repository_id: int) -> None:
    """Until the transaction ends. SQLite's one writer holds it anyway."""
    RerunBasis.objects.select_for_update().get_or_create(repository_id=repository_id)


def note_switches(_task: Task[Everything]) -> None:
    switch_as_set(since=timezone.now())


@transaction.atomic
def switch_as_set(since: datetime) -> None:
    """`since` is when the settings were read."""
    added_at = {each.pk: each.added_at for each in Repository.objects.all() if settings_for(each).rerun}
    wanted = list(added_at)
    RerunBasis.objects.bulk_create([RerunBasis(repository_id=each) for each in wanted], ignore_conflicts=True)
    off = RerunBasis.objects.filter(pk__in=wanted, on_since=None)
    for repository_id in list(off.values_list("pk", flat=True)):
        off.filter(pk=repository_id).update(on_since=max(since, added_at[repository_id]))
    RerunBasis.objects.exclude(pk__in=wanted).exclude(on_since=None).update(on_since=None)


def forget_switches() -> None:
    """After a restore, which lacks whatever was re-run since the backup. The next poll turns them on anew."""
    RerunBasis.objects.update(on_since=None)


def hindrance(repository: Repository) -> str:
    """Why the policy could re-run nothing there."""
    settings = settings_for(repository)
    if reason := why_read_only(repository, Ability.ACTIONS):
        return reason
    if repository.logs == LogMode.NONE:
        return "No logs are pulled, so no failure can be judged; `sync` it with `--logs failed` or `--logs all`."
    if not settings.rerun_count:
        return "`rerun_count` is 0; raise it."

    if settings.rerun_workflows == DEFAULTS.rerun_workflows:  # every page asks, for the mark beside Status
        return ""
    workflows = list(repository.workflow_set.values_list("name", "path"))
    if workflows and not any(covers(settings, name, path) for name, path in workflows):
        return "`rerun_workflows` matches none of its workflows; give a workflow's name, or its file's."
    return ""


def covers(settings: WriteBack, name: str, path: str) -> bool:
    patterns = tuple(" ".join(pattern.split()) for pattern in settings.rerun_workflows)
    return any(matches(patterns, each) for each in (" ".join(name.split()), path, path.rpartition("/")[2]))


def hindrances(scope: Scope) -> list[str]:
    found = []
    for repository in scope.repositories.values():
        if settings_for(repository).rerun and (reason := hindrance(repository)):
            found.append(f"Automatic re-runs cannot work in {repository.full_name}. {reason}")
    return found


def unmatched_entries() -> list[str]:
    found = []
    for entry in WRITE_BACK.get():
        names = Repository.objects.values_list("full_name", flat=True)
        if entry.rerun and not any(matches(entry.repositories, name) for name in names):
            patterns = ", ".join(entry.repositories)
            found.append(f"`rerun = true` is set for {patterns}, which is no repository here; check the name.")
    return found
