"""Who allauth lets in: local accounts that an operator made, and members of one organisation or domain."""

from typing import Any
from urllib.parse import quote

import requests
from allauth.account.adapter import DefaultAccountAdapter
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.http import HttpRequest
from django.shortcuts import render

from ingest.github.client import api_url
from ingest.storage.http import TIMEOUT_S


class Accounts(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False


def _is_member(organisation: str, token: str) -> bool:
    url = f"{api_url()}/user/memberships/orgs/{quote(organisation)}"
    try:
        reply = requests.get(url, headers={"Authorization": f"Bearer {token}"}, timeout=TIMEOUT_S)
        return reply.status_code == 200 and reply.json().get("state") == "active"
    except requests.RequestException:
        return False


class SocialAccounts(DefaultSocialAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest, sociallogin: Any) -> bool:
        return True

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        """At every sign-in, so that someone who has left cannot come back."""
        limits = sociallogin.provider.app.settings
        if organisation := limits.get("organisation"):
            allowed, who = _is_member(organisation, sociallogin.token.token), f"members of {organisation}"
        else:
            domains = {each.email.rpartition("@")[2].lower() for each in sociallogin.email_addresses if each.verified}
            allowed, who = limits["domain"] in domains, f"verified addresses at {limits['domain']}"
        if not allowed:
            context = {
                "title": "You cannot sign in",
                "problem": f"Only {who} may; ask an administrator for an account.",
            }
            raise ImmediateHttpResponse(render(request, "problem.html", context, status=403))
