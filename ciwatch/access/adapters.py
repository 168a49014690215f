"""Who allauth lets in: local accounts that an operator made, and members of one organisation or domain."""

from functools import partial
from http import HTTPStatus
from urllib.parse import quote

import requests
from allauth.account.adapter import DefaultAccountAdapter
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialLogin
from allauth.socialaccount.providers.base import AuthError
from django.http import HttpRequest
from django.shortcuts import render

from ciwatch.access import failures
from ingest.github.client import api_url
from ingest.storage.http import Session

TIMEOUT_S = 10  # a visitor is waiting


class Accounts(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def add_message(self, *_arguments: object, **_options: object) -> None:
        """The pages confirm what people do in ciwatch. That they have signed in, they can see."""


def _session() -> requests.Session:
    session = Session()
    session.request = partial(session.request, timeout=TIMEOUT_S)  # type: ignore[method-assign]
    session.hooks["response"].append(failures.check_reply)
    return session


def _objection_to_member(organisation: str, token: str) -> str | None:
    url = f"{api_url()}/user/memberships/orgs/{quote(organisation)}"
    with _session() as session:
        reply = session.get(url, headers={"Authorization": f"Bearer {token}"})

    if reply.status_code == HTTPStatus.OK and reply.json().get("state") == "active":
        return None
    if reply.status_code == HTTPStatus.FORBIDDEN:
        return f"GitHub would not say whether you are in {organisation}; ask one of its owners to approve this app."
    return f"Only members of {organisation} may; ask an administrator for an account."


def _is_at(domain: str, address: object) -> bool:
    if not isinstance(address, str):
        return False
    user, _, its_domain = address.rpartition("@")
    return bool(user) and its_domain.lower() == domain


def _claim(name: str, sociallogin: SocialLogin) -> object:
    """Entra ID puts most claims in the ID token alone."""
    sent = sociallogin.account.extra_data
    return sent.get("userinfo", {}).get(name) or sent.get("id_token", {}).get(name)


def _objection_to_address(domain: str, trusted_claim: str, sociallogin: SocialLogin) -> str | None:
    at_domain = [address for address in sociallogin.email_addresses if _is_at(domain, address.email)]
    if any(address.verified for address in at_domain):
        return None
    if trusted_claim and _is_at(domain, _claim(trusted_claim, sociallogin)):
        return None

    if not trusted_claim and (at_domain or not sociallogin.email_addresses):
        return (
            f"The provider did not say that you have a verified address at {domain}. "
            "If it never does, as with Entra ID and Authentik, ask an administrator to set CIWATCH_OIDC_TRUSTED_CLAIM."
        )
    return f"Only verified addresses at {domain} may; ask an administrator for an account."


class SocialAccounts(DefaultSocialAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest, sociallogin: SocialLogin) -> bool:
        return True

    def get_requests_session(self) -> requests.Session:
        return _session()

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        """At every sign-in, so that someone who has left cannot come back."""
        limits = sociallogin.provider.app.settings
        if organisation := limits.get("organisation"):
            objection = _objection_to_member(organisation, sociallogin.token.token)
        else:
            objection = _objection_to_address(limits["domain"], limits["trusted_claim"], sociallogin)

        if objection:
            context = {"title": "You cannot sign in", "problem": objection}
            raise ImmediateHttpResponse(render(request, "problem.html", context, status=403))

    def on_authentication_error(
        self,
        request: HttpRequest,
        provider: object,
        error: str | None = None,
        exception: Exception | None = None,
        extra_context: object = None,
    ) -> None:
        if error != AuthError.CANCELLED:
            raise ImmediateHttpResponse(failures.explained(request, exception))
