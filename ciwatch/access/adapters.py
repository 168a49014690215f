"""Who allauth lets in: local accounts that an operator made, and members of one organisation or domain."""

from urllib.parse import quote

import requests
from allauth.account.adapter import DefaultAccountAdapter
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialLogin
from django.http import HttpRequest
from django.shortcuts import render

from ingest.github.client import api_url
from ingest.storage.http import TIMEOUT_S


class Accounts(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def add_message(self, *_arguments: object, **_options: object) -> None:
        """The pages confirm what people do in ciwatch. That they have signed in, they can see."""


def _is_member(organisation: str, token: str) -> bool:
    url = f"{api_url()}/user/memberships/orgs/{quote(organisation)}"
    try:
        reply = requests.get(url, headers={"Authorization": f"Bearer {token}"}, timeout=TIMEOUT_S)
        return reply.status_code == 200 and reply.json().get("state") == "active"
    except requests.RequestException:
        return False


def _has_address_at(domain: str, sociallogin: SocialLogin) -> bool:
    for address in sociallogin.email_addresses:
        its_domain = address.email.rpartition("@")[2]
        if address.verified and its_domain.lower() == domain:
            return True
    return False


class SocialAccounts(DefaultSocialAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest, sociallogin: SocialLogin) -> bool:
        return True

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        """At every sign-in, so that someone who has left cannot come back."""
        limits = sociallogin.provider.app.settings
        if organisation := limits.get("organisation"):
            allowed = _is_member(organisation, sociallogin.token.token)
            who = f"members of {organisation}"
        else:
            allowed = _has_address_at(limits["domain"], sociallogin)
            who = f"verified addresses at {limits['domain']}"

        if not allowed:
            context = {
                "title": "You cannot sign in",
                "problem": f"Only {who} may; ask an administrator for an account.",
            }
            raise ImmediateHttpResponse(render(request, "problem.html", context, status=403))
