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
        user = User.objects.filter(username__iexact=name).first()
        if action == "list":
            rows = User.objects.filter(is_active=True).order_by("username")
            cells = [
                (each.username, "editor" if each.is_staff else "viewer", words.ago(each.last_login)) for each in rows
            ]
            print_table(["Name", "Role", "Signed in"], cells)
        elif action == "add" and user:
            User.objects.filter(pk=user.pk).update(is_staff=role == "editor", is_active=True)
        elif action == "add":
            try:
                User._meta.get_field("username").clean(name, None)
            except ValidationError:
                raise UserError("Give a name of up to 150 letters, digits and @.+-_ characters.") from None
            print(one_time_link(User.objects.create_user(name.lower(), is_staff=role == "editor")))
        elif not user:
            raise UserError(f"There is no account {name!r}; see `ciwatch user list`.")
        elif action == "link":
            print(one_time_link(user))
        else:  # the row stays, or a GitHub or OIDC sign-in would make it again
            user.is_active = False
            user.set_unusable_password()
            user.save()
