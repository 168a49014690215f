"""docs/figures.md as HTML, with an anchor at each heading for the question marks beside figures."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

from django.conf import settings
from django.utils.safestring import SafeString
from django.utils.text import slugify
from markdown_it import MarkdownIt
from markdown_it.token import Token

_TITLE_TOKENS = 3  # a heading's opening, text and closing; the page has a title of its own


def _naming_other_pages(tokens: Sequence[Token]) -> Iterator[Token]:
    """The rest of the manual is not served, so a link to it becomes the name of its file."""
    file = ""
    for token in tokens:
        if token.type == "link_open":
            file = str(token.attrs["href"]).partition("#")[0]
        if not (file and token.type in ("link_open", "link_close")):
            yield token
        elif token.type == "link_close":
            yield Token("text", "", 0, content=f" (in the manual’s {file})")


@cache
def definitions_html() -> str:
    source = Path(settings.FIGURES_FILE).read_text(encoding="utf-8")
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens = parser.parse(source)[_TITLE_TOKENS:]

    for token, following in pairwise(tokens):
        if token.type == "heading_open":
            token.attrs["id"] = slugify(following.content)
        if token.children:
            token.children = list(_naming_other_pages(token.children))

    return SafeString(parser.renderer.render(tokens, parser.options, {}))
