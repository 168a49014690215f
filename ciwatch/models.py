import hashlib
import secrets
from collections.abc import Sequence

from django.db import models
from django.utils import timezone

# Those who change settings without an account. No account's name has a space.
COMMAND_LINE = "the command line"
NO_LOGIN = "someone on the server, with no login"


def _hashed(secret: str) -> str:
    """The secret is random and long, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class ApiToken(models.Model):
    class Scope(models.TextChoices):
        READ = "read"
        UPLOAD = "upload"
        ACT = "act"  # on problems and runs; it can read too

    name = models.TextField(unique=True)
    scope = models.TextField(choices=Scope.choices)
    hashed = models.TextField(unique=True)
    created_at = models.DateTimeField(auto_now_add=True)

    @classmethod
    def issue(cls, name: str, scope: str) -> str:
        secret = f"ciw_{secrets.token_urlsafe(32)}"
        cls.objects.create(name=name, scope=scope, hashed=_hashed(secret))
        return secret

    @classmethod
    def with_secret(cls, secret: str) -> "ApiToken | None":
        return cls.objects.filter(hashed=_hashed(secret)).first()

    def allows(self, scope: str) -> bool:
        return self.scope == scope or (self.scope, scope) == (self.Scope.ACT, self.Scope.READ)


class SettingChange(models.Model):
    """What someone changed in Settings, or with a command. It never holds a secret."""

    at = models.DateTimeField()
    author = models.TextField()
    text = models.TextField()
    details = models.JSONField(default=list)  # lines of text

    @classmethod
    def record(cls, author: str, text: str, details: Sequence[str] = ()) -> None:
        cls.objects.create(at=timezone.now(), author=author, text=text, details=list(details))
