"""GitHub and OIDC sign-in, as allauth's settings. Neither can be switched on without saying who may enter."""

import os

from ingest.errors import UserError

ProviderSettings = dict[str, object]
ENTERPRISE_API_PATH = "/api/v3"
SHARED_ENTRA_TENANTS = ("common", "organizations", "consumers")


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


def _trusted_claim(url: str) -> str:
    """The claim that counts as a verified address, for a provider that marks none as such."""
    claim = os.environ.get("CIWATCH_OIDC_TRUSTED_CLAIM", "").strip()
    if claim.lower() in ("1", "0", "true", "false", "yes", "no", "on", "off"):
        raise UserError("CIWATCH_OIDC_TRUSTED_CLAIM names a claim; set it to email or preferred_username, or unset it.")

    folders = url.lower().split("/")
    is_shared = "microsoftonline" in url.lower() and any(tenant in folders for tenant in SHARED_ENTRA_TENANTS)
    if claim and is_shared:
        raise UserError(
            "With CIWATCH_OIDC_TRUSTED_CLAIM, this CIWATCH_OIDC_URL would trust any Microsoft account; "
            "name your own tenant, as in https://login.microsoftonline.com/TENANT_ID/v2.0."
        )
    return claim


def _oidc(variables: dict[str, str]) -> ProviderSettings:
    app = {
        "provider_id": "sso",
        "name": "single sign-on",
        "client_id": variables["CLIENT_ID"],
        "secret": variables["CLIENT_SECRET"],
        "settings": {
            "server_url": variables["URL"].rstrip("/"),  # allauth appends a path with a slash of its own
            "domain": variables["DOMAIN"].lower(),
            "trusted_claim": _trusted_claim(variables["URL"]),
        },
    }
    return {"APPS": [app]}
