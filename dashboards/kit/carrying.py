"""The repository and the window go along with every link, form and redirect, whether or not its author thought of it.

They are only ever in the address, so that it can be shared and two tabs stay apart. scope.js does the same for charts.
"""

import html
from collections.abc import Callable, Collection, Mapping
from urllib.parse import parse_qs, urlencode

from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html_join

from dashboards.kit.scope import carried, still_to_carry
from ingest.parsers.patterns import Match, Pattern

View = Callable[[HttpRequest], HttpResponse]

_NOT_PAGES = ("//", "/api/", "/accounts/", "/static/")

# A page's text and attributes are escaped, so these find only its own tags.
_ADDRESS = Pattern(r'(<a\s(?:[^>]*\s)?href=")([/?][^"]*)')
_FORM = Pattern(r"(?s)(<form\b[^>]*>)(.*?)</form>")
_POSTS = Pattern(r'\smethod="post"')
_ACTION = Pattern(r'(\saction=")([/?][^"]*)')
_FIELD = Pattern(r'\sname="([^"]*)"')


def carry_scope(view: View) -> View:
    """The middleware."""

    def respond(request: HttpRequest) -> HttpResponse:
        response = view(request)
        parameters = carried(request.GET.dict())
        if not parameters or not _is_page(request.path) or getattr(request, "has_bad_scope", False):
            return response

        if response.has_header("Location"):
            response["Location"] = carrying(response["Location"], parameters)
        elif response.get("Content-Type", "").startswith("text/html") and not response.streaming:
            response.content = _page_carrying(response.text, parameters)
        return response

    return respond


def carrying(address: str, parameters: Mapping[str, str]) -> str:
    """With the repository and the window, unless it names its own, or is no page of ours."""
    if not _is_page(address):
        return address

    place, hash_sign, fragment = address.partition("#")
    path, _, query = place.partition("?")
    missing = still_to_carry(parameters, named=parse_qs(query, keep_blank_values=True))
    if not missing:
        return address

    whole_query = "&".join(filter(None, (query, urlencode(missing))))
    return f"{path}?{whole_query}{hash_sign}{fragment}"


def _is_page(address: str) -> bool:
    return address.startswith(("/", "?")) and not address.startswith(_NOT_PAGES)


def _page_carrying(page: str, parameters: Mapping[str, str]) -> str:
    def address(match: Match[str]) -> str:
        return match[1] + html.escape(carrying(html.unescape(match[2]), parameters))

    def form(match: Match[str]) -> str:
        tag, content = match.groups()
        if _POSTS.search(tag):
            return f"{_ACTION.sub(address, tag)}{content}</form>"
        # Any other form replaces its action's query with its fields.
        named = [field[1] for field in _FIELD.finditer(content)]
        return f"{tag}{content}{_hidden_fields(parameters, named)}</form>"

    return _FORM.sub(form, _ADDRESS.sub(address, page))


def _hidden_fields(parameters: Mapping[str, str], named: Collection[str]) -> str:
    missing = still_to_carry(parameters, named)
    return format_html_join("", '<input type="hidden" name="{}" value="{}">', missing.items())
