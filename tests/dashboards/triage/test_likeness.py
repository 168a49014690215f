"""What sets two failures with one signature apart."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboards.triage.rules.likeness import difference
from dashboards.triage.terms import Fault, Symptom
from ingest.parsers.signatures import make_error
from ingest.parsers.types import Category


def differs(text, *seen, category=Category.TEST):
    is_generic = make_error(category, text).generic
    symptom = Symptom(1, text)
    fault = Fault(trial=None, symptom=symptom, job="", pool="", category=category, is_generic=is_generic, test="t")
    return difference(fault, [SimpleNamespace(symptom=Symptom(1, other)) for other in seen]) is not None


@pytest.mark.parametrize(
    ("text", "seen", "expected"),
    [
        ("No such file: '/home/runner-2/_work/x/a.json'", "No such file: '/srv/actions/_work/x/a.json'", False),
        ("No such file: '/data/b.json'", "No such file: '/data/a.json'", True),
        ("No such file: '/tmp/tmp8f3kx2ab'", "No such file: '/tmp/tmpq0z9w1cd'", False),
        ("assert 0.0021 < 0.001", "assert 0.0017 < 0.001", False),
        ("assert 4.1 < 0.001", "assert 0.0017 < 0.001", True),
        ("assert 404 == 200", "assert 500 == 200", True),
        ("Arrays are not equal: 3 / 4096 (0.1%)", "Arrays are not equal: 1 / 4096 (0.0%)", False),
        ("/w/index.md:340: WARNING: undefined label", "/w/index.md:3: WARNING: undefined label", False),
        ("assert 0 == 4", "assert 3 == 4", True),
        ("RuntimeError: rank 3 left, pid 90311", "RuntimeError: rank 0 left, pid 12", False),
        (
            "Tensors are not close!\nWorst: 0.02 at index (0, 1)",
            "Tensors are not close!\nWorst: 0.03 at index (9, 700)",
            False,
        ),
    ],
)
def test_particulars(text, seen, expected):
    assert differs(text, seen) == expected


@pytest.mark.parametrize(("size", "expected"), [("896.00 MiB", False), ("64.00 GiB", True)])
def test_a_huge_allocation_is_no_crowded_device(size, expected):
    error = "CUDA out of memory. Tried to allocate {}. GPU 0 has 3.1 MiB free"
    assert differs(error.format(size), error.format("20.00 MiB"), category=Category.OOM) == expected


@given(st.text("0123456789.e-+/ assert=\n", max_size=40), st.lists(st.text("019.e- /a\n", max_size=40), max_size=4))
def test_a_text_that_was_seen_never_differs_and_order_does_not_matter(text, others):
    assert not differs(text, *others, text)
    assert differs(text, *others, "another") == differs(text, "another", *reversed(others))


@given(st.lists(st.floats(0.001, 1000), min_size=2, max_size=6), st.floats(0, 1))
def test_a_measurement_between_those_seen_never_differs(seen, share):
    between = min(seen) + share * (max(seen) - min(seen))
    assert not differs(f"assert {between:.4f} < 0.0001", *(f"assert {value:.4f} < 0.0001" for value in seen))
