"""How to bisect by hand. Every word is quoted, since a test's name comes from a log."""

import shlex

from ingest.parsers.text import printable

# To git, 0 is good, 125 is "skip" and any other code is bad, which pytest's own codes do not fit. A test that does not
# exist yet cannot be failing, so it counts as good; skipping it would leave every commit before it in the answer.
_TRY = """try='
  true || exit 125  # put your build in place of "true"
  said=$(python -B -m pytest --color=no -rA "$1" 2>&1); code=$?; printf "%s\\n" "$said"
  case "$code $said" in
    "0 "*"PASSED "* | "4 "*"no tests ran"*) exit 0 ;;
    FAILS) exit 1 ;;
  esac
  exit 125'"""
_TEST_FAILS = '"1 "*"short test summary"*'
_FILE_FAILS = '[12]" "*"short test summary"*'  # it may be the file's import that is broken

# git takes both ends on trust, and names a commit even if the test cannot run on this machine at all.
_SEARCH = """git bisect start --first-parent
git checkout -q {bad} && sh -c "$try" - "$test"; at_bad=$?
git checkout -q {good} && sh -c "$try" - "$test"; at_good=$?
if [ $at_bad = 1 ] && [ $at_good != 1 ]
then git bisect bad {bad} && git bisect good {good} && git bisect run sh -c "$try" - "$test"
else echo "Nothing to search: here it must fail at the bad commit, and not at the good one."
fi
git bisect reset"""

_BY_HAND = """git bisect start --first-parent {bad} {good}
# Try each commit that it checks out, and answer with one of:
#   git bisect good, git bisect bad, git bisect skip (if it does not build, or fails in another way)
# At the end: git bisect reset"""


def recipe(good_sha: str, bad_sha: str, test: str = "") -> str:
    ends = {"good": shlex.quote(printable(good_sha)), "bad": shlex.quote(printable(bad_sha))}
    is_pytest = test.partition("::")[0].endswith(".py") and test[0] not in "-@"
    if not (is_pytest and test.isprintable()):
        return _BY_HAND.format(**ends)
    trying = _TRY.replace("FAILS", _TEST_FAILS if "::" in test else _FILE_FAILS)
    return "\n".join([f"test={shlex.quote(test)}", trying, _SEARCH.format(**ends)])
