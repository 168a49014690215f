"""docs/figures.md as HTML, with an anchor at each heading for the question marks beside figures."""

from functools import cache
from itertools import pairwise
from pathlib import Path

from django.conf import settings
from django.utils.safestring import SafeString
from django.utils.text import slugify
from markdown_it import MarkdownIt

_TITLE_TOKENS = 3  # a heading's opening, text and closing; the page has a title of its own


@cache
def definitions_html() -> str:
    source = Path(settings.FIGURES_FILE).read_text(encoding="utf-8")
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens = parser.parse(source)[_TITLE_TOKENS:]

    for token, following in pairwise(tokens):
        if token.type == "heading_open":
            token.attrs["id"] = slugify(following.content)

    return SafeString(parser.renderer.render(tokens, parser.options, {}))
