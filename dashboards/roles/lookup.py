"""The role that holds for each workflow: the team's word, or else what was inferred."""

from collections import defaultdict
from collections.abc import Iterable

from dashboards.config import WORKFLOWS
from dashboards.kit.scope import Scope
from dashboards.roles.models import Role
from dashboards.roles.rules import UNTOLD, Casting
from ingest.models import Workflow


class Roles:
    """Of the workflows of some repositories, read in one query."""

    def __init__(self, repository_ids: Iterable[int]) -> None:
        self._by_id: dict[int, Casting] = {}
        self._by_name: dict[str, list[Role]] = defaultdict(list)
        self._by_place: dict[tuple[int, str], list[Role]] = defaultdict(list)  # a repository's id, and a name

        workflows = Workflow.objects.filter(repository_id__in=repository_ids)
        columns = ("id", "name", "path", "repository_id", "repository__full_name")
        rows = workflows.values_list(*columns, "inferred_role__role", "inferred_role__reason")
        for workflow_id, name, path, repository_id, repository, role, reason in rows:
            inferred = Casting(Role(role), reason) if role else UNTOLD
            casting = _as_set(repository, name, path) or inferred
            self._by_id[workflow_id] = casting
            self._by_name[name].append(casting.role)
            self._by_place[repository_id, name].append(casting.role)

    @classmethod
    def within(cls, scope: Scope) -> "Roles":
        if "roles" not in scope.memo:
            scope.memo["roles"] = cls(scope.ids)
        return scope.memo["roles"]

    def of(self, workflow_id: int) -> Casting:
        return self._by_id.get(workflow_id, UNTOLD)

    def named(self, name: str) -> Role:
        """Where workflows share a name, the most important one's."""
        return most_important(self._by_name.get(name, ()))

    def ignored_names(self) -> dict[int, set[str]]:
        """By repository, for those that have any. A name that a heeded workflow there shares is not among them."""
        found = defaultdict(set)
        for (repository_id, name), roles in self._by_place.items():
            if most_important(roles) == Role.IGNORED:
                found[repository_id].add(name)
        return dict(found)

    def may_test(self, workflow_id: int) -> bool:
        return self.of(workflow_id).role.may_test


def most_important(roles: Iterable[Role]) -> Role:
    return min(roles, key=Role.values.index, default=Role.UNKNOWN)


def _as_set(repository: str, name: str, path: str) -> Casting | None:
    for entry in WORKFLOWS.get():
        if entry.covers(repository, name, path):
            return Casting(Role(entry.importance), "The settings say so.")
    return None
