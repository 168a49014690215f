import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.parsers.codeowners import read_codeowners
from ingest.parsers.source_files import SourceFiles
from tests.support.programs import require


def owners(text, path):
    line = read_codeowners(text).line_for(path)
    return line and list(line.owners)


@pytest.mark.parametrize(
    ("pattern", "matched", "unmatched"),
    [
        ("*", ["a", "a/b/c.py"], []),
        ("*.js", ["a.js", "x/y/a.js"], ["a.jsx", "a.JS", "ajs"]),
        ("apps/", ["apps/a", "x/apps/y/a"], ["apps", "myapps/a"]),
        ("/docs/", ["docs/a", "docs/x/a"], ["x/docs/a", "Docs/a"]),
        ("/apps/github", ["apps/github", "apps/github/x/a"], ["apps/github2", "x/apps/github/a"]),
        ("docs/*", ["docs/a.md"], ["docs/x/a.md", "x/docs/a.md"]),
        ("/*", ["a"], ["x/a"]),
        ("**/logs", ["logs/a", "x/y/logs/z/a"], ["x/catalogs/a"]),
        ("docs/**", ["docs/a", "docs/x/a"], ["docs", "x/docs/a"]),
        ("a/**/b.py", ["a/b.py", "a/x/y/b.py"], ["ab.py", "x/a/b.py"]),
        ("/tests/*/test_?.py", ["tests/x/test_a.py"], ["tests/x/y/test_a.py", "tests/x/test_ab.py"]),
        (r"/my\ docs/", ["my docs/a"], ["my/a"]),
        (r"/app/\[id\]/", ["app/[id]/a"], ["app/i/a"]),
        ("/测试/(a+)/", ["测试/(a+)/b"], ["测试/aa/b"]),
    ],
)
def test_what_a_pattern_matches(pattern, matched, unmatched):
    assert [path for path in (*matched, *unmatched) if owners(f"{pattern} @a", path)] == matched


def test_the_last_line_wins_alone_and_may_leave_files_unowned():
    text = "* @all\n/tests/ @qa\tann@example.com @qa # and @bo\n/tests/old/  # nobody's\n"

    assert owners(text, "a.py") == ["@all"]
    assert owners(text, "tests/a.py") == ["@qa", "ann@example.com"]
    assert owners(text, "tests/old/a.py") == []


@pytest.mark.parametrize(
    "line",
    [
        "!a.py @x",
        "[a].py @x",
        r"\#a.py @x",
        "a.py x",
        "a.py @x, @y",
        "a.py @x <!here>",
        "*** @x",
        "a.py @o/t/u",
        "/ @x",
    ],
)
def test_a_bad_line_is_skipped_whole(line):
    assert [each.number for each in read_codeowners(f"* @all\n{line}\n*.md @docs").lines] == [1, 3]


def test_patterns_agree_with_git_where_github_does(tmp_path):
    program = require("git")
    subprocess.run([program, "init", "-q", tmp_path], check=True)
    paths = [f"{folder}{name}" for folder in ("", "a/", "b/", "a/b/", "b/a/", "a/a/b/") for name in ("ab.py", "b.c")]
    names = st.sampled_from(["a", "b", "*", "**", "a*", "*.py", "?", "b.?"])

    @given(st.sampled_from(["", "/"]), st.lists(names, min_size=1, max_size=3), st.sampled_from(["", "/"]))
    def agree(start, parts, end):
        pattern = start + "/".join(parts) + end
        if pattern.endswith("/*"):
            return
        (tmp_path / ".gitignore").write_text(pattern)
        git = subprocess.run([program, "check-ignore", *paths], cwd=tmp_path, capture_output=True, text=True)
        assert [path for path in paths if owners(f"{pattern} @a", path)] == git.stdout.split(), pattern

    agree()


@given(st.text("ab/*?\\[]!# @\n\t\0é"), st.text("ab/ é"))
def test_any_text_is_read(text, path):
    assert all(owner.count("@") == 1 for owner in owners(text, path) or [])


def test_patterns_that_would_make_a_matcher_backtrack_end_and_only_so_many_are_tried():
    hostile = "*a" * 200 + "*x? @x\n" + "**/" * 200 + "a*x @x\n"
    path = "ab/x/" + "a/" * 200 + "a" * 500

    assert owners("* @all\n" + hostile, path) == ["@all"]
    assert owners("* @all\n" + hostile * 30, path) is None


FILES = SourceFiles(
    [
        "tests/unit/test_cart.py",
        "tests/unit/test_utils.py",
        "plugins/x/tests/test_utils.py",
        "shop/cart.py",
        "web/src/cart.test.js",
        "api/src/test/java/shop/CartTest.java",
        "api/src/main/java/shop/Cart.java",
        "cart/cart.go",
        "cart/cart_test.go",
        "main_test.go",
    ]
)


@pytest.mark.parametrize(
    ("test_id", "files"),
    [
        ("tests/unit/test_cart.py::test_tax[a/b.py]", ["tests/unit/test_cart.py"]),
        ("unit/test_cart.py::Cart::test_tax", ["tests/unit/test_cart.py"]),
        (r"..\unit\test_cart.py::test_tax", ["tests/unit/test_cart.py"]),
        ("nit/test_cart.py::test_tax", []),
        ("test_utils.py::test_a", ["plugins/x/tests/test_utils.py", "tests/unit/test_utils.py"]),
        ("unit.test_cart.Cart.test_tax", ["tests/unit/test_cart.py"]),
        ("src/cart.test.js::cart > adds tax", ["web/src/cart.test.js"]),
        ("shop.CartTest$Tax.fits(int)[2]", ["api/src/test/java/shop/CartTest.java"]),
        ("other.CartTest.addsTax", []),
        ("Cart.AddsTax", []),
        ("github.com/acme/shop/v2/cart::TestTax/zero", ["cart/cart_test.go"]),
        ("github.com/acme/shop::TestMain", ["main_test.go"]),
        ("cart::reads_price", []),
        ("//:prices", []),
        ("llama_DP2-MP2", []),
    ],
)
def test_the_files_that_a_test_may_be_in(test_id, files):
    assert FILES.candidates(test_id) == files
