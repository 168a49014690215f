from typing import Any

from django.core.management.base import CommandParser

from ciwatch.management import base
from ciwatch.models import ApiToken
from ciwatch.terminal import print_table, say
from dashboards.kit import words
from ingest.errors import UserError


class Command(base.Command):
    """List, create or revoke API tokens. One is shown once; only its hash is stored.

    ciwatch token create prometheus --scope read
    ciwatch token create slurm --scope upload
    """

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", nargs="?", default="list", choices=("list", "create", "revoke"))
        parser.add_argument("name", nargs="?", default="")
        parser.add_argument("--scope", choices=ApiToken.Scope.values, default="read")

    def handle(self, action: str, name: str, scope: str, **_options: Any) -> None:
        named = ApiToken.objects.filter(name=name)
        if action == "list":
            rows = [(each.name, each.scope, words.day(each.created_at)) for each in ApiToken.objects.order_by("name")]
            print_table(["Name", "Scope", "Created"], rows)
        elif action == "create":
            if not name or named.exists():
                raise UserError("Give the token a name that no other has; see `ciwatch token list`.")
            print(ApiToken.issue(name, scope))
        elif named.delete()[0]:
            say(f"Revoked {name}.")
        else:
            raise UserError(f"There is no token {name!r}; see `ciwatch token list`.")
