"""Titles, axes, ranges and references: the rules that need no store."""

from datetime import timedelta

import pytest

from dashboards.benchmarks.axes import time_axis, value_axis, value_range
from dashboards.benchmarks.facets import facets_of, natural_order
from dashboards.benchmarks.models import LevelChange
from dashboards.benchmarks.ranges import commit_range
from dashboards.benchmarks.references import read_sides
from dashboards.benchmarks.titles import Family, listed
from ingest.errors import UserError
from tests.support.building import NOW

A, B = "a1" * 20, "b2" * 20
GITHUB = "https://github.com/acme/trainer"


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"c": '{"bsz": 1, "opt": {"lr": 0.1}, "shape": [2, 3]}'}, "bsz=1, opt.lr=0.1, shape=[2, 3]"),
        ({"c": "{'dtype': 'bf16', 'causal': True}"}, "dtype=bf16, causal=True"),
        ({"c": '{"bsz": 1, "model": "cut of'}, "bsz=1, model=cut of"),
        ({"c": '{"bsz": 1}', "bsz": "2"}, "bsz=2, c.bsz=1"),
        ({"c": '{"a": "\\ud800"}'}, "a=?"),
        ({"c": "{odd"}, "c={odd"),
        ({"x_name": "BT", "x_value": "2048"}, "BT=2048"),
        ({"x_name": "BT", "x_value": "2048", "BT": "1"}, "BT=1, x_name=BT, x_value=2048"),
        ({"t": "0.0010000000000000002", "v": "2.10"}, "t=0.001, v=2.10"),
    ],
)
def test_parameters_are_unfolded(parameters, expected):
    facets = facets_of(parameters)
    assert listed(facets, facets) == expected


def details_of(*members):
    facets = [facets_of(each, "B200") for each in members]
    return [Family(facets).details(each) for each in facets]


def test_a_title_has_what_tells_siblings_apart_and_no_more():
    members = [{"n": n, "config": f'{{"tokens": {n}00}}', "mode": "full"} for n in "12"]
    assert details_of(*members) == ["n=1", "n=2"]
    assert details_of(members[0]) == [""]


def test_long_titles_lose_only_names_and_letters_that_tell_nothing():
    long = "a_rather_long_name_of_a_parameter"
    words = [{f"{long}_1": mode, f"{long}_2": on} for mode in ("forward", "backward") for on in ("true", "false")]
    assert details_of(*words)[0] == f"forward, {long}_2=true"
    assert len(set(details_of(*({"path": f"{'x' * 40}{n}{'y' * 40}"} for n in "12")))) == 2


def test_numbers_are_in_order_of_size():
    for values in (["-1", "0.5", "512", "1024", "1e4", "inf"], ["qwen_7b", "qwen_14b", "qwen_72b", "yi"]):
        assert sorted([*values[1:], values[0]], key=natural_order) == values


@pytest.mark.parametrize(
    ("values", "levels", "expected"),
    [
        ([200], [], (195, 205, False)),
        ([0] * 20, [0], (0, 1, False)),
        ([100, 110] * 10 + [9000], [105], (100, 110, False)),
        ([100, 110] * 10 + [0], [105], (100, 110, False)),
        ([100, 110] * 10 + [125], [105], (100, 125, False)),
        ([100] * 200 + [900] * 3, [100, 900], (100, 900, False)),
        ([0] * 30 + [4], [0], (0, 4, False)),
        ([1, 30], [], (1, 30, False)),
        ([0.001] * 9 + [5] * 9, [0.001, 5], (0.001, 5, True)),
        ([-5] * 9 + [500] * 9, [], (-5, 500, False)),
        ([1, 2, 1e308], [], (1, 2, False)),
    ],
)
def test_the_scale_holds_every_level_and_leaves_out_only_far_outliers(values, levels, expected):
    assert value_range([values], levels) == expected


def test_a_logarithmic_axis_names_its_units():
    assert value_axis(value_range([[0.001, 50]]), 1, "s")["ticktext"][:4] == ["1 ms", "10 ms", "100 ms", "1 s"]


def test_time_is_never_marked_in_fractions_of_a_second(home):
    assert len(time_axis([NOW])["tickvals"]) == 1
    assert time_axis([NOW, NOW + timedelta(seconds=1)])["range"] == [
        f"{NOW + timedelta(seconds=seconds):%F %T}" for seconds in (-5, 6)
    ]


@pytest.mark.parametrize(
    ("before", "after", "text", "url"),
    [
        (A, B, "a1a1a1a → b2b2b2b", f"{GITHUB}/compare/{A}...{B}"),
        ("", "", "no commits are known", ""),
        ("", B, "at b2b2b2b; the commit before is not known", ""),
        (A, "", "after a1a1a1a; its own commit is not known", ""),
        (A[:7], A, "the same commit, a1a1a1a, on both sides", ""),
        ("build 1", "build 12", "build 1 → build 12", ""),
    ],
)
def test_only_two_commits_make_a_link(before, after, text, url):
    assert commit_range(LevelChange(previous_sha=before, sha=after), GITHUB) == (text, url)


@pytest.mark.parametrize(
    ("typed", "number", "sha", "branch", "repository"),
    [
        (" #321", 321, "", "", ""),
        ("PR 321", 321, "", "PR321", ""),
        ("1234", 1234, "1234", "1234", ""),
        ("1234567", None, "1234567", "1234567", ""),
        ("\u00a0`ABCD EF1`\u200b", None, "abcdef1", "ABCDEF1", ""),
        ("refs/heads/Fix/rope", None, "", "Fix/rope", ""),
        ("acme/trainer#7", 7, "", "", "acme/trainer"),
        (f"{GITHUB}/pull/7/files?w=1#diff-1", 7, "", "", "acme/trainer"),
        (f"{GITHUB}/pull/7/commits/{A}", None, A, A, "acme/trainer"),
        (f"github.com/acme/trainer/commit/{A}.patch", None, A, A, "acme/trainer"),
        (f"{GITHUB}/tree/release%2F1.2/", None, "", "release/1.2", "acme/trainer"),
    ],
)
def test_what_is_pasted_is_read(typed, number, sha, branch, repository):
    assert read_sides(typed, "").head[1:] == (number, sha, branch, repository)


def test_a_range_gives_both_sides():
    for typed in ("main...fix", "main..fix", f"{GITHUB}/compare/main...fix?expand=1"):
        assert [side.branch for side in read_sides(typed, "")] == ["fix", "main"]
    assert read_sides("", " ") == (None, None)


@pytest.mark.parametrize(("head", "base"), [("", "main"), ("HEAD~1", ""), (f"{GITHUB}/issues/3", ""), ("a...b", "c")])
def test_anything_else_is_explained(head, base):
    with pytest.raises(UserError, match=r"Give a branch|put it in the first field"):
        read_sides(head, base)
