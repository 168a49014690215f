import pytest

from ingest.parsers.logs.escapes import without_escapes


@pytest.mark.parametrize("opening", [b"\x1b[", b"^[[", b"\\033["])
@pytest.mark.parametrize("distance", [0, 1000, 100_000])
def test_colours_are_removed_however_far_apart(opening, distance):
    filler = b"." * distance
    coloured = opening + b"1;31mred" + opening + b"0m" + filler
    assert without_escapes(coloured * 3 + b"\n") == (b"red" + filler) * 3 + b"\n"


@pytest.mark.parametrize("text", [b"^", b"^[[", b"\\033", b"^[[:alpha:]]\n", b"." * 5000 + b"^["])
def test_what_only_begins_like_a_colour_stays(text):
    assert without_escapes(text) == text
