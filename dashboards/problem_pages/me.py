"""The names under which the reader owns problems.

An account gives its own. Which teams someone is in, ciwatch cannot know, so the reader says, and the browser remembers.
"""

from collections.abc import Iterable
from datetime import timedelta
from urllib.parse import quote, unquote

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from ingest.errors import UserError
from ingest.parsers.text import printable

COOKIE = "ciwatch_me"
REMEMBERED_FOR = timedelta(days=365)
MAX_NAMES = 30
MAX_COOKIE = 3000  # bytes, of the 4,096 that a browser keeps


def account_names(request: HttpRequest) -> list[str]:
    """An account from GitHub is named as its login there."""
    names = (request.user.get_username(), getattr(request.user, "email", ""))
    return [name for name in names if name]


def chosen_names(request: HttpRequest) -> list[str]:
    return _tidied(unquote(request.COOKIES.get(COOKIE, "")).split(","))[:MAX_NAMES]


def names_of(request: HttpRequest) -> list[str]:
    return _tidied([*account_names(request), *chosen_names(request)])


def remember(response: HttpResponse, texts: Iterable[str]) -> None:
    """Each text may hold several names, with commas between."""
    names = _tidied(",".join(texts).split(","))
    value = quote(",".join(names), safe="")
    if len(names) > MAX_NAMES or len(value) > MAX_COOKIE:
        raise UserError(f"That is more than can be remembered; choose {MAX_NAMES} names at most.")
    response.set_cookie(
        COOKIE, value, max_age=REMEMBERED_FOR, secure=settings.SESSION_COOKIE_SECURE, httponly=True, samesite="Lax"
    )


def _tidied(names: Iterable[str]) -> list[str]:
    stripped = (printable(name).strip() for name in names)
    return list(dict.fromkeys(name for name in stripped if name))
