"""GitHub and OIDC sign-in, as allauth's settings. Neither can be switched on without saying who may enter."""

import os

from ingest.errors import UserError

ProviderSettings = dict[str, object]
ENTERPRISE_API_PATH = "/api/v3"


def from_environment() -> dict[str, ProviderSettings]:
    providers = {}
    if variables := _all_or_none("CIWATCH_GITHUB", "CLIENT_ID", "CLIENT_SECRET", "ORG"):
        providers["github"] = _github(variables)
    if variables := _all_or_none("CIWATCH_OIDC", "CLIENT_ID", "CLIENT_SECRET", "URL", "DOMAIN"):
        providers["openid_connect"] = _oidc(variables)
    return providers


def _all_or_none(prefix: str, *names: str) -> dict[str, str]:
    variables = {name: os.environ.get(f"{prefix}_{name}", "").strip() for name in names}
    if not any(variables.values()):
        return {}
    for name, value in variables.items():
        if not value:
            raise UserError(f"Sign-in is only partly set up; set {prefix}_{name} too.")
    return variables


def _github(variables: dict[str, str]) -> ProviderSettings:
    app = {
        "client_id": variables["CLIENT_ID"],
        "secret": variables["CLIENT_SECRET"],
        "settings": {"organisation": variables["ORG"]},
    }
    provider: ProviderSettings = {"APPS": [app], "SCOPE": ["read:org"]}

    api_url = os.environ.get("GITHUB_API_URL", "").rstrip("/")
    if api_url.endswith(ENTERPRISE_API_PATH):
        provider["GITHUB_URL"] = api_url.removesuffix(ENTERPRISE_API_PATH)
    return provider


def _oidc(variables: dict[str, str]) -> ProviderSettings:
    app = {
        "provider_id": "sso",
        "name": "single sign-on",
        "client_id": variables["CLIENT_ID"],
        "secret": variables["CLIENT_SECRET"],
        "settings": {"server_url": variables["URL"], "domain": variables["DOMAIN"].lower()},
    }
    return {"APPS": [app]}
