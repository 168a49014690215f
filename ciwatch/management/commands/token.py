from typing import Any

from django.core.management.base import CommandParser

from ciwatch.access import accounts
from ciwatch.management import base
from ciwatch.models import COMMAND_LINE, ApiToken
from ciwatch.terminal import print_table, say
from dashboards.kit import words
from ingest.errors import UserError


class Command(base.Command):
    """List, create or revoke API tokens. One is shown once; only its hash is stored.

    ciwatch token create prometheus --scope read
    ciwatch token create slurm --scope upload
    ciwatch token create chatbot --scope act
    """

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", nargs="?", default="list", choices=("list", "create", "revoke"))
        parser.add_argument("name", nargs="?", default="")
        parser.add_argument("--scope", choices=ApiToken.Scope.values, default="read")

    def handle(self, action: str, name: str, scope: str, **_options: Any) -> None:
        if action == "list":
            _print_tokens()
        elif action == "create":
            print(accounts.create_token(name, scope, COMMAND_LINE))
        else:
            _revoke(name)


def _print_tokens() -> None:
    tokens = ApiToken.objects.order_by("name")
    rows = [(token.name, token.scope, words.day(token.created_at)) for token in tokens]
    print_table(["Name", "Scope", "Created"], rows)


def _revoke(name: str) -> None:
    token = ApiToken.objects.filter(name=name).first()
    if not token:
        raise UserError(f"There is no token {name!r}; see `ciwatch token list`.")
    accounts.revoke_token(token, COMMAND_LINE)
    say(f"Revoked {name}.")
