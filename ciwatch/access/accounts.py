"""Making, changing and removing accounts and API tokens, for Settings and the commands alike."""

from datetime import timedelta
from enum import StrEnum

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError

from ciwatch.models import ApiToken, SettingChange
from ingest.errors import UserError


class Role(StrEnum):
    VIEWER = "viewer"
    EDITOR = "editor"
    ADMINISTRATOR = "administrator"


def role_of(user: User) -> Role:
    if user.is_superuser:
        return Role.ADMINISTRATOR
    return Role.EDITOR if user.is_staff else Role.VIEWER


def named(name: str) -> User | None:
    return User.objects.filter(username__iexact=name).first()


def add(name: str, role: Role, author: str) -> User:
    """For a name that has no account. One that was removed starts afresh."""
    user = named(name) or _created(name)
    user.is_active = True
    _give(user, role)
    SettingChange.record(author, f"Added the account {user.username}, as {role}")
    return user


def set_role(user: User, role: Role, author: str) -> None:
    before = role_of(user)
    if role != before:
        _give(user, role)
        SettingChange.record(author, f"Changed the role of {user.username}", [f"{before} → {role}"])


def remove(user: User, author: str) -> None:
    """The row stays, or a GitHub or OIDC sign-in would make it again."""
    user.is_active = False
    user.set_unusable_password()
    user.save()
    SettingChange.record(author, f"Removed the account {user.username}")


def end_earlier_links(user: User, author: str) -> None:
    """Before a new one is made. A link is signed with the password's hash and the second of the last sign-in."""
    if user.last_login:
        user.last_login += timedelta(seconds=1)  # a new hash would sign them out
    elif not user.has_usable_password():
        user.set_unusable_password()  # which is random
    user.save()
    SettingChange.record(author, f"Made a new one-time link for {user.username}")


def create_token(name: str, scope: str, author: str) -> str:
    if not name or ApiToken.objects.filter(name=name).exists():
        raise UserError("Give the token a name that no other has; Settings and `ciwatch token list` show them.")
    secret = ApiToken.issue(name, scope)
    SettingChange.record(author, f"Created the API token {name}, with the scope {scope}")
    return secret


def revoke_token(token: ApiToken, author: str) -> None:
    token.delete()
    SettingChange.record(author, f"Revoked the API token {token.name}")


def _give(user: User, role: Role) -> None:
    user.is_staff = role != Role.VIEWER
    user.is_superuser = role == Role.ADMINISTRATOR
    user.save()


def _created(name: str) -> User:
    try:
        User._meta.get_field("username").clean(name, None)
    except ValidationError:
        raise UserError("Give a name of up to 150 letters, digits and @.+-_ characters.") from None
    return User.objects.create_user(name.lower(), is_active=False)
