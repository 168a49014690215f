"""One gate before every view. A route that is not named here needs a login."""

from collections.abc import Callable

from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.cache import patch_cache_control
from django.utils.deprecation import MiddlewareMixin

from ciwatch.access.addresses import is_loopback
from ciwatch.models import ApiToken
from ingest import stored_settings

View = Callable[[HttpRequest], HttpResponse]

SETTINGS_PATH = "/settings"
SELF_GUARDED = ("webhook", "unsubscribe")  # by a signature; so are the pages under /accounts/
# These are about the installation, or hold files that GitHub never published.
NEVER_PUBLIC = ("status", "alerts", "digests", "digest", "digest-preview", "metrics", "file", "corrections")
# To post to the rest of the API takes an upload token.
ACTED_ON = ("problem-report", "bisection-plan", "bisection-report", "rerun-report")
# Plotly writes inline styles.
POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; base-uri 'none'"


def content_security_policy(view: View) -> View:
    def respond(request: HttpRequest) -> HttpResponse:
        response = view(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        if not response.has_header("Cache-Control"):
            patch_cache_control(response, private=True, no_cache=True)
        return response

    return respond


def newest_settings(view: View) -> View:
    def respond(request: HttpRequest) -> HttpResponse:
        stored_settings.refresh()
        return view(request)

    return respond


def needs_login(request: HttpRequest) -> bool:
    """A request that came from, or through, another machine needs one whatever the settings say."""
    forwarded = "X-Forwarded-For" in request.headers or "Forwarded" in request.headers
    remote = not is_loopback(request.META.get("REMOTE_ADDR", ""))
    return settings.LOGIN_REQUIRED or forwarded or remote


def may_edit(request: HttpRequest) -> bool:
    if not needs_login(request):
        return True
    return hasattr(request, "user") and request.user.is_staff


def may_administer(request: HttpRequest) -> bool:
    if not needs_login(request):
        return True
    return hasattr(request, "user") and request.user.is_superuser


def context(request: HttpRequest) -> dict[str, bool]:
    return {
        "may_edit": may_edit(request),
        "may_administer": may_administer(request),
        "simulated": settings.CIWATCH_DEMO,
    }


def _check_token(request: HttpRequest, scope: str) -> HttpResponse | None:
    """The refusal, unless it has a token of this scope."""
    kind, _, secret = request.headers.get("Authorization", "").partition(" ")
    held = ApiToken.with_secret(secret.strip()) if kind.lower() == "bearer" else None
    if held and held.allows(scope):
        request.token_name = held.name  # type: ignore[attr-defined]
        return None
    detail = f"Send `Authorization: Bearer TOKEN` with a token from `ciwatch token create NAME --scope {scope}`."
    status = 403 if held else 401
    return JsonResponse({"detail": detail}, status=status, headers={"WWW-Authenticate": "Bearer"})


def _is_for_programs(request: HttpRequest, route: str | None) -> bool:
    if route == "metrics":
        return True
    return request.path_info.startswith("/api/") and route != "openapi-view"


def _refuse_viewer(request: HttpRequest) -> HttpResponse:
    problem = "Only editors can change things; ask an administrator to make you one, in Settings."
    return render(request, "problem.html", {"title": "You are a viewer", "problem": problem}, status=403)


def _check_administrator(request: HttpRequest) -> HttpResponse | None:
    """No token opens Settings, and neither does public reading."""
    if may_administer(request):
        return None
    if not request.user.is_authenticated:
        return redirect_to_login(request.get_full_path())
    problem = (
        "Only administrators can open Settings; ask one for the role. "
        "On the server, `ciwatch user add NAME --role administrator` gives it too."
    )
    return render(request, "problem.html", {"title": "You are no administrator", "problem": problem}, status=403)


class Gate(MiddlewareMixin):
    def process_view(self, request: HttpRequest, *_view: object) -> HttpResponse | None:
        """None lets the request through."""
        route = request.resolver_match.url_name if request.resolver_match else ""
        if route in SELF_GUARDED or request.path_info.startswith("/accounts/"):
            return None

        if request.path_info.startswith(SETTINGS_PATH):
            return _check_administrator(request)

        reading = request.method in ("GET", "HEAD")
        for_programs = _is_for_programs(request, route)
        if for_programs and not reading:  # never by cookie, since the API checks no CSRF token
            return _check_token(request, ApiToken.Scope.ACT if route in ACTED_ON else ApiToken.Scope.UPLOAD)

        if may_edit(request):
            return None
        if request.user.is_authenticated:
            return None if reading else _refuse_viewer(request)

        offers_token = for_programs and "Authorization" in request.headers
        is_public = settings.PUBLIC_READING and route not in NEVER_PUBLIC
        if reading and is_public and not offers_token:
            request.public_only = True  # type: ignore[attr-defined]
            return None

        if for_programs:
            return _check_token(request, ApiToken.Scope.READ)
        return redirect_to_login(request.get_full_path())
