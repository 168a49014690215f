from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import CommandParser

from ciwatch.access import accounts
from ciwatch.access.accounts import Role, role_of
from ciwatch.access.views import one_time_link
from ciwatch.management import base
from ciwatch.models import COMMAND_LINE
from ciwatch.terminal import print_table, say
from dashboards.kit import words
from ingest.errors import UserError


class Command(base.Command):
    """List, add or remove accounts. Viewers read; editors also act; administrators also change Settings.

    ciwatch user add NAME --role editor     (also changes the role of an account)
    ciwatch user link NAME                  (for a forgotten password)

    A new account gets a one-time link, good for a day, to choose its password.
    """

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", nargs="?", default="list", choices=("list", "add", "link", "remove"))
        parser.add_argument("name", nargs="?", default="")
        parser.add_argument(
            "--role", choices=[role.value for role in Role], help="viewer for a new account; any other keeps its own"
        )

    def handle(self, action: str, name: str, role: str | None, **_options: Any) -> None:
        if action == "list":
            _print_accounts()
        elif action == "add":
            _add(name, Role(role) if role else None)
        elif action == "link":
            _print_link(_account(name))
        else:
            accounts.remove(_account(name), COMMAND_LINE)


def _print_accounts() -> None:
    rows = []
    for user in User.objects.filter(is_active=True).order_by("username"):
        rows.append((user.username, role_of(user), words.ago(user.last_login)))
    print_table(["Name", "Role", "Signed in"], rows)


def _account(name: str) -> User:
    user = accounts.named(name)
    if not user:
        raise UserError(f"There is no account {name!r}; see `ciwatch user list`.")
    return user


def _print_link(user: User) -> None:
    if not user.is_active:
        raise UserError(f"The account {user.username} was removed; `ciwatch user add {user.username}` brings it back.")
    accounts.end_earlier_links(user, COMMAND_LINE)
    print(one_time_link(user))


def _add(name: str, role: Role | None) -> None:
    user = accounts.named(name)
    if not (user and user.is_active):
        print(one_time_link(accounts.add(name, role or Role.VIEWER, COMMAND_LINE)))
        return

    if role:
        accounts.set_role(user, role, COMMAND_LINE)
    say(f"{user.username} has an account, as {role_of(user)}; `ciwatch user link {user.username}` prints a link.")
