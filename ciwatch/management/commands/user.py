from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.management.base import CommandParser

from ciwatch.access.views import one_time_link
from ciwatch.management import base
from ciwatch.terminal import print_table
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
        parser.add_argument("--role", choices=("viewer", "editor"), default="viewer")

    def handle(self, action: str, name: str, role: str, **_options: Any) -> None:
        if action == "list":
            _print_accounts()
        elif action == "add":
            _add(name, is_editor=role == "editor")
        elif action == "link":
            print(one_time_link(_account(name)))
        else:
            _switch_off(_account(name))


def _print_accounts() -> None:
    rows = []
    for user in User.objects.filter(is_active=True).order_by("username"):
        role = "editor" if user.is_staff else "viewer"
        rows.append((user.username, role, words.ago(user.last_login)))
    print_table(["Name", "Role", "Signed in"], rows)


def _account(name: str) -> User:
    user = User.objects.filter(username__iexact=name).first()
    if not user:
        raise UserError(f"There is no account {name!r}; see `ciwatch user list`.")
    return user


def _add(name: str, is_editor: bool) -> None:
    if existing := User.objects.filter(username__iexact=name).first():
        User.objects.filter(pk=existing.pk).update(is_staff=is_editor, is_active=True)
        return

    try:
        User._meta.get_field("username").clean(name, None)
    except ValidationError:
        raise UserError("Give a name of up to 150 letters, digits and @.+-_ characters.") from None
    user = User.objects.create_user(name.lower(), is_staff=is_editor)
    print(one_time_link(user))


def _switch_off(user: User) -> None:
    """The row stays, or a GitHub or OIDC sign-in would make it again."""
    user.is_active = False
    user.set_unusable_password()
    user.save()
