"""GitHub and OIDC sign-in, as allauth's settings. Neither can be switched on without saying who may enter."""

import os
from typing import Any

from ingest.errors import UserError


def _group(prefix: str, *names: str) -> list[str]:
    values = [os.environ.get(f"{prefix}_{name}", "").strip() for name in names]
    if any(values) and not all(values):
        raise UserError(f"Sign-in is only partly set up; set {prefix}_{names[values.index('')]} too.")
    return values if all(values) else []


def from_environment() -> dict[str, Any]:
    providers: dict[str, Any] = {}
    if github := _group("CIWATCH_GITHUB", "CLIENT_ID", "CLIENT_SECRET", "ORG"):
        app = {"client_id": github[0], "secret": github[1], "settings": {"organisation": github[2]}}
        providers["github"] = {"APPS": [app], "SCOPE": ["read:org"]}
        if (api := os.environ.get("GITHUB_API_URL", "").rstrip("/")).endswith("/api/v3"):
            providers["github"]["GITHUB_URL"] = api.removesuffix("/api/v3")
    if oidc := _group("CIWATCH_OIDC", "CLIENT_ID", "CLIENT_SECRET", "URL", "DOMAIN"):
        app = {"client_id": oidc[0], "secret": oidc[1], "settings": {"server_url": oidc[2], "domain": oidc[3].lower()}}
        providers["openid_connect"] = {"APPS": [app | {"provider_id": "sso", "name": "single sign-on"}]}
    return providers
