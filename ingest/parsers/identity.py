"""When two names mean one test."""

from ingest.parsers.patterns import Pattern

_IN_JAVASCRIPT_FILE = Pattern(r"^\S+?\.[cm]?[jt]sx?(?:::|\.)(.+)$")
_IN_TEST_MODULE = Pattern(r"^(?:[\w-]+\.)*((?:test_\w+|\w+_test)\.[\w.]+(?:\[.*)?)$")
_IN_PACKAGE = Pattern(r"^(?:[a-z]\w*\.)+([A-Z][\w$]*\..+)$")


def base_name(test_id: str) -> str:
    """The test without its parameters."""
    if test_id.endswith("]") and not test_id.startswith("["):
        return test_id.partition("[")[0]
    return test_id


def match_key(test_id: str) -> str:
    """Equal for a node id and its JUnit spelling: `a/b.py::C::t[x]` and `a.b.C::t[x]`."""
    base = base_name(test_id)
    parameters = test_id[len(base) :]

    dotted = base.removesuffix(".py")
    for separator in (".py::", "::", "/", "\\"):
        dotted = dotted.replace(separator, ".")
    return dotted + parameters


def tail(test_id: str) -> str:
    """What a log and a report agree on. One may be rooted in another folder, or leave out the file or the package."""
    path, separator, name = test_id.partition(".py::")
    if separator:
        file_name = path.rpartition("/")[2].rpartition("\\")[2]
        return match_key(f"{file_name}::{name}")

    if found := _IN_JAVASCRIPT_FILE.match(test_id):
        return match_key(found[1].replace(" › ", " ").replace(" > ", " "))
    if "::" not in test_id and (found := _IN_TEST_MODULE.match(test_id) or _IN_PACKAGE.match(test_id)):
        return match_key(found[1])
    return match_key(test_id)


def one_ends_the_other(one_id: str, other_id: str) -> bool:
    """Of two ids with one tail: whether they differ only in how much of the path they give."""
    shorter, longer = sorted((match_key(one_id), match_key(other_id)), key=len)
    return longer.endswith(f".{shorter}") or shorter == tail(one_id)
