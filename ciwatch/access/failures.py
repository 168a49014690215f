"""What a visitor is told when a sign-in provider fails. The log has the provider's own words."""

import logging
from http import HTTPStatus

import requests
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

log = logging.getLogger(__name__)

_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "userinfo_endpoint")
_DOWN = (
    "The sign-in provider did not answer as it should; try again in a few minutes. "
    "If this lasts, an administrator can check its address, and finds the cause in ciwatch's log."
)
_REFUSED = (
    "The sign-in provider's answer did not let you in; try again. "
    "If this lasts, an administrator can check the client id and secret, and finds the cause in ciwatch's log."
)
_UNFINISHED = "The sign-in took too long, or the provider turned it down; try again, or ask an administrator."


def check_reply(reply: requests.Response, **_options: object) -> None:
    """Turns what allauth would stumble over, or take for a refusal, into a failed request."""
    if reply.status_code >= HTTPStatus.INTERNAL_SERVER_ERROR or reply.status_code == HTTPStatus.TOO_MANY_REQUESTS:
        reply.raise_for_status()

    is_configuration = reply.status_code == HTTPStatus.OK and "/.well-known/openid-configuration" in reply.url
    if is_configuration and not _names_endpoints(reply):
        raise requests.RequestException(f"{reply.url} is no OpenID configuration; check CIWATCH_OIDC_URL")


def _names_endpoints(reply: requests.Response) -> bool:
    try:
        document = reply.json()
    except requests.JSONDecodeError:
        return False
    return isinstance(document, dict) and all(document.get(name) for name in _ENDPOINTS)


def explained(request: HttpRequest, error: Exception | None) -> HttpResponse:
    if error:
        log.warning("A sign-in failed. %s: %.500s", type(error).__name__, error)

    status = HTTPStatus.UNAUTHORIZED
    problem = _REFUSED if error else _UNFINISHED
    if isinstance(error, requests.RequestException):
        status = HTTPStatus.SERVICE_UNAVAILABLE
        problem = _DOWN
    return render(request, "problem.html", {"title": "You are not signed in", "problem": problem}, status=status)


class ProviderOutage(MiddlewareMixin):
    """allauth does not catch a failure to fetch a provider's configuration."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if request.path.startswith("/accounts/") and isinstance(error, requests.RequestException):
            return explained(request, error)
        return None
