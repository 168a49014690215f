import html

import pytest
from django.utils.html import strip_tags
from hypothesis import given
from hypothesis import strategies as st

from dashboards.runs.ansi import coloured

ESCAPES = ["\x1b[0m", "\x1b[1;31m", "\x1b[92m", "\x1b[38;5;31m", "\x1b[2K", "\x1b[?25l"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("\x1b[1;31mFAILED\x1b[0m a", '<span class="c1 bold">FAILED</span> a'),
        ("\x1b[01;92ma\x1b[22mb\x1b[39mc", '<span class="c2 bold">a</span><span class="c2">b</span>c'),
        ("\x1b[38;5;31ma", "a"),
        ("\x1b[2Ka\x1b[31", "a[31"),
    ],
)
def test_colours_become_classes(line, expected):
    assert coloured(line) == expected


@given(st.lists(st.tuples(st.sampled_from(ESCAPES), st.text("<>&\"'a1;m[ é"))))
def test_the_text_between_escapes_is_kept_as_text(pieces):
    line = "".join(escape + text for escape, text in pieces)
    assert html.unescape(strip_tags(coloured(line))) == "".join(text for _, text in pieces)
