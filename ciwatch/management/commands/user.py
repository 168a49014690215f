from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.management.base import CommandParser

from ciwatch.access.views import one_time_link
from ciwatch.management import base
from ciwatch.terminal import print_table, say
from dashboards.kit import words
from ingest.errors import UserError


class Command(base.Command):
    """List, add or remove accounts. Viewers read; editors also mute and acknowledge.

    ciwatch user add NAME --role editor     (also changes the role of an account)
    ciwatch user link NAME                  (for a forgotten password)

    A new account gets a one-time link, good for a day, to choose its password.
    """

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", nargs="?", default="list", choices=("list", "add", "link", "remove"))
        parser.add_argument("name", nargs="?", default="")
        parser.add_argument(
            "--role", choices=("viewer", "editor"), help="viewer for a new account; any other keeps its own"
        )

    def handle(self, action: str, name: str, role: str | None, **_options: Any) -> None:
        if action == "list":
            _print_accounts()
        elif action == "add":
            _add(name, role)
        elif action == "link":
            _print_link(_account(name))
        else:
            _switch_off(_account(name))


def _role_of(user: User) -> str:
    return "editor" if user.is_staff else "viewer"


def _print_accounts() -> None:
    rows = []
    for user in User.objects.filter(is_active=True).order_by("username"):
        rows.append((user.username, _role_of(user), words.ago(user.last_login)))
    print_table(["Name", "Role", "Signed in"], rows)


def _account(name: str) -> User:
    user = User.objects.filter(username__iexact=name).first()
    if not user:
        raise UserError(f"There is no account {name!r}; see `ciwatch user list`.")
    return user


def _print_link(user: User) -> None:
    if not user.is_active:
        raise UserError(f"The account {user.username} was removed; `ciwatch user add {user.username}` brings it back.")
    print(one_time_link(user))


def _add(name: str, role: str | None) -> None:
    user = User.objects.filter(username__iexact=name).first() or _created(name)
    is_new = not user.is_active  # one that was removed starts afresh
    if is_new or role:
        user.is_staff = role == "editor"
    user.is_active = True
    user.save()

    if is_new:
        _print_link(user)
    else:
        say(f"{user.username} has an account, as {_role_of(user)}; `ciwatch user link {user.username}` prints a link.")


def _created(name: str) -> User:
    try:
        User._meta.get_field("username").clean(name, None)
    except ValidationError:
        raise UserError("Give a name of up to 150 letters, digits and @.+-_ characters.") from None
    return User.objects.create_user(name.lower(), is_active=False)


def _switch_off(user: User) -> None:
    """The row stays, or a GitHub or OIDC sign-in would make it again."""
    user.is_active = False
    user.set_unusable_password()
    user.save()
