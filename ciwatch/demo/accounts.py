"""The simulated GitHub's endpoints that are under no repository: owners, and the tokens of Apps."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from ciwatch.demo.answers import Answer, refusal
from ciwatch.demo.replies import Replies, stamp
from ciwatch.demo.routes import listed_runners, paged
from ciwatch.demo.world import Json, Repository, World


@dataclass
class Apps:
    lifetime: timedelta = timedelta(hours=1)
    warm_up: timedelta = timedelta()  # for which a new token is still rejected
    permissions: dict[str, str] | None = None  # that each new token states
    issued: dict[str, datetime] = field(default_factory=dict)

    def issue_token(self) -> Answer:
        now = datetime.now(UTC)
        token = f"simulated-app-token-{len(self.issued) + 1}"
        self.issued[token] = now
        stated = {"permissions": self.permissions} if self.permissions else {}
        return Answer(201, {"token": token, "expires_at": stamp(now + self.lifetime), **stated})

    def rejects(self, token: str) -> bool:
        if token not in self.issued:
            return False
        return not self.warm_up <= datetime.now(UTC) - self.issued[token] < self.lifetime


@dataclass
class Accounts:
    base: str
    world: World
    query: dict[str, str]
    is_app: bool

    def answer(self, path: str) -> Answer:
        match path.lower().strip("/").split("/"):
            case ["orgs", name, "repos"] if self._is_organisation(name):
                why_not = self.world.owners[name].refusal
                return refusal(403, why_not) if why_not else self._listed(self._owned_by(name))
            case ["orgs", name, "actions", "runners"] if self._is_organisation(name):
                return listed_runners(self.query, self.world.owners[name].runners)
            case ["users", name, "repos"] if self._owned_by(name):
                return self._listed([repository for repository in self._owned_by(name) if not repository.private])
            case ["user", "repos"] if self.is_app:
                return refusal(403, "Resource not accessible by integration")
            case ["user", "repos"]:
                return self._listed(self._owned_by(self.world.viewer))
            case ["installation", "repositories"] if self.is_app:
                return self._listed(self.world.repositories, "repositories")
        return refusal(404)

    def _owned_by(self, name: str) -> list[Repository]:
        return [each for each in self.world.repositories if each.full_name.lower().startswith(f"{name}/")]

    def _is_organisation(self, name: str) -> bool:
        return bool(self._owned_by(name)) and self.world.owners[name].is_organisation

    def _listed(self, repositories: list[Repository], key: str = "") -> Answer:
        def shown(repository: Repository) -> Json:
            return Replies(self.base, repository, datetime.now(UTC)).repository()

        return paged(self.query, repositories, shown, key)
