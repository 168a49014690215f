"""Which repositories a name stands for."""

from typing import Any, NamedTuple

from ingest.errors import UserError
from ingest.github import client
from ingest.github.payloads import RepositoryPayload, parsed


class Found(NamedTuple):
    repositories: list[RepositoryPayload]
    problem: str = ""  # why there may be more


def look_up(name: str) -> Found:
    """`OWNER/REPO`, or every live repository of `OWNER/*`."""
    try:
        if name.endswith("/*"):
            return _repositories_of(name.removesuffix("/*"))
        return Found(parsed([client.get(f"/repos/{name}").data], RepositoryPayload))
    except client.Refused as refusal:
        if refusal.status != 404:
            raise
        raise UserError(
            f"GitHub shows this token no {name}; check the spelling, and that the token can see it."
        ) from None


def _repositories_of(owner: str) -> Found:
    problem = ""
    try:
        rows = list(client.every(f"/orgs/{owner}/repos"))
    except client.Refused as refusal:
        rows = [*client.every(f"/users/{owner}/repos"), *_private_repositories()]
        if refusal.status != 404:  # which only says that the owner is a person
            problem = (
                f"{owner} refused to list its repositories ({refusal.reason}), so its private ones are not followed; "
                "authorise the token for that organisation."
            )

    owned = {}
    for payload in parsed(rows, RepositoryPayload):
        if payload.full_name.lower().startswith(f"{owner.lower()}/") and not payload.archived:
            owned[payload.id] = payload
    return Found(list(owned.values()), problem)


def _private_repositories() -> list[Any]:
    """A person's listing holds only the public ones, even for that person. The token's own holds the rest."""
    try:
        if client.is_app():
            return list(client.every("/installation/repositories", field="repositories"))
        return list(client.every("/user/repos", visibility="private", affiliation="owner,collaborator"))
    except client.Refused:  # a workflow's own token belongs to no person
        return []
