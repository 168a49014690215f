"""A GitHub App's token. It lasts about an hour, and every process uses the same one, so that their ETags match."""

import base64
import hashlib
from datetime import datetime, timedelta

from cryptography.fernet import Fernet
from django.utils import timezone
from github import GithubIntegration
from github.Auth import AppAuth, Auth

from ingest.models import AppToken
from ingest.models.base import content_id
from ingest.storage.http import TIMEOUT_S

RENEW_AFTER = 0.9  # of its life
WARM_UP = timedelta(minutes=1)  # GitHub may reject a new token for a few seconds, and another would fare no better
SHORTEST_LIFE = timedelta(minutes=1)  # as it is taken to be, if this host's clock is far ahead of GitHub's


class SharedAppToken(Auth):
    def __init__(self, api_url: str, app_id: str, installation_id: int, private_key: str) -> None:
        self._app = GithubIntegration(
            auth=AppAuth(app_id, private_key), base_url=api_url, retry=None, timeout=TIMEOUT_S
        )
        self._installation_id = installation_id
        key = hashlib.sha256(b"ciwatch app token" + private_key.encode()).digest()
        self._seal = Fernet(base64.urlsafe_b64encode(key))
        # A host with another of the App's keys cannot unseal this row, and so has its own.
        self._row_id = content_id(api_url, app_id, installation_id, hashlib.sha256(key).hexdigest())
        self._held: AppToken | None = None

    @property
    def token_type(self) -> str:
        return "token"

    @property
    def token(self) -> str:
        return self._seal.decrypt(self._current().sealed).decode()

    @property
    def issued_at(self) -> datetime:
        return self._current().issued_at

    @property
    def permissions(self) -> dict[str, str] | None:
        return self._current().permissions

    @property
    def identity(self) -> int:
        """It outlasts each hour's token, and changes with what the App may do."""
        return content_id(self._installation_id, sorted((self.permissions or {}).items()))

    def note_rejected(self) -> None:
        """It may have been revoked, so the next request gets another."""
        now = timezone.now()
        if self._held and now - self._held.issued_at > WARM_UP:
            AppToken.objects.filter(pk=self._row_id, sealed=self._held.sealed).update(renew_at=now)
        self._held = None

    def _current(self) -> AppToken:
        if not self._held or self._held.renew_at <= timezone.now():
            self._held = self._shared()
        return self._held

    def _shared(self) -> AppToken:
        """Of two processes that renew it at once, the first has its way."""
        row = AppToken.objects.filter(pk=self._row_id)
        stored = row.first()
        if stored and stored.renew_at > timezone.now():
            return stored

        issued = self._issue()
        if stored:
            unchanged = row.filter(sealed=stored.sealed)
            unchanged.update(
                sealed=issued.sealed,
                issued_at=issued.issued_at,
                renew_at=issued.renew_at,
                permissions=issued.permissions,
            )
        else:
            AppToken.objects.bulk_create([issued], ignore_conflicts=True)
        return row.get()

    def _issue(self) -> AppToken:
        now = timezone.now()
        granted = self._app.get_access_token(self._installation_id)
        life = max(SHORTEST_LIFE, granted.expires_at - now)
        sealed = self._seal.encrypt(granted.token.encode()).decode()
        renew_at = now + life * RENEW_AFTER
        return AppToken(
            id=self._row_id, sealed=sealed, issued_at=now, renew_at=renew_at, permissions=granted.permissions
        )
